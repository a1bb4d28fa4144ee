import { createStoreUnavailableError } from "../refusal.js";
import { createSqlReader, type SqlReader } from "../store/sql-reader.js";
import type { Store } from "../store/store.js";
import { createQueries, getHostConnectionConfig, type Queries, runInTransaction } from "./connection.js";
import { createGroupCommit } from "./group-commit.js";
import { Membership } from "./membership.js";
import { openPool } from "./pool.js";
import { prepareSchema } from "./schema.js";

/** Options for `openPostgresStore`. */
export interface PostgresOptions {
  /**
   * How long this host keeps its turns after its last lease renewal, in milliseconds.
   * @defaultValue 6000
   */
  readonly leaseMs?: number | undefined;
  /**
   * Maximum number of connections for calls and commits. Lease renewal uses one more.
   * @defaultValue 10
   */
  readonly poolSize?: number | undefined;
}

/**
 * Connects to PostgreSQL 13 or later, and creates or migrates the schema `midturn`. Any number of hosts can
 * share the database.
 *
 * @throws A `StoreOpenError` if the database is unreachable, has a newer format, or is behind a pooler in
 * transaction or statement mode.
 * @example
 * ```ts
 * const host = await createHost({ agents, authenticate, store: await openPostgresStore(databaseUrl) });
 * ```
 */
export async function openPostgresStore(
  url: string,
  { leaseMs = 6000, poolSize = 10 }: PostgresOptions = {},
): Promise<Store> {
  // Pipelining lets the sessions of one transaction read concurrently on its connection.
  const config = { ...getHostConnectionConfig(url, leaseMs), pipeline: true };
  const pool = await openPool({ ...config, max: poolSize }, prepareSchema);
  const queries = createQueries(pool);
  const membership = new Membership(config, leaseMs);

  function createReader(readerQueries: Queries): SqlReader {
    return {
      ...createSqlReader("midturn", readerQueries),
      holdsLease: async (hostId) =>
        (await readerQueries.queryValue("SELECT 1 FROM midturn.hosts WHERE id = $1", [hostId])) !== undefined,
    };
  }

  return {
    ...createReader(queries),
    durable: true,
    cluster: {
      join: (member) => membership.join(member),
      get lease() {
        return membership.lease;
      },
      waitForLease: () => membership.waitForLease(),
      get peers() {
        return membership.peers;
      },
      refreshPeers: () => membership.refreshPeers(),
      getVersion: async ({ tenant, sessionId }) =>
        (await queries.queryValue<number>(
          "SELECT version FROM midturn.sessions WHERE tenant = $1 AND id = $2",
          [tenant, sessionId],
        )) ?? 0,
    },
    transact: createGroupCommit({ pool, createReader, getHostId: () => membership.hostId }),
    async setAgentSetting(agentId, behavior) {
      const upsertSql = `INSERT INTO midturn.agent_settings VALUES ($1, $2)
        ON CONFLICT (agent) DO UPDATE SET mid_stream_behavior = $2`;
      await runInTransaction(pool, (client) =>
        behavior === undefined
          ? client.query("DELETE FROM midturn.agent_settings WHERE agent = $1", [agentId])
          : client.query(upsertSql, [agentId, behavior]),
      ).catch((cause) => Promise.reject(createStoreUnavailableError(cause)));
    },
    async close() {
      await membership.leave();
      await pool.end();
    },
  };
}
