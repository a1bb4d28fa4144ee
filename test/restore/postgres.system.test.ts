import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { openPostgresStore } from "@midturn/sdk-server/postgres";
import { afterAll, beforeAll, expect, it } from "vitest";
import { startPostgres } from "../../packages/sdk-server/src/testing/postgres.js";
import { startHost } from "../../packages/sdk-server/src/testing/test-host.js";
import { expectStaleIdsRefused, openApproval } from "./testing/scenario.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

/** Starts a host with a lease so long that no sweep runs during a test: only the calls can detect the restore. */
const startPostgresHost = async (url) =>
  startHost({ store: await openPostgresStore(url, { leaseMs: 600_000 }) });

/** Runs `pg_dump`, and returns a function that restores the dump in one transaction. */
function dumpDatabase(url) {
  const input = execFileSync("pg_dump", ["--clean", "--if-exists", "--schema=midturn", url]);
  return () =>
    execFileSync("psql", ["--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", url], { input });
}

it.each(["restarts", "stays up"])(
  "refuses ids and cursors from before a restore if the host %s",
  async (mode) => {
    const url = await postgres.createDatabase();
    let host = await startPostgresHost(url);
    const restore = dumpDatabase(url);
    const staleState = await openApproval(host, "list_files");
    if (mode === "restarts") await host.close();
    restore();
    if (mode === "restarts") host = await startPostgresHost(url);

    // A second host makes as many commits as were lost, so a counter would match the first host's cache again.
    const currentState = await openApproval(await startPostgresHost(url), "drop_database");
    await expectStaleIdsRefused(host, staleState, currentState);
    expect(await staleState.isApproved).toBe(false);
  },
);

it.each(["the same host", "another host"])(
  "never continues an open stream with what %s commits after a restore",
  async (writer) => {
    const url = await postgres.createDatabase();
    const host = await startPostgresHost(url);
    const restore = dumpDatabase(url);
    const setTitle = ({ rpc }, title) => rpc.updateSession({ sessionId: "s", metadata: { title } });
    await setTitle(host, "lost");
    const frames = host.rpc.streamSessions({ sessions: [{ sessionId: "s" }] })[Symbol.asyncIterator]();
    expect((await frames.next()).value.events).toHaveLength(1);

    restore();
    const writingHost = writer === "the same host" ? host : await startPostgresHost(url);
    for (const title of ["first", "second"]) await setTitle(writingHost, title);
    expect((await frames.next()).value).toMatchObject({ events: [], error: { reason: "cursor_expired" } });
  },
);

it("rejects the reports of a run whose turn was restored to an earlier step, and resumes the turn", async () => {
  const url = await postgres.createDatabase();
  const host = await startPostgresHost(url);
  await host.send("task");
  const turn = await host.harness.next();
  await turn.deliver();
  const restore = dumpDatabase(url);
  await turn.emit({ type: "stepStarted" }, { type: "text", text: "Lost." }, { type: "stepEnded" });

  restore();
  const aborted = once(turn.signal, "abort");
  await expect(
    turn.emit({ type: "toolCall", id: "call", name: "drop_database", arguments: "{}" }),
  ).rejects.toThrow();
  await aborted;
  expect((await host.harness.next()).turnId).toBe(turn.turnId);
  expect((await host.getSnapshot()).turn.step).toBeUndefined();
});
