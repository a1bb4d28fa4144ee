import { type BigIntStats, copyFileSync, realpathSync, statSync, truncateSync } from "node:fs";
import { basename, resolve } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { StoreError } from "./errors.js";
import type { SqliteDatabase } from "./sqlite-database.js";

/** WAL length that triggers a checkpoint. Commits rewrite the same few pages, so a long WAL adds little cost. */
const checkpointFrameCount = 2000;

/**
 * Detects that the files of an open database were deleted, moved, replaced or overwritten. SQLite does not:
 * it keeps committing through its file descriptors. In WAL mode only a checkpoint writes the main file, so
 * this class runs the checkpoints, and any other change to that file's mtime is another process's write.
 */
export class SqliteFiles {
  readonly #path: string;
  readonly #walPath: string;
  readonly #walStats: BigIntStats | undefined;
  #stats: BigIntStats | undefined;
  #contentFingerprint = "";
  #walPosition = "";
  #failure: StoreError | undefined;

  constructor(
    private readonly database: SqliteDatabase,
    path: string,
  ) {
    this.#path = resolve(path);
    this.#walPath = `${realpathSync(path)}-wal`;
    database.exec("PRAGMA wal_autocheckpoint = 0");
    this.#recordMainFile();
    this.#walStats = getStats(this.#walPath);
  }

  /**
   * Checks the files, with one `stat` each.
   *
   * @throws {StoreError} If they are no longer the files that were opened. The database is then closed.
   */
  verify(): void {
    this.#acceptExternalCheckpoint();
    this.#compareFiles();
  }

  /** Runs `commit`, then checks the files as `verify` does, then checkpoints if the WAL is long. */
  runCommit(commit: () => void): void {
    this.#acceptExternalCheckpoint();
    try {
      commit();
    } finally {
      this.#compareFiles();
    }
    if (this.#recordWalPosition() >= checkpointFrameCount) this.checkpoint("PASSIVE");
  }

  /** Copies the WAL into the main file. `TRUNCATE` also empties the WAL. Call it only on verified files. */
  checkpoint(mode: "PASSIVE" | "TRUNCATE"): void {
    try {
      this.database.exec(`PRAGMA wal_checkpoint(${mode})`);
    } catch (error) {
      // As with SQLite's automatic checkpoints, the commits stay durable in the WAL until a later attempt.
      if (mode === "TRUNCATE") throw error;
    } finally {
      this.#recordMainFile();
    }
  }

  /** Accepts an mtime change if the WAL position also moved, which indicates another connection's checkpoint. */
  #acceptExternalCheckpoint(): void {
    if (this.#failure) throw this.#failure;
    const previousPosition = this.#walPosition;
    this.#recordWalPosition();
    if (this.#walPosition !== previousPosition) this.#recordMainFile();
  }

  #compareFiles(): void {
    const stats = getStats(this.#path);
    if (!isSameFile(stats, this.#stats))
      this.#closeAndThrow(this.#path, stats ? "replaced" : "deleted or moved");
    if (stats?.mtimeNs !== this.#stats?.mtimeNs || stats?.size !== this.#stats?.size) {
      if (computeMainFileFingerprint(this.#path) !== this.#contentFingerprint) this.#discardWal();
      this.#closeAndThrow(this.#path, "modified by another process");
    }
    const walStats = getStats(this.#walPath);
    if (!isSameFile(walStats, this.#walStats))
      this.#closeAndThrow(this.#walPath, walStats ? "replaced" : "deleted or moved");
  }

  /** Backs up and truncates the WAL. Its frames belong to the overwritten database, and would corrupt the new one. */
  #discardWal(): void {
    if (!isSameFile(getStats(this.#walPath), this.#walStats)) return;
    copyFileSync(this.#walPath, `${this.#walPath}.orphaned`);
    truncateSync(this.#walPath);
  }

  #closeAndThrow(path: string, change: string): never {
    const message = `The store's file ${basename(path)} was ${change} while the host was running. Restart the host.`;
    this.#failure = new StoreError("unavailable", message, new Error(`${path} was ${change}.`));
    try {
      // Saves the commits of an unlinked WAL, and leaves no frames to be applied to a replacement file.
      this.database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // A discarded WAL cannot be checkpointed.
    }
    this.database.close();
    throw this.#failure;
  }

  /** Returns the number of frames in the WAL. */
  #recordWalPosition(): number {
    const [[, frameCount, checkpointedCount] = [0, 0, 0]] = this.database.queryRows<[number, number, number]>(
      "PRAGMA wal_checkpoint(NOOP)",
    );
    this.#walPosition = `${frameCount} ${checkpointedCount}`;
    return frameCount;
  }

  #recordMainFile(): void {
    this.#recordWalPosition();
    const stats = getStats(this.#path);
    if (this.#stats && !isSameFile(stats, this.#stats)) return;
    this.#stats = stats;
    this.#contentFingerprint = computeMainFileFingerprint(this.#path);
  }
}

function getStats(path: string): BigIntStats | undefined {
  return statSync(path, { bigint: true, throwIfNoEntry: false });
}

function isSameFile(actual: BigIntStats | undefined, expected: BigIntStats | undefined): boolean {
  return actual !== undefined && actual.ino === expected?.ino && actual.dev === expected.dev;
}

/** Fingerprints the main file without its WAL, to distinguish new content from a changed mtime alone. */
function computeMainFileFingerprint(path: string): string {
  try {
    using database = new DatabaseSync(`${pathToFileURL(path)}?immutable=1`, { readOnly: true });
    const sql = `SELECT (SELECT max(position) FROM sessions) AS session, page_count, freelist_count,
      (SELECT concat_ws(' ', rowid, log, last_sequence) FROM events ORDER BY rowid DESC LIMIT 1) AS event
      FROM pragma_page_count, pragma_freelist_count`;
    return JSON.stringify(database.prepare(sql).get());
  } catch (error) {
    return String(error);
  }
}
