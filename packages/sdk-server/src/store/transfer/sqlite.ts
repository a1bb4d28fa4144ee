import { statSync } from "node:fs";
import { StoreOpenError } from "../format.js";
import { createQueries, openDatabase, type SqliteDatabase } from "../sqlite-database.js";
import { createDamagedFileError, openLockedDatabase, toOpenError } from "../sqlite-open.js";
import { hasSchema } from "../sqlite-schema.js";
import { generateWrites } from "../sqlite-writes.js";
import { type ExportOptions, exportSnapshot } from "./export.js";
import { type ByteSink, readFrames } from "./frames.js";
import { importParts } from "./import.js";

/**
 * Exports a consistent snapshot of the SQLite database at `path`. A host may be running on it.
 *
 * @returns The number of exported sessions, excluding deleted ones.
 * @throws {StoreOpenError} If there is no readable database at `path`.
 * @example
 * await using file = await open("sessions.export", "wx");
 * await exportSqlite("midturn.db", (bytes) => file.appendFile(bytes));
 */
export async function exportSqlite(path: string, write: ByteSink, options?: ExportOptions): Promise<number> {
  const database = openExistingDatabase(path);
  try {
    database.exec("BEGIN");
    return await exportSnapshot({ ...createQueries(database), schema: "main" }, write, options);
  } finally {
    database.close();
  }
}

/**
 * Atomically imports an export into the SQLite database at `path`, which is created if it is missing.
 *
 * @returns The number of imported sessions, excluding deleted ones.
 * @throws {ImportError} If the export is invalid or conflicts with stored data.
 * @throws {StoreOpenError} If a host is running on the database.
 */
export async function importSqlite(path: string, source: AsyncIterable<Uint8Array>): Promise<number> {
  const parts = await readFrames(source);
  const { database, lock } = openLockedDatabase(path);
  try {
    database.exec("BEGIN IMMEDIATE");
    const sessionCount = await importParts(
      {
        ...createQueries(database),
        schema: "main",
        async write(key, changes) {
          for (const [sql, values] of generateWrites(key, changes)) database.run(sql, values);
        },
      },
      parts,
    );
    database.exec("COMMIT");
    return sessionCount;
  } finally {
    database.close();
    lock.close();
  }
}

function openExistingDatabase(path: string): SqliteDatabase {
  let database: SqliteDatabase | undefined;
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.size === 0) throw createDamagedFileError(path, "is truncated to 0 bytes");
    database = stats && openDatabase(path);
    if (database && hasSchema(database, path)) return database;
    throw new StoreOpenError("unreadable", `There is no database at ${path}.`);
  } catch (cause) {
    database?.close();
    throw toOpenError(path, cause);
  }
}
