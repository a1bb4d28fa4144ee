import { setImmediate } from "node:timers/promises";
import { createKeyedMutex } from "../keyed-mutex.js";
import { isCorruptionError, StoreError } from "./errors.js";
import { createSqlReader } from "./sql-reader.js";
import { createCorruptPageError, createQueries, type SqliteDatabase } from "./sqlite-database.js";
import { SqliteFiles } from "./sqlite-files.js";
import { openLockedDatabase } from "./sqlite-open.js";
import { generateWrites, type WriteStatement } from "./sqlite-writes.js";
import { type Store, serializeKey } from "./store.js";

/** Larger databases skip the integrity check, which would delay startup. Queries still detect their corrupt pages. */
const maxIntegrityCheckBytes = 64 * 1024 * 1024;

interface PendingCommit extends PromiseWithResolvers<void> {
  readonly writes: readonly WriteStatement[];
}

/**
 * Opens or creates the SQLite database at `path`. Every commit is synced to disk before it is
 * acknowledged. If the files are deleted or replaced while the store is open, it refuses every later call.
 *
 * @throws {StoreOpenError} If another host has the database open, or it is truncated or in an unknown format.
 * @example
 * const host = await createHost({ agents, store: openSqliteStore("/var/lib/app/midturn.db"), authenticate });
 */
export function openSqliteStore(path: string): Store {
  const { database, lock } = openLockedDatabase(path);
  const files = new SqliteFiles(database, path);
  const withLock = createKeyedMutex();
  let corruptionError = checkIntegrity(database);
  const pendingCommits: PendingCommit[] = [];
  let groupCommitted: Promise<void> | undefined;
  let isClosed = false;

  function verifyFiles(): void {
    if (isClosed) throw new StoreError("unavailable", "The store is closed.");
    files.verify();
  }

  /** Rethrows a failed query's error, or the root cause if `verifyFiles` fails. */
  function throwRootCause(error: unknown): never {
    verifyFiles();
    if (isCorruptionError(error)) corruptionError ??= error;
    throw error;
  }

  const reader = createSqlReader("main", createQueries(database, throwRootCause));

  // Group commit: one fsync serves all transactions of this event loop iteration.
  function enqueueCommit(writes: Iterable<WriteStatement>): Promise<void> {
    const pendingCommit = { writes: [...writes], ...Promise.withResolvers<void>() };
    if (pendingCommits.push(pendingCommit) === 1)
      groupCommitted = setImmediate().then(() => commitGroup(pendingCommits.splice(0)));
    return pendingCommit.promise.catch(throwRootCause);
  }

  function commitGroup(commits: PendingCommit[]): void {
    try {
      files.runCommit(() =>
        database.transaction(() => {
          for (const { writes } of commits) for (const [sql, values] of writes) database.run(sql, values);
        }),
      );
      for (const { resolve } of commits) resolve();
    } catch (error) {
      // One session's corrupt page must not fail the others.
      if (isCorruptionError(error) && commits.length > 1) for (const commit of commits) commitGroup([commit]);
      else for (const { reject } of commits) reject(error);
    }
  }

  return {
    ...reader,
    durable: true,
    transact: (key, decide) =>
      withLock(serializeKey(key), async () => {
        const changes = await decide(reader, 0);
        if (changes) await enqueueCommit(generateWrites(key, changes));
        // A retry is acknowledged without a write, but its acknowledgement also depends on the files.
        else verifyFiles();
        // Erased content would otherwise remain in the WAL.
        if (changes?.head?.deleted) files.checkpoint("TRUNCATE");
        return 0;
      }),
    setAgentSetting: (agentId, behavior) =>
      enqueueCommit([
        behavior === undefined
          ? ["DELETE FROM agent_settings WHERE agent = ?", [agentId]]
          : ["INSERT OR REPLACE INTO agent_settings VALUES (?, ?)", [agentId, behavior]],
      ]),
    checkHealth() {
      verifyFiles();
      if (corruptionError) throw corruptionError;
    },
    async close() {
      await groupCommitted;
      try {
        verifyFiles();
        // Leaves all data in the main file, so that a copy of that file is a complete backup.
        files.checkpoint("TRUNCATE");
      } catch (error) {
        // A store that is closed, or whose files were deleted or replaced, cannot be checkpointed.
        if (!(error instanceof StoreError)) throw error;
      } finally {
        isClosed = true;
        database.close();
        lock.close();
      }
    },
  };
}

/** Returns the error for the first corrupt page, if the database is small enough to check. */
function checkIntegrity(database: SqliteDatabase): StoreError | undefined {
  try {
    const size = database.queryValue<number>(
      "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    );
    const result =
      Number(size) > maxIntegrityCheckBytes ? "ok" : database.queryValue<string>("PRAGMA quick_check(1)");
    return result === "ok" ? undefined : createCorruptPageError(new Error(result));
  } catch (error) {
    return createCorruptPageError(error);
  }
}
