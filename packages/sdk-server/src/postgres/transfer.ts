import type pg from "pg";
import { StoreOpenError } from "../store/format.js";
import { type ExportOptions, exportSnapshot } from "../store/transfer/export.js";
import { type ByteSink, readFrames } from "../store/transfer/frames.js";
import { importParts } from "../store/transfer/import.js";
import { computeNextVersion, writeChanges } from "./commit.js";
import { createQueries, getConnectionConfig, runInTransaction } from "./connection.js";
import { openPool } from "./pool.js";
import { databaseName, hasSchema, prepareSchema } from "./schema.js";

const schema = "midturn";

/**
 * Exports a consistent snapshot of a PostgreSQL store. Hosts may be running on it.
 *
 * @returns The number of sessions exported.
 * @throws A `StoreOpenError` if the database is unreachable or has no Midturn schema.
 */
export function exportPostgres(url: string, write: ByteSink, options?: ExportOptions): Promise<number> {
  async function requireSchema(pool: pg.Pool): Promise<void> {
    if (await runInTransaction(pool, hasSchema)) return;
    throw new StoreOpenError(
      "unreadable",
      `${databaseName} has no Midturn data: the schema "midturn" is missing.`,
    );
  }

  const readSnapshot = (client: pg.PoolClient) =>
    exportSnapshot({ ...createQueries(client), schema }, write, options);
  return runWithPool(url, requireSchema, (pool) =>
    runInTransaction(pool, readSnapshot, "REPEATABLE READ READ ONLY"),
  );
}

/**
 * Imports an export into a PostgreSQL store in one transaction, and creates the schema if it is missing. Running
 * hosts recover the imported turns.
 *
 * @returns The number of sessions imported.
 * @throws An `ImportError` if the export is invalid or conflicts with stored data.
 */
export async function importPostgres(url: string, source: AsyncIterable<Uint8Array>): Promise<number> {
  const parts = await readFrames(source);
  return runWithPool(url, prepareSchema, (pool) =>
    runInTransaction(pool, (client) => {
      const queries = createQueries(client);
      return importParts(
        {
          ...queries,
          schema,
          write: (key, changes) => writeChanges(queries, "", [[key, changes, computeNextVersion(0)]]),
        },
        parts,
      );
    }),
  );
}

// No statement timeouts apply: the file may be a slow pipe, and a large commit takes a long time.
async function runWithPool(
  url: string,
  prepare: (pool: pg.Pool) => Promise<void>,
  operation: (pool: pg.Pool) => Promise<number>,
): Promise<number> {
  const pool = await openPool(getConnectionConfig(url), prepare);
  try {
    return await operation(pool);
  } finally {
    await pool.end();
  }
}
