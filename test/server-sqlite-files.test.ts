import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Code } from "@connectrpc/connect";
import { exportSqlite, openSqliteStore } from "@midturn/sdk-server";
import { describe, expect, it } from "vitest";
import { createTemporaryDirectory } from "../packages/sdk-server/src/testing/temporary-directory.js";
import { createFilePart, getRefusal, startHost } from "../packages/sdk-server/src/testing/test-host.js";

const startSqliteHost = (path) => startHost({ store: openSqliteStore(path) });
const getReadyStatus = async ({ url }) => (await fetch(`${url}/readyz`)).status;
const getMessageIds = async (host) => (await host.getSnapshot()).queue.map(({ id }) => id);

function createDatabasePath() {
  const path = join(createTemporaryDirectory(), "data", "midturn.db");
  mkdirSync(dirname(path));
  return path;
}

/** Starts a host whose database has message "a" from before a backup, "b" from after it, and "c" in the WAL. */
async function startWithBackup() {
  const path = createDatabasePath();
  const root = dirname(dirname(path));
  const backupPath = join(root, "backup.db");
  for (const id of ["a", "b"]) {
    const host = await startSqliteHost(path);
    await host.send(id);
    await host.close();
    if (id === "a") copyFileSync(path, backupPath);
  }
  const host = await startSqliteHost(path);
  await host.send("c");
  return { host, path, root, backupPath };
}

describe("a database that is removed or replaced while the host runs", () => {
  function runGitClean({ root }) {
    const options = { cwd: root, env: { PATH: process.env.PATH, HOME: root } };
    execFileSync("git", ["init", "--quiet"], options);
    execFileSync("git", ["clean", "-fd"], options);
  }

  describe.each([
    ["git clean", runGitClean, "midturn.db was deleted or moved", []],
    [
      "a deleted WAL",
      ({ path }) => rmSync(`${path}-wal`),
      "midturn.db-wal was deleted or moved",
      ["a", "b", "c"],
    ],
    ["a deleted database file", ({ path }) => rmSync(path), "midturn.db was deleted or moved", []],
    [
      "a renamed directory",
      ({ path, root }) => renameSync(dirname(path), join(root, "moved")),
      "midturn.db was deleted or moved",
      [],
    ],
    [
      "a backup moved over it",
      (paths) => renameSync(paths.backupPath, paths.path),
      "midturn.db was replaced",
      ["a"],
    ],
    [
      "a backup copied over it",
      (paths) => copyFileSync(paths.backupPath, paths.path),
      "midturn.db was modified",
      ["a"],
    ],
    ["a changed mtime", ({ path }) => utimesSync(path, 0, 0), "midturn.db was modified", ["a", "b", "c"]],
  ])("%s", (_, injectFault, cause, expectedIds) => {
    it("refuses calls with the cause, and leaves a consistent database for the next start", async () => {
      const { host, ...paths } = await startWithBackup();
      injectFault(paths);
      for (const id of ["d", "c", "e"]) {
        const { code, errorMessage } = await getRefusal(host.send(id));
        expect([code, errorMessage]).toEqual([Code.Unavailable, expect.stringContaining(cause)]);
        expect(errorMessage).not.toContain(paths.root);
      }
      expect(await getReadyStatus(host)).toBe(503);
      expect(JSON.stringify(host.logs)).toContain(paths.path);
      await host.close();

      mkdirSync(dirname(paths.path), { recursive: true });
      const restarted = await startSqliteHost(paths.path);
      // The outcome of the first refused send is unknown.
      expect((await getMessageIds(restarted)).filter((id) => id !== "d")).toEqual(expectedIds);
      await restarted.send("f");
      expect(await getReadyStatus(restarted)).toBe(200);
    });

    it("fails /readyz on an idle host, and logs the cause once", async () => {
      const { host, ...paths } = await startWithBackup();
      injectFault(paths);
      expect([await getReadyStatus(host), await getReadyStatus(host)]).toEqual([503, 503]);
      expect(host.logs).toMatchObject([{ error: expect.stringContaining(cause) }]);
    });
  });

  it("leaves every acknowledged message in a database file that was moved without its WAL", async () => {
    const { host, path, root } = await startWithBackup();
    renameSync(path, join(root, "moved.db"));
    expect(await getReadyStatus(host)).toBe(503);
    expect(await getMessageIds(await startSqliteHost(join(root, "moved.db")))).toEqual(["a", "b", "c"]);
  });

  it("does not acknowledge the retry of a message that is only in the deleted file", async () => {
    const { host, path } = await startWithBackup();
    rmSync(dirname(path), { recursive: true });
    expect(await getRefusal(host.send("c"))).toMatchObject({ reason: "unavailable" });
  });
});

it("keeps serving through a symlink, its own checkpoints, an export and another process's checkpoint", async () => {
  const path = createDatabasePath();
  await openSqliteStore(path).close();
  symlinkSync(path, `${path}.link`);
  const host = await startSqliteHost(`${path}.link`);
  for (const fillByte of [1, 2, 3, 4]) {
    await host.send(`m${fillByte}`, {
      content: [createFilePart({ mediaType: "image/png", data: Buffer.alloc(9e6, fillByte) })],
    });
  }
  expect(statSync(path).size).toBeGreaterThan(30e6);
  expect(statSync(`${path}-wal`).size).toBeLessThan(30e6);
  expect(await exportSqlite(path, async () => {})).toBe(1);
  await host.send("after export");
  const script = `new (require("node:sqlite").DatabaseSync)(process.argv[1]).exec("PRAGMA wal_checkpoint(TRUNCATE)")`;
  execFileSync(process.execPath, ["-e", script, path]);
  await host.send("after checkpoint");
  expect([await getReadyStatus(host), host.logs]).toEqual([200, []]);
});

describe("a corrupt database file", () => {
  it.each([
    ["zero bytes", () => 0],
    ["one byte", () => 1],
    ["whole pages", (size) => size - 8192],
    ["a partial last page", (size) => size - 100],
  ])("is rejected and not modified when truncated to %s", async (_, getSize) => {
    const { host, path } = await startWithBackup();
    await host.close();
    const size = getSize(statSync(path).size);
    truncateSync(path, size);
    expect(() => openSqliteStore(path)).toThrow(
      expect.objectContaining({
        code: "unreadable",
        message: expect.stringContaining(`truncated to ${size} bytes`),
      }),
    );
    expect(statSync(path).size).toBe(size);
  });

  it.each([
    ["truncated", (path) => writeFileSync(path, "")],
    ["missing", () => {}],
  ])("is rejected when it is %s and a WAL exists, and the WAL is preserved", async (cause, prepare) => {
    const path = createDatabasePath();
    prepare(path);
    writeFileSync(`${path}-wal`, "frames");
    expect(() => openSqliteStore(path)).toThrow(cause);
    await expect(exportSqlite(path, async () => {})).rejects.toThrow(/truncated|no database/);
    expect(readFileSync(`${path}-wal`, "utf8")).toBe("frames");
  });

  it("does not result from a crash during database creation", async () => {
    const path = createDatabasePath();
    const script = `
      import { DatabaseSync } from "node:sqlite";
      import { openSqliteStore } from "@midturn/sdk-server";
      const { exec } = DatabaseSync.prototype;
      DatabaseSync.prototype.exec = function (sql) {
        if (sql.includes("CREATE TABLE")) process.kill(process.pid, "SIGKILL");
        exec.call(this, sql);
      };
      openSqliteStore(process.argv[1]);`;
    expect(() => execFileSync(process.execPath, ["--input-type=module", "-e", script, path])).toThrow(
      expect.objectContaining({ signal: "SIGKILL" }),
    );
    expect(existsSync(path)).toBe(false);
    await (await startSqliteHost(path)).send("m");
  });

  it("with a corrupt page fails /readyz and the calls that read the page, and serves the others", async () => {
    const path = createDatabasePath();
    const firstHost = await startSqliteHost(path);
    const { content } = await firstHost.send("m", {
      content: [createFilePart({ mediaType: "image/png", data: Buffer.from("x") })],
    });
    await firstHost.close();
    const database = new DatabaseSync(path);
    const { rootpage } = database.prepare("SELECT rootpage FROM sqlite_master WHERE name = 'files'").get();
    database.close();
    writeFileSync(path, readFileSync(path).fill(0xff, (rootpage - 1) * 8192, rootpage * 8192));

    const host = await startSqliteHost(path);
    expect(host.logs).toMatchObject([{ error: expect.stringContaining("corrupt pages") }]);
    expect(await getReadyStatus(host)).toBe(503);
    expect(
      await getRefusal(host.rpc.getFile({ sessionId: "s", fileId: content[0].part.value.id })),
    ).toMatchObject({
      code: Code.DataLoss,
      reason: "data_corrupt",
      errorMessage: expect.stringContaining("corrupt pages"),
    });
    await host.send("healthy");
  });
});

it("commits the other sessions of a group commit when one writes to a corrupt page", async () => {
  const path = createDatabasePath();
  await openSqliteStore(path).close();
  const database = new DatabaseSync(path);
  const { rootpage } = database.prepare("SELECT rootpage FROM sqlite_master WHERE name = 'files'").get();
  database.close();
  writeFileSync(path, readFileSync(path).fill(0xff, (rootpage - 1) * 8192, rootpage * 8192));

  const store = openSqliteStore(path);
  const emptyChanges = { logId: "log", events: [], messages: [], entries: [], turns: [], requests: [] };
  const results = await Promise.allSettled(
    [new Map([["id", Buffer.from("x")]]), new Map()].map((files, index) =>
      store.transact({ tenant: "", sessionId: `s${index}` }, async () => ({ ...emptyChanges, files })),
    ),
  );
  expect(results).toMatchObject([{ reason: { reason: "data_corrupt" } }, { status: "fulfilled" }]);
  await store.close();
});
