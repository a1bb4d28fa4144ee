import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findFreePort } from "../../../../test/testing/free-port.js";
import { getServerUser, waitForLogLine } from "./postgres.js";

/**
 * Starts PgBouncer on loopback in front of `databaseUrl`. `settings` are lines of its `[pgbouncer]`
 * section; every other setting keeps its default.
 */
export async function startPgBouncer(databaseUrl, settings) {
  const directory = mkdtempSync(join(tmpdir(), "midturn-pgbouncer-"));
  chmodSync(directory, 0o755);
  const url = new URL(databaseUrl);
  const port = await findFreePort();
  const config = [
    "[databases]",
    `* = host=${url.hostname} port=${url.port} user=${url.username}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = any",
    ...settings,
  ];
  writeFileSync(join(directory, "pgbouncer.ini"), config.join("\n"));
  const server = spawn("pgbouncer", ["pgbouncer.ini"], {
    ...getServerUser(),
    cwd: directory,
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
    stdio: ["ignore", "ignore", "pipe"],
  });
  await waitForLogLine(server, "process up");
  return {
    url: Object.assign(url, { port }).href,
    async stop() {
      if (server.kill("SIGKILL")) await once(server, "exit");
      rmSync(directory, { recursive: true });
    },
  };
}
