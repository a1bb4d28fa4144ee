import { MessageState } from "@midturn/protocol";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { startPostgres } from "../testing/postgres.js";
import { startPgBouncer } from "../testing/postgres-pooler.js";
import { startHost } from "../testing/test-host.js";
import { exportPostgres, openPostgresStore } from "./index.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

async function startPooler(...settings) {
  const directUrl = await postgres.createDatabase();
  const { url, stop } = await startPgBouncer(directUrl, settings);
  onTestFinished(stop);
  return { url, directUrl };
}

describe("PgBouncer in session mode", () => {
  it("routes a steer between two hosts, and supports an export", async () => {
    const { url } = await startPooler("pool_mode = session");
    const ownerHost = await startHost({ store: await openPostgresStore(url) });
    const peerHost = await startHost({ store: await openPostgresStore(url) });
    await ownerHost.send("open");
    const turn = await ownerHost.harness.next();
    await turn.deliver();
    expect(await peerHost.send("steer")).toMatchObject({ state: MessageState.STEERING });
    expect(await turn.waitForSteer()).toBe(true);
    expect(await exportPostgres(url, async () => {})).toBe(1);
  });

  it("applies the timeouts to the connections for commits and for the lease", async () => {
    const { url, directUrl } = await startPooler("pool_mode = session");
    const store = await openPostgresStore(url, { leaseMs: 7000 });
    const timeoutsSql =
      "current_setting('statement_timeout') || ' ' || current_setting('idle_in_transaction_session_timeout')";
    for (const table of ["sessions", "hosts"])
      await postgres.query(
        directUrl,
        `ALTER TABLE midturn.${table} ADD timeouts text DEFAULT ${timeoutsSql}`,
      );
    await startHost({ store });
    const sql = "SELECT timeouts FROM midturn.sessions UNION ALL SELECT timeouts FROM midturn.hosts";
    expect(await postgres.query(directUrl, sql)).toEqual([{ timeouts: "14s 7s" }, { timeouts: "14s 7s" }]);
  });
});

describe.each(["transaction", "statement"])("PgBouncer in %s mode", (mode) => {
  const expectedError = { code: "unreadable", message: expect.stringContaining(`in ${mode} mode`) };

  it.each([
    ["that is idle", [], 0],
    ["with one server connection", ["default_pool_size = 1"], 0],
    ["with idle server connections", [], 4],
    ["with idle server connections that it rotates", ["server_round_robin = 1"], 4],
  ])("is refused at start, for a pool %s", async (_, settings, connectionCount) => {
    const { url, directUrl } = await startPooler(`pool_mode = ${mode}`, ...settings);
    // Each query occupies a server connection until the lock is released.
    const lockHolder = new pg.Client(directUrl);
    await lockHolder.connect();
    await lockHolder.query("SELECT pg_advisory_lock(1)");
    const queries = Array.from({ length: connectionCount }, () =>
      postgres.query(url, "SELECT pg_advisory_xact_lock(1)"),
    );
    const waitersSql = "SELECT FROM pg_locks WHERE NOT granted";
    await expect
      .poll(() => postgres.query(directUrl, waitersSql), { timeout: 20_000 })
      .toHaveLength(connectionCount);
    await Promise.all([lockHolder.end(), ...queries]);

    await expect(openPostgresStore(url)).rejects.toMatchObject(expectedError);
    await expect(exportPostgres(url, async () => {})).rejects.toMatchObject(expectedError);
    expect(await postgres.query(directUrl, "SELECT FROM pg_namespace WHERE nspname = 'midturn'")).toEqual([]);
  });
});
