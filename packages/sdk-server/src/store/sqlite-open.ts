import { closeSync, openSync, readSync, renameSync, rmSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { StoreOpenError } from "./format.js";
import { openDatabase, type SqliteDatabase } from "./sqlite-database.js";
import { prepareDatabase } from "./sqlite-schema.js";

const sqliteBusy = 5;
const sqliteSignature = "SQLite format 3\0";
const headerBytes = 100;

/**
 * Opens or creates a database for writing. The lock is a separate file, so that an export can read the database.
 *
 * @throws {StoreOpenError} If the database is locked, truncated or in an unknown format.
 */
export function openLockedDatabase(path: string): { database: SqliteDatabase; lock: SqliteDatabase } {
  let lock: SqliteDatabase | undefined;
  let database: SqliteDatabase | undefined;
  try {
    lock = openDatabase(`${path}.lock`);
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    const hasWal = Boolean(statSync(`${path}-wal`, { throwIfNoEntry: false })?.size);
    if (size !== undefined) checkNotTruncated(path, size, hasWal);
    else if (hasWal) throw createDamagedFileError(path, `is missing, but ${path}-wal exists`);
    else createDatabase(path);
    database = openDatabase(resolve(path));
    prepareDatabase(database, path);
    return { database, lock };
  } catch (cause) {
    database?.close();
    lock?.close();
    throw toOpenError(path, cause);
  }
}

/** Converts a failure to open a database to a `StoreOpenError`. */
export function toOpenError(path: string, cause: unknown): StoreOpenError {
  if (cause instanceof StoreOpenError) return cause;
  const { errcode, message } = cause as Error & { errcode?: number };
  return errcode === sqliteBusy
    ? new StoreOpenError("locked", `${path} is in use by another host.`, { cause })
    : new StoreOpenError("unreadable", `${path} can't be opened: ${message}`, { cause });
}

/** Creates the file atomically, so that a crash never leaves an empty file that looks truncated. */
function createDatabase(path: string): void {
  const temporaryPath = `${path}.new`;
  for (const suffix of ["", "-journal", "-wal", "-shm"]) rmSync(temporaryPath + suffix, { force: true });
  const database = openDatabase(temporaryPath);
  try {
    prepareDatabase(database, temporaryPath);
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  } finally {
    database.close();
  }
  // SQLite syncs the directory, and with it this rename, when it first syncs the new WAL.
  renameSync(temporaryPath, path);
}

/** Throws if the file is truncated. SQLite would delete the WAL of an empty file, and zero-fill a partial page. */
function checkNotTruncated(path: string, size: number, hasWal: boolean): void {
  const header = Buffer.alloc(headerBytes);
  const descriptor = openSync(path, "r");
  try {
    readSync(descriptor, header);
  } finally {
    closeSync(descriptor);
  }
  // Page size times page count. After a crash during a checkpoint, the last pages are only in the WAL.
  const isSizeDeclared = !hasWal && header.toString("latin1").startsWith(sqliteSignature);
  const expectedSize = isSizeDeclared ? header.readUInt16BE(16) * header.readUInt32BE(28) : headerBytes;
  if (size < Math.max(expectedSize, headerBytes))
    throw createDamagedFileError(path, `is truncated to ${size} bytes`);
}

/** Creates the error for a database file that is truncated or missing. */
export function createDamagedFileError(path: string, problem: string): StoreOpenError {
  const suggestion = "Restore a backup, or delete the database and its -wal file to start with no sessions.";
  return new StoreOpenError("unreadable", `${path} ${problem}. ${suggestion}`);
}
