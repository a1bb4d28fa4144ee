import { create, toJson } from "@bufbuild/protobuf";
import { MessageState, SessionEventSchema } from "@midturn/protocol";
import { expect, it, onTestFinished } from "vitest";
import {
  EntryRecordSchema,
  MessageRecordSchema,
  RequestRecordSchema,
  SessionRecordSchema,
  TurnRecordSchema,
} from "../../records.js";
import { createGate } from "../../testing/gate.js";
import { getEntryPosition } from "../store.js";

const createDelta = (sequence, text = "x") =>
  create(SessionEventSchema, { sequence, event: { case: "textDelta", value: { text } } });
const createMessageRecord = (id, state) => create(MessageRecordSchema, { message: { id, state }, rank: 1 });
const createEntryRecord = (turnSequence, sequence, value) =>
  create(EntryRecordSchema, { turnSequence, entry: { sequence, entry: value } });

/** Defines the contract tests that every store must pass. */
export function defineStoreTests(openStore) {
  async function createFixture() {
    const store = await openStore();
    onTestFinished(() => store.close());
    const write = ({
      id = "s",
      tenant = "",
      owner = "ann",
      logId = `${tenant}/${id}`,
      head = {},
      ...changes
    }) =>
      store.transact({ tenant, sessionId: id }, async () => ({
        ...{
          logId,
          events: [],
          messages: [],
          entries: [],
          turns: [],
          requests: [],
          files: new Map(),
          ...changes,
        },
        head: create(SessionRecordSchema, { tenant, logId, session: { id, owner }, ...head }),
      }));
    return { store, write };
  }

  it("returns each kind of record, and undefined for an unknown key", async () => {
    const { store, write } = await createFixture();
    const queued = createMessageRecord("m", MessageState.QUEUED);
    const turn = create(TurnRecordSchema, { turn: { id: "t" }, endSequence: 4 });
    const request = create(RequestRecordSchema, { key: "k", messageIds: ["m"] });
    const files = new Map([
      ["f", Uint8Array.of(9, 0, 255).subarray(1)],
      ["empty", new Uint8Array()],
    ]);
    await write({ head: { saved: "a\0b" }, messages: [queued], turns: [turn], requests: [request], files });

    expect((await store.getSession({ tenant: "", sessionId: "s" })).saved).toBe("a\0b");
    expect([
      await store.getMessage("/s", "m"),
      await store.getTurn("/s", "t"),
      await store.getRequest("/s", "k"),
    ]).toEqual([queued, turn, request]);
    expect([...(await store.getFile("/s", "f"))]).toEqual([0, 255]);
    expect([...(await store.getFile("/s", "empty"))]).toEqual([]);
    expect([await store.getFileSize("/s", "f"), await store.getFileSize("/s", "empty")]).toEqual([2, 0]);
    for (const methodName of ["getMessage", "getTurn", "getRequest", "getFile", "getFileSize"])
      expect(await store[methodName]("/s", "none")).toBeUndefined();
    expect(await store.getSession({ tenant: "other", sessionId: "s" })).toBeUndefined();
    expect(await store.getMessage("other/s", "m")).toBeUndefined();
  });

  it("omits delivered and withdrawn messages from listQueue", async () => {
    const { store, write } = await createFixture();
    await write({ messages: ["a", "b", "c"].map((id) => createMessageRecord(id, MessageState.QUEUED)) });
    await write({
      messages: [
        createMessageRecord("a", MessageState.DELIVERED),
        createMessageRecord("b", MessageState.WITHDRAWN),
        createMessageRecord("c", MessageState.FAILED),
      ],
    });
    expect(await store.listQueue("/s")).toEqual([createMessageRecord("c", MessageState.FAILED)]);
    expect(await store.getMessage("/s", "a")).toEqual(createMessageRecord("a", MessageState.DELIVERED));
  });

  it("reads events from any sequence, in bounded batches", async () => {
    const { store, write } = await createFixture();
    const events = Array.from({ length: 40 }, (_, index) =>
      createDelta(index + 1, "é".repeat(index % 2 ? 10 : 50_000)),
    );
    await write({ events: events.slice(0, 30) });
    await write({ events: events.slice(30) });

    const toJsonEvents = (sessionEvents) => sessionEvents.map((event) => toJson(SessionEventSchema, event));
    for (const after of [0, 1, 29, 30, 39, 40]) {
      const readEvents = [];
      for (
        let batch = await store.listEvents("/s", after);
        batch.length > 0;
        batch = await store.listEvents("/s", batch.at(-1).sequence)
      ) {
        expect(batch.length).toBeLessThan(15);
        readEvents.push(...batch);
      }
      expect(toJsonEvents(readEvents)).toEqual(toJsonEvents(events.slice(after)));
    }
  });

  it("pages the transcript in both directions, in transcript order and not write order", async () => {
    const { store, write } = await createFixture();
    await write({ entries: [createEntryRecord(1, 5, { case: "step", value: { number: 1 } })] });
    await write({
      entries: [
        createEntryRecord(1, 6, { case: "message", value: { step: 1 } }),
        createEntryRecord(1, 7, { case: "turnEnded", value: {} }),
      ],
    });
    await write({ entries: [createEntryRecord(10, 11, { case: "message", value: { step: 1 } })] });

    const readSequences = async (query) =>
      (await store.listEntries("/s", query)).map((record) => record.entry.sequence);
    const [, secondEntry] = await store.listEntries("/s", { toward: "newer", limit: 2 });
    expect(await readSequences({ toward: "newer", limit: 9 })).toEqual([6, 5, 7, 11]);
    expect(await readSequences({ toward: "older", limit: 3 })).toEqual([11, 7, 5]);
    expect(await readSequences({ toward: "newer", from: getEntryPosition(secondEntry), limit: 1 })).toEqual([
      7,
    ]);
    expect(await readSequences({ toward: "older", from: getEntryPosition(secondEntry), limit: 9 })).toEqual([
      6,
    ]);
  });

  it("deletes one session's entries from firstRemovedPosition on, and keeps those of the same commit", async () => {
    const { store, write } = await createFixture();
    const createMessageEntry = (turnSequence, sequence, step) =>
      createEntryRecord(turnSequence, sequence, { case: "message", value: { step } });
    const entries = [
      createMessageEntry(1, 9, 1),
      createMessageEntry(1, 5, 2),
      createMessageEntry(1, 6, 2),
      createMessageEntry(10, 11, 1),
    ];
    await Promise.all([write({ entries }), write({ id: "other", entries })]);
    await write({
      firstRemovedPosition: getEntryPosition(entries[2]),
      entries: [createMessageEntry(20, 21, 1)],
    });

    const readSequences = async (logId) =>
      (await store.listEntries(logId, { toward: "newer", limit: 9 })).map(({ entry }) => entry.sequence);
    expect(await readSequences("/s")).toEqual([9, 5, 21]);
    expect(await readSequences("/other")).toEqual([9, 5, 6, 11]);
  });

  it("lists one tenant's sessions newest first, regardless of later updates", async () => {
    const { store, write } = await createFixture();
    for (const session of [
      { id: "a" },
      { id: "b", owner: "bo" },
      { id: "c" },
      { id: "a", tenant: "t" },
      { id: "a" },
    ])
      await write(session);
    const listIds = async (query) =>
      (await store.listSessions({ tenant: "", limit: 9, ...query })).map(({ head }) => head.session.id);
    const [newest] = await store.listSessions({ tenant: "", limit: 1 });
    expect(await listIds({})).toEqual(["c", "b", "a"]);
    expect(await listIds({ owner: "ann" })).toEqual(["c", "a"]);
    expect(await listIds({ before: newest.position, limit: 1 })).toEqual(["b"]);
    expect(await listIds({ tenant: "t" })).toEqual(["a"]);
  });

  it("lists unfinished sessions", async () => {
    const { store, write } = await createFixture();
    await write({ id: "a", head: { run: {} } });
    await write({ id: "b", tenant: "t" });
    await write({ id: "b", tenant: "t", head: { run: {} } });
    await write({ id: "a" });
    expect(await store.listUnfinishedSessions()).toEqual([{ tenant: "t", sessionId: "b" }]);
  });

  it("erases only the deleted session's content", async () => {
    const { store, write } = await createFixture();
    const content = {
      events: [createDelta(1)],
      messages: [createMessageRecord("m", MessageState.QUEUED)],
      files: new Map([["f", Uint8Array.of(1)]]),
    };
    await Promise.all([write({ id: "a", ...content }), write({ id: "b", ...content })]);
    await write({ id: "a", head: { deleted: true } });
    expect([
      await store.listEvents("/a", 0),
      await store.listQueue("/a"),
      await store.getFile("/a", "f"),
    ]).toEqual([[], [], undefined]);
    expect((await store.getSession({ tenant: "", sessionId: "a" })).deleted).toBe(true);
    expect((await store.listSessions({ tenant: "", limit: 9 })).map(({ head }) => head.session.id)).toEqual([
      "b",
    ]);
    expect(await store.listEvents("/b", 0)).toHaveLength(1);
  });

  it("serializes one session's transactions, and releases the lock after a failure", async () => {
    const { store, write } = await createFixture();
    const releaseGate = createGate();
    const order = [];
    const key = { tenant: "", sessionId: "s" };
    const lockAcquired = createGate();
    const firstTransaction = store.transact(
      key,
      () => lockAcquired.open() ?? releaseGate.opened.finally(() => order.push("first")),
    );
    await lockAcquired.opened;
    const secondTransaction = store.transact(key, async () => void order.push("second"));
    await write({ id: "other" });
    expect(order).toEqual([]);

    releaseGate.fail(new Error("no"));
    await expect(firstTransaction).rejects.toThrow("no");
    await secondTransaction;
    expect(order).toEqual(["first", "second"]);
  });

  it("stores agent settings", async () => {
    const { store } = await createFixture();
    for (const [agent, setting] of [
      ["a", "queue"],
      ["a", "steer"],
      ["b", "queue"],
      ["b", undefined],
    ])
      await store.setAgentSetting(agent, setting);
    expect(await store.getAgentSettings()).toEqual(new Map([["a", "steer"]]));
  });
}
