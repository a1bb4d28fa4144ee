import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { startPostgres } from "../testing/postgres.js";
import { collectStream, getRefusal, startHost } from "../testing/test-host.js";
import { openPostgresStore } from "./index.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

const toolCall = { type: "toolCall", id: "c", name: "work", arguments: "{}" };

async function startTurn(leaseMs) {
  const url = await postgres.createDatabase();
  const store = await openPostgresStore(url, { leaseMs });
  const transact = vi.spyOn(store, "transact");
  const host = await startHost({ store });
  await host.send("open");
  const turn = await host.harness.next();
  await turn.deliver();
  return { url, host, turn, transact };
}

/** Runs `pg_dump`, and returns a function that restores the dump and runs `extraSql` in one transaction. */
function dumpDatabase(url) {
  const dump = execFileSync("pg_dump", ["--clean", "--if-exists", "--schema=midturn", url]);
  const options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-"];
  // The table lock comes first, as in a heartbeat, so that the two cannot deadlock.
  return (extraSql = "") =>
    execFileSync("psql", [...options, url], { input: `LOCK midturn.hosts;\n${dump}\n${extraSql}` });
}

it("makes one transaction for a report while the lease is valid", async () => {
  const { turn, transact } = await startTurn(600_000);
  transact.mockClear();
  await turn.emit(toolCall);
  expect(transact).toHaveBeenCalledOnce();
});

it("verifies the run again when only the wall clock has advanced, as after a suspension", async () => {
  const { turn, transact } = await startTurn(30_000);
  transact.mockClear();
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  onTestFinished(() => vi.useRealTimers());
  await turn.emit(toolCall);
  expect(transact).toHaveBeenCalledTimes(2);
  await turn.emit({ ...toolCall, id: "d" });
  expect(transact).toHaveBeenCalledTimes(3);
});

it("ends open streams after a restore, and resumes a restored turn that is assigned to this host", async () => {
  const { url, host, turn } = await startTurn(3000);
  const restoreDump = dumpDatabase(url);
  turn.finish();
  await host.waitForEvent("turnEnded");
  const frames = host.rpc.streamSessions({ sessions: [{ sessionId: "s" }] })[Symbol.asyncIterator]();
  await frames.next();

  restoreDump();
  const remainingFrames = collectStream({ [Symbol.asyncIterator]: () => frames });
  expect(await getRefusal(remainingFrames)).toMatchObject({ reason: "unavailable" });
  expect((await host.harness.next()).turnId).toBe(turn.turnId);
});

it("renews its lease after the restore of a dump that lacks its row and the newer columns", async () => {
  const { url } = await startTurn(3000);
  dumpDatabase(url)("DELETE FROM midturn.hosts; ALTER TABLE midturn.hosts DROP lease_ms, DROP agents;");
  await expect
    .poll(() => postgres.query(url, "SELECT * FROM midturn.hosts"), { timeout: 20_000 })
    .toMatchObject([{ lease_ms: 3000 }]);
});
