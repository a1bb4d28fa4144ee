import { execFile } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { midturnPath } from "./host.js";
import { createDirectClient, readLog } from "./session-log.js";
import { waitUntil } from "./wait.js";

const runProgram = promisify(execFile);

const runMidturn = ({ directory, storeArgs }, command, path) =>
  runProgram(process.execPath, [midturnPath, command, path, ...storeArgs], { env: { HOME: directory } });

/** Runs `action` again whenever PostgreSQL aborts it to resolve a deadlock with a running host. */
async function retryOnDeadlock(action) {
  for (;;) {
    try {
      return await action();
    } catch (error) {
      if (!error.message.includes("deadlock detected")) throw error;
    }
  }
}

const backupMethods = {
  pg_dump: {
    backUp: ({ databaseUrl }, path) =>
      runProgram("pg_dump", ["--clean", "--if-exists", "--schema=midturn", `--file=${path}`, databaseUrl]),
    restore({ databaseUrl }, path) {
      const options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", `--file=${path}`];
      return retryOnDeadlock(() => runProgram("psql", [...options, databaseUrl]));
    },
  },
  export: {
    backUp: (run, path) => runMidturn(run, "export", path),
    async restore(run, path) {
      if (run.dataDirectory) rmSync(run.dataDirectory, { recursive: true });
      else await retryOnDeadlock(() => run.query("DROP SCHEMA midturn CASCADE"));
      await runMidturn(run, "import", path);
    },
  },
  "directory copy": {
    async backUp({ host, dataDirectory, startHost }, path) {
      await host.stop("SIGTERM");
      cpSync(dataDirectory, path, { recursive: true });
      await startHost(host);
    },
    restore({ dataDirectory }, path) {
      rmSync(dataDirectory, { recursive: true });
      cpSync(path, dataDirectory, { recursive: true });
    },
  },
};

/** Records each session's current log and its last cursor, which the checker verifies against the final log. */
function recordCheckpoints(hosts, sessions) {
  const client = createDirectClient(hosts);
  return Promise.all(
    sessions.map(async (session) => {
      const { events, cursor } = await readLog(client, session.id);
      session.checkpoints.push({ events, cursor });
      return events.length;
    }),
  );
}

/** Appends events until each log is longer than it was, so that old cursors point at different events. */
async function extendLogs(hosts, sessions, previousLengths) {
  const client = createDirectClient(hosts);
  const extendLog = async ({ id }, index) => {
    const session = client.session(id);
    const { sequence } = await session.get({ pageSize: 1 });
    for (let length = sequence; length <= previousLengths[index]; length++)
      await session.update({ length: `${length}` });
  };
  await Promise.all(sessions.map(extendLog));
}

/** Takes a backup under load, lets the conversations continue, and then restores the backup. */
async function restoreBackup(run, method, { areHostsUp, areClientsUp }) {
  const { hosts, clients, model, balancer, directory, startHost } = run;
  const backupPath = join(directory, "backup");
  const sessions = await clients.pinSessions();
  const backupLengths = await recordCheckpoints(hosts, sessions);
  const restore = { startTime: Date.now(), endTime: Infinity };
  for (const [index, session] of sessions.entries())
    session.restores.push({ window: restore, backupSequence: backupLengths[index] });

  await method.backUp(run, backupPath);
  const requestCount = model.countRequests();
  await waitUntil(() => model.countRequests() >= requestCount + 3 * sessions.length);

  balancer.setOffline(!areClientsUp);
  const previousLengths = await recordCheckpoints(hosts, sessions);
  const midTurn = hosts.some(({ name }) => model.hasActiveRequestOrTool(name));
  if (!areHostsUp) await Promise.all(hosts.map((host) => host.stop("SIGKILL")));
  await method.restore(run, backupPath);
  restore.endTime = Date.now();
  if (!areHostsUp) await Promise.all(hosts.map((host) => startHost(host)));
  if (!areClientsUp) await extendLogs(hosts, sessions, previousLengths);

  balancer.setOffline(false);
  clients.unpinSessions();
  rmSync(backupPath, { recursive: true });
  return { midTurn };
}

/** The restore faults, by names such as `restore pg_dump, hosts up, clients down`. */
export const restoreFaults = {};
for (const [methodName, method] of Object.entries(backupMethods)) {
  for (const hostState of ["up", "down"]) {
    for (const clientState of ["up", "down"]) {
      const options = { areHostsUp: hostState === "up", areClientsUp: clientState === "up" };
      restoreFaults[`restore ${methodName}, hosts ${hostState}, clients ${clientState}`] = (run) =>
        restoreBackup(run, method, options);
    }
  }
}
