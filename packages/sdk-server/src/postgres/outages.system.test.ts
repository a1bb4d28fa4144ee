import { once } from "node:events";
import { create } from "@bufbuild/protobuf";
import { MessageState, ToolOutcome } from "@midturn/protocol";
import pg from "pg";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { SessionRecordSchema } from "../records.js";
import { startPostgres } from "../testing/postgres.js";
import { getRefusal, startHost } from "../testing/test-host.js";
import { openPostgresStore } from "./index.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

async function openStore(url, options) {
  const store = await openPostgresStore(url, options);
  onTestFinished(() => store.close());
  return store;
}

async function connectClient(url) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

const writeHead = (store, sessionId, beforeWrite = async () => {}) =>
  store.transact({ tenant: "", sessionId }, async () => {
    await beforeWrite();
    const head = create(SessionRecordSchema, { logId: sessionId, session: { id: sessionId } });
    const content = { events: [], messages: [], entries: [], turns: [], requests: [], files: new Map() };
    return { logId: sessionId, head, ...content };
  });

it("does not take over a live host's turn after an outage longer than leaseMs", async () => {
  const url = await postgres.createDatabase();
  const [ownerHost, peerHost] = [
    await startHost({ store: await openPostgresStore(url, { leaseMs: 3000 }) }),
    await startHost({ store: await openPostgresStore(url, { leaseMs: 3000 }) }),
  ];
  await ownerHost.send("open");
  const turn = await ownerHost.harness.next();
  await turn.deliver();
  await turn.emit({ type: "toolCall", id: "c", name: "work", arguments: "{}" });
  const [{ runner }] = await postgres.query(url, "SELECT runner FROM midturn.sessions");
  const listLeaseHolders = async () =>
    (await postgres.query(url, "SELECT id FROM midturn.hosts WHERE lease_end > now()")).map(({ id }) => id);

  // Renewals fail, and then the peer recovers before the turn's host does.
  const allowRenewalsWhere = (where) =>
    postgres.query(
      url,
      `ALTER TABLE midturn.hosts DROP CONSTRAINT IF EXISTS down, ADD CONSTRAINT down CHECK (${where}) NOT VALID`,
    );
  await allowRenewalsWhere("false");
  await vi.waitFor(async () => expect(await listLeaseHolders()).toEqual([]), 20_000);
  await allowRenewalsWhere(`id <> '${runner}'`);
  await vi.waitFor(async () => expect(await listLeaseHolders()).toHaveLength(1), 20_000);
  await allowRenewalsWhere("true");

  await vi.waitFor(async () => expect(await listLeaseHolders()).toHaveLength(2), 20_000);
  await turn.emit({ type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "real" });
  expect(await peerHost.waitForEvent("toolResult")).toMatchObject({ output: "real" });
});

it("releases the row lock of a host that stalled within a statement", async () => {
  const url = await postgres.createDatabase();
  const host = await startHost({ store: await openPostgresStore(url, { leaseMs: 600 }) });
  const stalledClient = await connectClient(url);
  await stalledClient.query("SET idle_in_transaction_session_timeout = 5000; BEGIN");
  await stalledClient.query("SELECT FROM midturn.sessions FOR UPDATE");
  // No server timeout applies between the protocol messages of one statement.
  stalledClient.connection.parse({ text: "SELECT 1" });

  const [message] = await Promise.all([host.send("m"), once(stalledClient, "error")]);
  expect(message).toMatchObject({ id: "m" });
});

it("uses synchronous_commit and READ COMMITTED regardless of the connection's defaults", async () => {
  const url = await postgres.createDatabase();
  const unsafeDefaults = "-c synchronous_commit=off -c default_transaction_isolation=serializable";
  const store = await openStore(`${url}?options=${encodeURIComponent(unsafeDefaults)}`);
  await postgres.query(
    url,
    `ALTER TABLE midturn.sessions ADD COLUMN settings text
      DEFAULT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`,
  );
  await writeHead(store, "s");
  expect(await postgres.query(url, "SELECT settings FROM midturn.sessions")).toEqual([
    { settings: "on, read committed" },
  ]);
});

it("works for a role that owns the schema and lacks the CREATE privilege", async () => {
  const url = await postgres.createDatabase();
  await postgres.query(url, "CREATE ROLE restricted LOGIN; CREATE SCHEMA midturn AUTHORIZATION restricted");
  const host = await startHost({ store: await openPostgresStore(url.replace("midturn@", "restricted@")) });
  expect(await host.send("m")).toMatchObject({ id: "m" });
});

it("never overwrites a session that was inserted concurrently with the same id", async () => {
  const url = await postgres.createDatabase();
  const store = await openStore(url);
  const insertImportedSession = () =>
    postgres.query(
      url,
      "INSERT INTO midturn.sessions VALUES (DEFAULT, '', 's', 'imported', '', NULL, 0, '', 1, 0, '1')",
    );
  await expect(writeHead(store, "s", insertImportedSession)).rejects.toThrow();
  expect(await postgres.query(url, "SELECT length(record) FROM midturn.sessions")).toEqual([{ length: 0 }]);
});

it("sweeps an idle session only once, during a long transaction or after a restore from another server", async () => {
  const url = await postgres.createDatabase();
  const store = await openStore(url, { leaseMs: 600 });
  await writeHead(store, "restored");
  await postgres.query(url, "UPDATE midturn.sessions SET head_xid = '999999999'");
  await (await connectClient(url)).query("BEGIN; SELECT pg_current_xact_id()");

  const notifiedIds = [];
  await store.cluster.join({
    id: "host",
    logger: console,
    advertisedAgents: "{}",
    onCommit: ({ sessionId }) => notifiedIds.push(sessionId),
  });
  for (const id of ["a", "b", "c", "d"]) {
    await writeHead(store, id);
    await vi.waitFor(() => expect(notifiedIds).toContain(id), 20_000);
  }
  expect(notifiedIds.filter((id) => id === "restored")).toEqual([]);
  // A session is notified twice if it was committed at the start of a sweep.
  expect(notifiedIds.filter((id) => id === "a").length).toBeLessThanOrEqual(2);
});

it("refuses calls while the database is down, and stores a running tool's result after the outage", async () => {
  const host = await startHost({ store: await openPostgresStore(await postgres.createDatabase()) });
  await host.send("open");
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit({ type: "toolCall", id: "c", name: "work", arguments: "{}" });

  await postgres.crash();
  for (const call of [
    () => host.send("steer"),
    () => host.getSnapshot(),
    () => host.rpc.createSession({ sessionId: "new" }),
  ]) {
    expect(await getRefusal(call())).toMatchObject({ reason: "unavailable" });
  }
  await postgres.start();
  await turn.emit({ type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "real" });
  expect(await host.send("steer")).toMatchObject({ state: MessageState.STEERING });
  expect(await host.waitForEvent("toolResult")).toMatchObject({ output: "real" });
});
