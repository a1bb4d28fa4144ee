import { randomInt } from "node:crypto";
import { once } from "node:events";
import { cpSync, lstatSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchProcessGroup, type ProcessGroup, registerExitCleanup } from "../../process-group.js";
import type { ScriptedProvider } from "../../provider/index.js";
import { readLines } from "../../read-lines.js";
import { type Connection, createConnection } from "../kit/connection.js";
import type { DataAction } from "../kit/host.js";
import type { CertifyHostOptions } from "../options.js";
import { defaultStartTimeoutMs } from "./delays.js";
import { trafficFileName } from "./traffic.js";

/** Controls the host under test: either a process that the suite spawns, or a remote URL. */
export interface HostController {
  /** Returns the current connection. Waits while the host is restarting. */
  getConnection(): Promise<Connection>;
  /** Kills and restarts the host. Applies `dataAction` to its data directory in between. */
  restart(dataAction?: DataAction): Promise<void>;
  /** Returns `message` followed by the tail of the host's standard error, if available. */
  appendStderr(message: string): string;
  /** Returns the path at which the host may record its agent's traffic. Undefined for a remote host. */
  getTrafficPath(): string | undefined;
  close(): Promise<void>;
}

/** Connects to a host that is already running at `url`. */
export function connectToRemoteHost(
  url: string,
  { protocol = "connect-json" }: CertifyHostOptions,
): HostController {
  const connection = createConnection(url, protocol);
  return {
    getConnection: async () => connection,
    restart: () => Promise.reject(new Error('Cannot restart a host specified by "url". Use "command".')),
    appendStderr: (message) => message,
    getTrafficPath: () => undefined,
    close: async () => connection.close(),
  };
}

/**
 * Spawns `command`. If the host fails to start, `getConnection()` rejects. If it exits unexpectedly
 * afterwards, `onUnexpectedExit` is called with a description.
 */
export function spawnHost(
  command: NonNullable<CertifyHostOptions["command"]>,
  { protocol = "connect-json", startTimeoutMs = defaultStartTimeoutMs, token = "" }: CertifyHostOptions,
  provider: ScriptedProvider | undefined,
  onUnexpectedExit: (message: string) => void,
): HostController {
  const tempDirectory = mkdtempSync(join(tmpdir(), "midturn-certify-"));
  const removeTempDirectory = () => rmSync(tempDirectory, { recursive: true, force: true, maxRetries: 3 });
  const cancelRemoval = registerExitCleanup(removeTempDirectory);
  const portPromise = findFreePort();
  let dataDirectory = join(tempDirectory, "data");
  let runningGroup: ProcessGroup | undefined;
  let currentConnection = startProcess();

  async function startProcess(): Promise<Connection> {
    mkdirSync(dataDirectory, { recursive: true });
    const environment = {
      MIDTURN_MODEL_URL: provider?.modelUrl ?? "",
      MIDTURN_MCP_URL: provider?.mcpUrl ?? "",
      MIDTURN_TOOL_URL: provider?.toolUrl ?? "",
      MIDTURN_PORT: `${await portPromise}`,
      MIDTURN_TOKEN: token,
      MIDTURN_DATA: dataDirectory,
    };
    const launch = typeof command === "function" ? command(environment) : { command };
    const group = launchProcessGroup(launch.command, {
      env: { ...(launch.env ?? process.env), ...environment },
    });
    runningGroup = group;
    const url = await waitForReadyUrl(group, startTimeoutMs);
    void group.ended.then(
      (exitDescription) =>
        runningGroup === group && onUnexpectedExit(appendGroupStderr(`The host ${exitDescription}.`, group)),
    );
    return createConnection(url, protocol);
  }

  async function terminateProcess(method: "kill" | "stop", connection: Promise<Connection>): Promise<void> {
    const group = runningGroup;
    runningGroup = undefined;
    const exitPromise = group?.[method]();
    (await connection.catch(() => undefined))?.close();
    await exitPromise;
  }

  function applyDataAction(dataAction: DataAction | undefined): void {
    const backupDirectory = join(tempDirectory, "backup");
    if (dataAction === "wipe") dataDirectory = mkdtempSync(join(tempDirectory, "data-"));
    if (dataAction === "backup") {
      // Sockets and FIFOs cannot be copied, and hold no data.
      const isCopyable = (path: string) => !lstatSync(path).isSocket() && !lstatSync(path).isFIFO();
      cpSync(dataDirectory, backupDirectory, { recursive: true, verbatimSymlinks: true, filter: isCopyable });
    }
    if (dataAction === "restore") {
      renameSync(dataDirectory, join(tempDirectory, "replaced"));
      renameSync(backupDirectory, dataDirectory);
    }
  }

  return {
    getConnection: () => currentConnection,
    async restart(dataAction) {
      currentConnection = terminateProcess("kill", currentConnection)
        .then(() => applyDataAction(dataAction))
        .then(startProcess);
      await currentConnection;
    },
    appendStderr: (message) => (runningGroup ? appendGroupStderr(message, runningGroup) : message),
    getTrafficPath: () => join(dataDirectory, trafficFileName),
    async close() {
      await currentConnection.catch(() => {});
      await terminateProcess("stop", currentConnection);
      cancelRemoval();
      removeTempDirectory();
    },
  };
}

function waitForReadyUrl(group: ProcessGroup, timeoutMs: number): Promise<string> {
  let timer: NodeJS.Timeout;
  return new Promise<string>((resolve, reject) => {
    const fail = (reason: string) => reject(new Error(appendGroupStderr(`The host ${reason}.`, group)));
    timer = setTimeout(() => fail(`printed no "midturn listening on URL" in ${timeoutMs} ms`), timeoutMs);
    void group.ended.then((exitDescription) =>
      fail(group.child.pid ? `${exitDescription} before it was ready` : exitDescription),
    );
    readLines(group.child.stdout, (line) => {
      const url = /midturn listening on (https?:\/\/\S+)/.exec(line)?.[1];
      if (url) resolve(url);
    });
  }).finally(() => clearTimeout(timer));
}

function appendGroupStderr(message: string, group: ProcessGroup): string {
  const stderr = group.getStderr().trim().slice(-1500);
  return stderr ? `${message} Its standard error ends:\n${stderr}` : message;
}

// Stay below the ephemeral port range, so that no outgoing connection can take the port during a restart.
async function findFreePort(): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if (attempt === 20) throw error;
    }
  }
}
