import { create } from "@bufbuild/protobuf";
import { SessionEventSchema } from "@midturn/protocol";
import pg from "pg";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { SessionRecordSchema } from "../records.js";
import { startPostgres } from "../testing/postgres.js";
import { openPostgresStore } from "./index.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

const sessionIds = ["a", "b", "c"];
const createHead = (id, fields = {}) =>
  create(SessionRecordSchema, { logId: id, session: { id }, ...fields });
const events = [create(SessionEventSchema, { sequence: 1 })];

/** Opens a store with the sessions a, b and c, each committed once. */
async function createStoreFixture() {
  const url = await postgres.createDatabase();
  const store = await openPostgresStore(url);
  onTestFinished(() => store.close());
  const transact = (sessionId, decide) => store.transact({ tenant: "", sessionId }, decide);
  const emptyChanges = { events: [], messages: [], entries: [], turns: [], requests: [], files: new Map() };
  const writeSession = (id, changes) =>
    transact(id, async () => ({ logId: id, ...emptyChanges, ...changes }));
  for (const id of sessionIds) await writeSession(id, { head: createHead(id) });
  const queryColumn = async (sql) => (await postgres.query(url, sql)).map((row) => Object.values(row)[0]);
  return { url, store, transact, writeSession, queryColumn };
}

it("commits concurrent calls in one transaction, for every kind of write", async () => {
  const { writeSession, queryColumn } = await createStoreFixture();
  await writeSession("c", { files: new Map([["f", Uint8Array.of(1)]]) });
  const versions = await Promise.all([
    writeSession("a", { events }),
    writeSession("b", { events, head: createHead("b") }),
    writeSession("c", { head: createHead("c", { deleted: true }) }),
  ]);
  expect(versions).toEqual(
    (await queryColumn("SELECT version FROM midturn.sessions ORDER BY id")).map(Number),
  );
  expect(await queryColumn("SELECT DISTINCT xmin::text FROM midturn.sessions")).toHaveLength(1);
  expect(await queryColumn("SELECT sequence FROM midturn.sessions ORDER BY id")).toEqual([1, 1, 0]);
  expect(await queryColumn("SELECT log FROM midturn.events ORDER BY log")).toEqual(["a", "b"]);
  expect(await queryColumn("SELECT log FROM midturn.files")).toEqual([]);
});

it("does not block a session on another's lock, and creates a new session concurrently", async () => {
  const { url, writeSession, queryColumn } = await createStoreFixture();
  const lockHolder = new pg.Client(url);
  await lockHolder.connect();
  onTestFinished(() => lockHolder.end());
  await lockHolder.query("BEGIN; UPDATE midturn.sessions SET version = 8e15 WHERE id = 'a'");

  const [blockedWrite, ...unblockedWrites] = [...sessionIds, "new"].map((id) =>
    writeSession(id, { head: createHead(id) }),
  );
  const versions = await Promise.all(unblockedWrites);
  expect(versions).toEqual(
    (await queryColumn("SELECT version FROM midturn.sessions WHERE id > 'a' ORDER BY id")).map(Number),
  );
  await lockHolder.query("COMMIT");
  expect(await blockedWrite).toBeGreaterThan(8e15);
});

it("commits the other sessions when one decide callback throws", async () => {
  const { transact, writeSession } = await createStoreFixture();
  const rejectedTransaction = transact("a", () => Promise.reject(new Error("no")));
  expect(await Promise.allSettled([rejectedTransaction, writeSession("b", { events })])).toMatchObject([
    { reason: { message: "no" } },
    { value: expect.any(Number) },
  ]);
});

it("acknowledges nothing when the transaction fails after a partial write", async () => {
  const { store, writeSession, queryColumn } = await createStoreFixture();
  await writeSession("c", { events });
  // Exceeds maxStatementBytes, so the commit needs two statements.
  const files = new Map([["f", new Uint8Array(9_000_000)]]);
  const results = await Promise.allSettled([writeSession("a", { files }), writeSession("c", { events })]);
  expect(results.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(await queryColumn("SELECT log FROM midturn.files")).toEqual([]);

  await Promise.all(sessionIds.map((id) => writeSession(id, { files })));
  for (const id of sessionIds) expect(await store.getFileSize(id, "f")).toBe(9_000_000);
});

it("writes nothing to a database with a newer format", async () => {
  const { writeSession, queryColumn } = await createStoreFixture();
  await queryColumn("UPDATE midturn.format SET version = version + 1");
  for (const result of await Promise.allSettled(sessionIds.map((id) => writeSession(id, { events }))))
    expect(result).toMatchObject({ reason: { code: "newer_format" } });
});
