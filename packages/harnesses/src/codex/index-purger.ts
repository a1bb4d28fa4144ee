import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { Worker } from "node:worker_threads";

/** Runs in a worker thread, because `node:sqlite` is synchronous. */
const vacuumScript = `
  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  for (const path of process.getBuiltinModule("node:worker_threads").workerData) {
    using database = new DatabaseSync(path, { timeout: 5000 });
    database.exec("VACUUM");
    const { busy } = database.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get();
    if (busy) throw new Error(path + " is locked, so its write-ahead log was not truncated.");
  }
`;

/**
 * Creates a function that erases deleted rows from Codex's SQLite databases in `directory`. Codex deletes a thread's
 * rows, but their text stays in free pages and in the write-ahead log. Queued calls are coalesced into one `VACUUM`.
 */
export function createIndexPurger(directory: string): () => Promise<void> {
  let latestVacuum: Promise<void> = Promise.resolve();
  let isVacuumQueued = false;

  async function vacuumDatabases(): Promise<void> {
    isVacuumQueued = false;
    const fileNames = (await readdir(directory)).filter((name) => name.endsWith(".sqlite"));
    const workerData = fileNames.map((name) => join(directory, name));
    await once(new Worker(vacuumScript, { eval: true, workerData, execArgv: [] }), "exit");
  }

  return () => {
    if (!isVacuumQueued) latestVacuum = latestVacuum.then(vacuumDatabases, vacuumDatabases);
    isVacuumQueued = true;
    return latestVacuum;
  };
}
