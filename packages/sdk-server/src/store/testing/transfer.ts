import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { create } from "@bufbuild/protobuf";
import { SessionEventSchema } from "@midturn/protocol";
import { expect, it } from "vitest";
import {
  EntryRecordSchema,
  MessageRecordSchema,
  RequestRecordSchema,
  SessionRecordSchema,
  TurnRecordSchema,
} from "../../records.js";

const createRange = (length, createItem) => Array.from({ length }, (_, index) => createItem(index + 1));

/** Creates a session's changes, with `count` records of each kind. */
function createChanges(id, count, fileBytes = 10) {
  return {
    logId: id,
    head: create(SessionRecordSchema, { logId: id, session: { id } }),
    events: createRange(count, (sequence) => create(SessionEventSchema, { sequence })),
    messages: createRange(count, (rank) =>
      create(MessageRecordSchema, { message: { id: `${rank % 2 ? "É" : "a"}${rank}` }, rank }),
    ),
    entries: createRange(count, (sequence) =>
      create(EntryRecordSchema, { turnSequence: 1, entry: { sequence } }),
    ),
    turns: createRange(count, (number) => create(TurnRecordSchema, { turn: { id: `t${number}` } })),
    requests: createRange(count, (number) => create(RequestRecordSchema, { key: `k${number}` })),
    files: new Map(createRange(8, (number) => [`f${number}`, randomBytes(fileBytes)])),
  };
}

const writeChanges = (store, changes) =>
  store.transact({ tenant: "", sessionId: changes.logId }, async () => changes);

/** Defines the export and import tests for a store. `createLocation` returns a new store's path or URL. */
export function defineTransferTests({ createLocation, open, exportFrom, importTo }) {
  async function withStore(location, operation) {
    const store = await open(location);
    try {
      return await operation(store);
    } finally {
      await store.close();
    }
  }

  async function createStoreWithSessions(...sessions) {
    const location = await createLocation();
    await withStore(location, async (store) => {
      for (const changes of sessions) await writeChanges(store, changes);
    });
    return location;
  }

  async function exportChunks(location, afterChunk = async () => {}) {
    const chunks = [];
    await exportFrom(location, (bytes) => afterChunk(chunks.push(bytes)));
    return chunks;
  }
  const exportBytes = async (location, afterChunk) => Buffer.concat(await exportChunks(location, afterChunk));
  const importBytes = (location, bytes) => importTo(location, Readable.from([bytes]));

  it("transfers a multi-page session completely, in chunks of bounded size", async () => {
    const largeChanges = createChanges("large", 2100, 600_000);
    const chunks = await exportChunks(await createStoreWithSessions(largeChanges));
    expect(Math.max(...chunks.map(({ length }) => length))).toBeLessThan(2_000_000);

    const location = await createLocation();
    expect(await importBytes(location, Buffer.concat(chunks))).toBe(1);
    await withStore(location, async (store) => {
      expect(await store.listQueue("large")).toHaveLength(2100);
      expect(await store.listEvents("large", 0)).toHaveLength(2100);
      expect(await store.listEntries("large", { toward: "newer", limit: 9999 })).toHaveLength(2100);
      for (const number of [1, 999, 1024, 1025, 2100]) {
        expect(await store.getTurn("large", `t${number}`)).toBeDefined();
        expect(await store.getRequest("large", `k${number}`)).toBeDefined();
      }
      for (const [id, data] of largeChanges.files)
        expect(data.equals(await store.getFile("large", id))).toBe(true);
    });
  });

  it("transfers many sessions in creation order", async () => {
    const ids = createRange(110, (number) => `s${(number * 37) % 113}`);
    const location = await createLocation();
    await importBytes(
      location,
      await exportBytes(await createStoreWithSessions(...ids.map((id) => createChanges(id, 0)))),
    );
    const listedSessions = await withStore(location, (store) =>
      store.listSessions({ tenant: "", limit: 999 }),
    );
    expect(listedSessions.map(({ head }) => head.session.id)).toEqual(ids.reverse());
  });

  it("exports a consistent snapshot while a host commits", async () => {
    const location = await createStoreWithSessions(createChanges("a", 3), createChanges("b", 3));
    const initialExport = await exportBytes(location);
    const concurrentExport = await withStore(location, (store) =>
      exportBytes(location, async (chunkCount) => {
        if (chunkCount !== 2) return;
        const deletionChanges = createChanges("b", 0);
        await writeChanges(store, { ...deletionChanges, head: { ...deletionChanges.head, deleted: true } });
        await writeChanges(store, createChanges("c", 3));
      }),
    );
    expect(concurrentExport.equals(initialExport)).toBe(true);
    expect((await exportBytes(location)).equals(initialExport)).toBe(false);
  });

  it("rolls back the import of a truncated file, and then imports the complete file", async () => {
    const file = await exportBytes(
      await createStoreWithSessions(createChanges("a", 3), createChanges("b", 3)),
    );
    const location = await createStoreWithSessions(createChanges("own", 3));
    const initialExport = await exportBytes(location);
    await expect(importBytes(location, file.subarray(0, -1))).rejects.toThrow("truncated");
    expect(await exportBytes(location)).toEqual(initialExport);
    expect(await importBytes(location, file)).toBe(2);
  });

  it.each([
    ["already exists", false],
    ["was deleted", true],
  ])("changes nothing if one of the sessions %s", async (expectedText, deleted) => {
    const file = await exportBytes(
      await createStoreWithSessions(createChanges("a", 3), createChanges("b", 3)),
    );
    const existingChanges = createChanges("b", 1);
    const location = await createStoreWithSessions({
      ...existingChanges,
      head: { ...existingChanges.head, deleted },
    });
    const initialExport = await exportBytes(location);
    await expect(importBytes(location, file)).rejects.toThrow(`The session "b" ${expectedText}`);
    expect(await exportBytes(location)).toEqual(initialExport);
  });

  it("accepts an identical agent setting, and refuses a conflicting one", async () => {
    const locations = [];
    for (const setting of ["queue", "queue", "steer"]) {
      locations.push(await createLocation());
      await withStore(locations.at(-1), (store) => store.setAgentSetting("main", setting));
    }
    const file = await exportBytes(locations[0]);
    expect(await importBytes(locations[1], file)).toBe(0);
    await expect(importBytes(locations[2], file)).rejects.toThrow('"main" is set to "steer" in this store');
  });

  it("refuses to export an uninitialized store, and does not create one", async () => {
    const location = await createLocation();
    for (const _ of [1, 2])
      await expect(exportBytes(location)).rejects.toMatchObject({ name: "StoreOpenError" });
  });
}
