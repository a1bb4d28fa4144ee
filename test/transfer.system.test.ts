import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createClient } from "@midturn/sdk-client";
import { exportSqlite, openSqliteStore } from "@midturn/sdk-server";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";
import { copyFixture, expectFixtureIntact } from "./fixtures/format-1/expect-intact.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  midturnPath,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

vi.setConfig({ testTimeout: 300_000 });
const longTimeout = { timeoutMs: 120_000 };

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
}, 120_000);
afterAll(() => postgres?.stop());

async function transferSessions(sourceArgs, targetArgs) {
  const command = `"$0" "$1" export - "$2" "$3" | "$0" "$1" import - "$4" "$5"`;
  return (
    await promisify(execFile)("sh", [
      "-c",
      command,
      process.execPath,
      midturnPath,
      ...sourceArgs,
      ...targetArgs,
    ])
  ).stderr;
}

it("transfers all sessions from SQLite to PostgreSQL, to a second database and back, through pipes", async () => {
  const [firstDatabaseUrl, secondDatabaseUrl] = [
    await postgres.createDatabase(),
    await postgres.createDatabase(),
  ];
  const targetDirectory = createTemporaryDirectory();
  await transferSessions(
    ["--data", copyFixture(createTemporaryDirectory())],
    ["--database-url", firstDatabaseUrl],
  );
  await transferSessions(["--database-url", firstDatabaseUrl], ["--database-url", secondDatabaseUrl]);
  expect(
    await transferSessions(["--database-url", secondDatabaseUrl], ["--data", targetDirectory]),
  ).toContain("Imported 10 sessions.");
  await expectFixtureIntact(openSqliteStore(join(targetDirectory, "midturn.db")));
});

it("resumes an imported turn on a running host without a client request", async () => {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const [config, databaseArgs] = [
    createLoopConfig(provider),
    ["--database-url", await postgres.createDatabase()],
  ];
  const [sourceHost, targetHost] = await Promise.all([
    startMidturnHost({ config }),
    startMidturnHost({ config, args: databaseArgs }),
  ]);
  const session = await createClient({ url: sourceHost.url, token }).createSession();
  const { id } = session.send("Summarize the issues");
  await model.nextRequest(longTimeout);
  await sourceHost.kill();

  await transferSessions(["--data", sourceHost.dataDirectory], databaseArgs);
  (await model.nextRequest(longTimeout)).reply("Seven are open.");
  const importedSession = createClient({ url: targetHost.url, token }).session(session.id);
  expect(await importedSession.message(id).answer()).toBe("Seven are open.");
});

/** Creates an export larger than SQLite's page cache, so that an open import grows the write-ahead log. */
async function createLargeExport() {
  const provider = await startScriptedProvider();
  const host = await startMidturnHost({ config: createLoopConfig(provider) });
  const session = await createClient({ url: host.url, token }).createSession();
  await session.send([{ data: randomBytes(20_000_000), mediaType: "image/png" }]).answer();
  const chunks = [];
  await exportSqlite(join(host.dataDirectory, "midturn.db"), async (bytes) => void chunks.push(bytes));
  return Buffer.concat(chunks);
}

it.each(["SQLite", "PostgreSQL"])(
  "retries an import into %s that was interrupted by SIGKILL",
  async (kind) => {
    const [file, directory, url] = [
      await createLargeExport(),
      createTemporaryDirectory(),
      await postgres.createDatabase(),
    ];
    const args = ["import", "-", ...(kind === "SQLite" ? ["--data", directory] : ["--database-url", url])];
    const writeLockSql =
      "SELECT FROM pg_locks WHERE relation = to_regclass('midturn.files') AND mode = 'RowExclusiveLock'";
    const hasWritten = async () =>
      kind === "SQLite"
        ? statSync(join(directory, "midturn.db-wal")).size > 1_000_000
        : (await postgres.query(url, writeLockSql)).length > 0;

    const interrupted = runMidturn(args);
    interrupted.child.stdin.write(file.subarray(0, -1));
    await vi.waitFor(async () => expect(await hasWritten()).toBe(true), longTimeout.timeoutMs);
    await interrupted.kill();

    const retry = runMidturn(args);
    retry.child.stdin.end(file);
    expect(await retry.exited).toMatchObject({ code: 0, stderr: "Imported 1 session.\n" });
  },
);
