import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import pg from "pg";
import { findFreePort } from "../../../../test/testing/free-port.js";

/** Returns the directory of PostgreSQL's server programs: on the PATH, or in Debian's location. */
function findProgramDirectory() {
  const debianDirectory = "/usr/lib/postgresql";
  const versions = existsSync(debianDirectory)
    ? readdirSync(debianDirectory).map((version) => join(debianDirectory, version, "bin"))
    : [];
  const directory = [...process.env.PATH.split(delimiter), ...versions.reverse()].find((path) =>
    existsSync(join(path, "initdb")),
  );
  if (!directory)
    throw new Error("These tests need PostgreSQL's server programs. On Debian: apt-get install postgresql");
  return directory;
}

/** The `uid` and `gid` options for a server process. PostgreSQL and PgBouncer refuse to run as root. */
export function getServerUser() {
  const getId = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return process.getuid() === 0 ? { uid: getId("-u"), gid: getId("-g") } : undefined;
}

/** Resolves when a child process writes `text` to standard error. Rejects if it exits first. */
export function waitForLogLine(child, text) {
  let log = "";
  return new Promise((resolve, reject) => {
    child.once("error", reject);
    child.once("exit", () => reject(new Error(`${child.spawnfile} exited during startup: ${log}`)));
    child.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-4000);
      if (log.includes(text)) resolve();
    });
  });
}

/** Starts a PostgreSQL server on loopback, in a new subdirectory of `parent` that `stop` removes. */
export async function startPostgres({ parent = tmpdir(), env = {} } = {}) {
  const programDirectory = findProgramDirectory();
  const directory = mkdtempSync(join(parent, "midturn-postgres-"));
  const user = getServerUser();
  if (user) chownSync(directory, user.uid, user.gid);
  const options = { ...user, cwd: directory, env: {} };
  execFileSync(
    join(programDirectory, "initdb"),
    ["-D", ".", "-U", "midturn", "-A", "trust", "-E", "UTF8", "--no-sync", "--wal-segsize=1"],
    options,
  );

  const port = await findFreePort();
  const toUrl = (database) => `postgres://midturn@127.0.0.1:${port}/${database}`;
  let server;
  let databaseCount = 0;

  async function start() {
    const settings = ["-D", ".", "-h", "127.0.0.1", "-p", `${port}`, "-k", "", "-N", "200"];
    server = spawn(join(programDirectory, "postgres"), settings, {
      ...options,
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    await waitForLogLine(server, "ready to accept connections");
  }

  /** Shuts the server down in immediate mode, which requires crash recovery at the next start. */
  async function crash() {
    if (server.kill("SIGQUIT")) await once(server, "exit");
  }

  async function query(url, sql, values) {
    const client = new pg.Client(url).on("error", () => {});
    await client.connect();
    return (await client.query(sql, values).finally(() => client.end())).rows;
  }

  await start();
  return {
    start,
    crash,
    query,
    /** Returns the postmaster's process id while it is running. */
    getPid: () => (server.exitCode === null && server.signalCode === null ? server.pid : undefined),
    /** Creates an empty database, and returns its URL. */
    async createDatabase() {
      const name = `test_${++databaseCount}`;
      await query(toUrl("postgres"), `CREATE DATABASE ${name}`);
      return toUrl(name);
    },
    async stop() {
      await crash();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
