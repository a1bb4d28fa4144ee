import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { create } from "@bufbuild/protobuf";
import { SessionEventSchema } from "@midturn/protocol";
import { expect, it } from "vitest";
import { SessionRecordSchema } from "../records.js";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { createFilePart, createTextPart, startHost } from "../testing/test-host.js";
import { formatVersion } from "./format.js";
import { openDatabase } from "./sqlite-database.js";
import { openSqliteStore } from "./sqlite-store.js";

const createDatabasePath = () => join(createTemporaryDirectory(), "midturn.db");

function executeSql(path, sql) {
  const database = openDatabase(path);
  database.exec(`${sql}; PRAGMA wal_checkpoint(TRUNCATE)`);
  database.close();
}

it("refuses a second host until the first has closed", async () => {
  const path = createDatabasePath();
  const firstStore = openSqliteStore(path);
  await firstStore.setAgentSetting("a", "steer");
  expect(() => openSqliteStore(path)).toThrow(expect.objectContaining({ code: "locked" }));
  await firstStore.close();

  await expect(firstStore.getAgentSettings()).rejects.toThrow("The store is closed.");
  const secondStore = openSqliteStore(path);
  expect(await secondStore.getAgentSettings()).toEqual(new Map([["a", "steer"]]));
  await secondStore.close();
});

it.each([
  [
    "a newer format",
    "newer_format",
    (path) =>
      openSqliteStore(path)
        .close()
        .then(() => executeSql(path, `PRAGMA user_version = ${formatVersion + 1}`)),
  ],
  ["another program's database", "unreadable", (path) => executeSql(path, "CREATE TABLE notes (text)")],
  ["a file that is not a database", "unreadable", (path) => writeFileSync(path, "Dear diary, ".repeat(100))],
])("refuses to open %s, and does not modify the file", async (_, code, prepare) => {
  const path = createDatabasePath();
  await prepare(path);
  const originalBytes = readFileSync(path);
  expect(() => openSqliteStore(path)).toThrow(
    expect.objectContaining({ code, message: expect.stringContaining(path) }),
  );
  expect(readFileSync(path).equals(originalBytes)).toBe(true);
});

it("commits atomically, and recovers after a failed commit", async () => {
  const store = openSqliteStore(createDatabasePath());
  const key = { tenant: "", sessionId: "s" };
  const writeEvent = (sequence) =>
    store.transact(key, async () => ({
      ...{ logId: "log", messages: [], entries: [], turns: [], requests: [], files: new Map() },
      head: create(SessionRecordSchema, { logId: "log", session: { id: "s" }, saved: `${++writeCount}` }),
      events: [create(SessionEventSchema, { sequence })],
    }));
  let writeCount = 0;

  await writeEvent(1);
  await expect(writeEvent(1)).rejects.toThrow("UNIQUE");
  expect((await store.getSession(key)).saved).toBe("1");
  await writeEvent(2);
  expect((await store.listEvents("log", 0)).map(({ sequence }) => sequence)).toEqual([1, 2]);
  await store.close();
});

it("restricts file permissions to the owner, and erases a deleted session from the files", async () => {
  const path = createDatabasePath();
  const secret = "the-combination-is-1234";
  const host = await startHost({ store: openSqliteStore(path) });
  await host.rpc.updateSession({ sessionId: "s", metadata: { title: secret } });
  await host.send("m", {
    content: [
      createTextPart(secret),
      createFilePart({ mediaType: "image/png", data: Buffer.from(secret.repeat(999)) }),
    ],
  });
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit({ type: "text", text: secret }, { type: "saved", state: secret });

  const files = readdirSync(dirname(path)).map((name) => join(dirname(path), name));
  const findFilesWithSecret = () =>
    files.filter((name) => /\.db(-wal)?$/.test(name) && readFileSync(name).includes(secret));
  expect(findFilesWithSecret()).not.toEqual([]);
  await host.rpc.deleteSession({ sessionId: "s" });
  expect(findFilesWithSecret()).toEqual([]);
  expect(turn.signal.aborted).toBe(true);
  for (const name of files) expect(statSync(name).mode & 0o077).toBe(0);
});
