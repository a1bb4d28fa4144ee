import type pg from "pg";
import { createStoreUnavailableError } from "../refusal.js";
import { StoreError } from "../store/errors.js";
import type { SqlQueries, SqlValue } from "../store/sql-rows.js";
import { driver } from "./driver.js";

/** A statement parameter: one value, or a column of values for `unnest`. */
export type Parameter = SqlValue | readonly SqlValue[];

/** Runs queries on a pool or a connection. A failure is an `unavailable` refusal, unless data is corrupt. */
export interface Queries extends SqlQueries {
  queryRows<Row extends unknown[]>(sql: string, values?: readonly Parameter[]): Promise<Row[]>;
}

/** Returns the settings that every connection uses. */
export function getConnectionConfig(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    fallback_application_name: "midturn",
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    types: {
      getTypeParser: (oid: number) =>
        oid === driver.types.builtins.INT8 ? Number : driver.types.getTypeParser(oid),
    },
  };
}

/** A connection's settings, with a hook that must run before its first query. */
export interface HostConnectionConfig extends pg.ClientConfig {
  onConnect(client: pg.ClientBase): Promise<unknown>;
}

/** Returns a host's connection settings: every query has a timeout, and an idle transaction ends after `leaseMs`. */
export function getHostConnectionConfig(url: string, leaseMs: number): HostConnectionConfig {
  const timeoutMs = Math.max(2 * leaseMs, 10_000);
  const setTimeoutsSql = `SELECT set_config('statement_timeout', $1, false),
    set_config('idle_in_transaction_session_timeout', $2, false)`;
  return {
    ...getConnectionConfig(url),
    // A client-side timeout, for a server that is unreachable and has not closed the connection.
    query_timeout: timeoutMs + 1000,
    connectionTimeoutMillis: timeoutMs,
    // Set with a query, because PgBouncer rejects these timeouts as startup parameters.
    onConnect: (client) => client.query(setTimeoutsSql, [timeoutMs, leaseMs]),
  };
}

/** The SQLSTATE codes `data_corrupted` and `index_corrupted`. */
const corruptionSqlStates = ["XX001", "XX002"];

/** The prepared statement name for each SQL text, so that a connection plans it once. */
const statementNames = new Map<string, string>();

/** Wraps a pool or a connection as `Queries`. */
export function createQueries(client: pg.Pool | pg.ClientBase): Queries {
  async function queryRows<Row extends unknown[]>(
    text: string,
    values: readonly Parameter[] = [],
  ): Promise<Row[]> {
    if (!statementNames.has(text)) statementNames.set(text, `midturn_${statementNames.size}`);
    try {
      return (
        await client.query<Row>({
          name: statementNames.get(text),
          text,
          values: [...values],
          rowMode: "array",
        })
      ).rows;
    } catch (cause) {
      const isCorrupt = corruptionSqlStates.includes((cause as pg.DatabaseError).code ?? "");
      if (isCorrupt)
        throw new StoreError("data_corrupt", "The PostgreSQL database has corrupt pages.", cause);
      throw createStoreUnavailableError(cause);
    }
  }
  return {
    bytesType: "bytea",
    queryRows,
    queryValue: async <Value>(sql: string, values: readonly SqlValue[]) =>
      (await queryRows<[Value]>(sql, values))[0]?.[0],
  };
}

// Set in every transaction, like the isolation level, because a URL, role or database can change the default.
const requireSyncCommitSql =
  "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/** Runs `operation` in a transaction on a dedicated connection from `pool`. */
export async function runInTransaction<Result>(
  pool: pg.Pool,
  operation: (client: pg.PoolClient) => Promise<Result>,
  isolation = "READ COMMITTED",
): Promise<Result> {
  const client = await pool.connect();
  try {
    await client.query(`BEGIN ISOLATION LEVEL ${isolation}; ${requireSyncCommitSql}`);
    const result = await operation(client);
    await client.query("COMMIT");
    client.release();
    return result;
  } catch (error) {
    // Closing the connection rolls back, and needs no response from a server that may be unreachable.
    client.release(true);
    throw error;
  }
}
