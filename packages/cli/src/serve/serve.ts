import { resolve } from "node:path";
import { quoteShellArguments } from "@midturn/conformance/text";
import {
  bearerToken,
  createHost,
  type Host,
  type HostLimits,
  listen,
  type NodeHandler,
} from "@midturn/sdk-server";
import { type LevelWithSilent, pino } from "pino";
import { createAgents } from "../config/agents.js";
import { prepareDataDirectory } from "../config/prepare-data-directory.js";
import { demoConfig, readConfig } from "../config/read-config.js";
import { createConsole } from "../console/console.js";
import type { HarnessContext } from "../harnesses/context.js";
import { ignoreOutputErrors } from "../ignore-output-errors.js";
import { openStore, type StoreOptions } from "../storage/store-options.js";
import { createStoredToken, getEnvironmentToken, readStoredToken } from "../storage/token.js";
import { UserError } from "../user-error.js";
import { version } from "../version.js";
import { installProcessHandlers } from "./process.js";

/** The options of `midturn serve`. */
export interface ServeOptions extends StoreOptions {
  readonly config?: string;
  readonly host: string;
  readonly port: number;
  readonly logLevel: LevelWithSilent;
}

/** Per-sender limits protect other senders. This host has a single sender, so they are raised. */
const singleSenderLimits: Partial<HostLimits> = {
  maxStreamsPerSender: 20_000,
  maxCallsPerSecond: 50_000,
  maxTurnsPerSender: 10_000,
};

/** Starts a host and prints its URL, console link and data directory. The host runs until a signal arrives. */
export async function runServe(options: ServeOptions): Promise<void> {
  ignoreOutputErrors();
  const config = options.config === undefined ? demoConfig : readConfig(options.config);
  const environmentToken = getEnvironmentToken();
  if (options.databaseUrl !== undefined && !environmentToken) {
    throw new UserError("With --database-url, set MIDTURN_TOKEN, so that every host accepts the same token.");
  }
  const file = options.config ?? "";
  const hasLocalStore = options.databaseUrl === undefined;
  const dataDirectory = prepareDataDirectory(config, { file, data: options.data, hasLocalStore });

  const logger = pino(
    {
      level: options.logLevel,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    process.stderr,
  );
  const mounts: [prefix: string, handler: NodeHandler][] = [];
  const listening = Promise.withResolvers<Awaited<HarnessContext["listening"]>>();
  const agents = await createAgents(config, {
    file,
    dataDirectory: dataDirectory.path,
    listening: listening.promise,
    mount: (prefix, handler) => void mounts.push([prefix, handler]),
  });

  let consoleLink = "";
  async function startHost(url: string): Promise<Host> {
    const store = await openStore(dataDirectory.path, options);
    const token =
      environmentToken ?? readStoredToken(dataDirectory.path) ?? createStoredToken(dataDirectory.path);
    const webConsole = createConsole({ token });
    consoleLink = webConsole.createSignInLink(url);
    listening.resolve({ url, token });
    return createHost({
      ...config,
      limits: { ...singleSenderLimits, ...config.limits },
      agents,
      store,
      authenticate: bearerToken(token),
      fallback(request, response) {
        const handler = mounts.find(([prefix]) => request.url?.startsWith(prefix))?.[1] ?? webConsole.handler;
        handler(request, response);
      },
      allowedHosts: [options.host, ...(config.allowedHosts ?? [])],
      version: `midturn ${version}`,
      logger,
    });
  }

  const server = await listen(startHost, options).catch((error) => {
    throw mapListenError(error, options);
  });
  installProcessHandlers(server, logger);
  const lines = [`midturn listening on ${server.url}`, `Open the console: ${consoleLink}`];
  if (dataDirectory.isUsed) lines.push(`Data directory: ${resolve(dataDirectory.path)}`);
  console.log(lines.join("\n"));
  if (options.config === undefined) {
    console.error("Serving the scripted demo agent. Pass --config FILE for a real one.");
  }
  if (!environmentToken) {
    const dataOption = options.data === undefined ? [] : ["--data", resolve(options.data)];
    console.error(
      `To print the bearer token, run: ${quoteShellArguments(["midturn", "token", ...dataOption])}`,
    );
  }
}

function mapListenError(error: NodeJS.ErrnoException, { host, port }: ServeOptions): Error {
  if (error.code === "EADDRINUSE") {
    return new UserError(`Port ${port} on ${host} is already in use. Pass another --port.`);
  }
  const isListenError = error.syscall === "listen" || error.syscall === "getaddrinfo";
  return isListenError ? new UserError(`Cannot listen on ${host}, port ${port}: ${error.message}`) : error;
}
