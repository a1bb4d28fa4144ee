import { existsSync, writeFileSync } from "node:fs";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { StoreError } from "./errors.js";
import type { SqlQueries, SqlValue } from "./sql-rows.js";

/** `SQLITE_CORRUPT` and `SQLITE_NOTADB`. They are the low byte of an extended result code. */
const corruptionCodes = [11, 26];

/** The subset of SQLite that the store uses. Statements throw a `StoreError` at a corrupt page. */
export interface SqliteDatabase {
  exec(sql: string): void;
  run(sql: string, values: readonly SqlValue[]): void;
  /** Returns each row as an array of its columns. Blobs are `Uint8Array`s. */
  queryRows<Row extends SqlValue[]>(sql: string, values?: readonly SqlValue[]): Row[];
  /** Returns the first column of the first row. */
  queryValue<Value extends SqlValue>(sql: string, values?: readonly SqlValue[]): Value | undefined;
  /** Runs `operation` in a transaction, which is rolled back if it throws. */
  transaction(operation: () => void): void;
  /** Rolls back any open transaction, and closes the connection. */
  close(): void;
}

/** Opens a database file, or creates one with mode 0600. Prepared statements are cached. */
export function openDatabase(path: string): SqliteDatabase {
  if (!existsSync(path)) writeFileSync(path, "", { mode: 0o600, flag: "a" });
  const database = new DatabaseSync(path, { returnArrays: true });
  const statements = new Map<string, StatementSync>();
  // Node binds `$1` only by name, and `?1` by position.
  const prepareStatement = (sql: string) => database.prepare(sql.replaceAll("$", "?"));

  function useStatement<Result>(sql: string, execute: (statement: StatementSync) => Result): Result {
    try {
      return execute(statements.getOrInsertComputed(sql, prepareStatement));
    } catch (error) {
      const { errcode = 0 } = error as { errcode?: number };
      throw corruptionCodes.includes(errcode & 0xff) ? createCorruptPageError(error) : error;
    }
  }

  return {
    exec: (sql) => database.exec(sql),
    run: (sql, values) => void useStatement(sql, (statement) => statement.run(...values)),
    queryRows: <Row>(sql: string, values: readonly SqlValue[] = []) =>
      useStatement(sql, (statement) => statement.all(...values)) as Row[],
    queryValue: <Value>(sql: string, values: readonly SqlValue[] = []) =>
      useStatement(sql, (statement) => statement.get(...values))?.[0] as Value | undefined,
    transaction(operation) {
      database.exec("BEGIN IMMEDIATE");
      try {
        operation();
        database.exec("COMMIT");
      } catch (error) {
        // SQLite has already rolled back after some errors, such as a full disk.
        if (database.isTransaction) database.exec("ROLLBACK");
        throw error;
      }
    },
    close() {
      if (database.isOpen) database.close();
    },
  };
}

/** Creates the error for a database file that SQLite reports as malformed. */
export function createCorruptPageError(cause: unknown): StoreError {
  return new StoreError("data_corrupt", "The SQLite database has corrupt pages.", cause);
}

/** Adapts a database to the query interface of the SQL stores. `onError` can throw a more specific error. */
export function createQueries(database: SqliteDatabase, onError?: (error: unknown) => never): SqlQueries {
  return {
    bytesType: "BLOB",
    queryRows: <Row extends SqlValue[]>(sql: string, values: readonly SqlValue[]) =>
      Promise.try(() => database.queryRows<Row>(sql, values)).catch(onError),
    queryValue: <Value extends SqlValue>(sql: string, values: readonly SqlValue[]) =>
      Promise.try(() => database.queryValue<Value>(sql, values)).catch(onError),
  };
}
