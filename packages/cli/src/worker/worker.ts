import { resolve } from "node:path";
import { runWorker } from "@midturn/harnesses/worker";
import type { AgentOptions } from "@midturn/sdk-server";
import { createAgents } from "../config/agents.js";
import { prepareDataDirectory } from "../config/prepare-data-directory.js";
import { readConfig } from "../config/read-config.js";
import { httpUrl } from "../harnesses/fields/common.js";
import { ignoreOutputErrors } from "../ignore-output-errors.js";
import { UserError } from "../user-error.js";

/** The options of `midturn worker`. */
export interface WorkerCommandOptions {
  readonly config: string;
  readonly url: string;
  readonly agent?: string;
  readonly data?: string;
}

/** Equals the default of the host option `drainDeadlineMs`. */
const drainTimeoutMs = 10_000;

/** Claims and runs turns until a signal arrives, or the host rejects this worker. */
export async function runWorkerCommand({
  config: file,
  url,
  agent: requestedId,
  data,
}: WorkerCommandOptions): Promise<void> {
  ignoreOutputErrors();
  const token = process.env.MIDTURN_WORKER_TOKEN?.trim();
  if (!token) throw new UserError("Set MIDTURN_WORKER_TOKEN to the agent's worker token.");
  if (!httpUrl.safeParse(url).success) throw new UserError("--url: expected an http:// or https:// URL");
  const agentEntry = Object.entries(readConfig(file).agents).find(([id]) => id === (requestedId ?? id));
  if (!agentEntry) throw new UserError(`${file} has no agent ${JSON.stringify(requestedId)}.`);

  const [agentId, agent] = agentEntry;
  const config = { agents: { [agentId]: agent } };
  const dataDirectory = prepareDataDirectory(config, { file, data, hasLocalStore: false });
  const agents = await createAgents(config, {
    file,
    dataDirectory: dataDirectory.path,
    listening: new Promise<never>(() => {}),
    mount() {},
  });
  const { harness } = agents[agentId] as AgentOptions;
  const shutdown = new AbortController();
  // A terminal and npm both forward one Ctrl+C, so a second signal must not end the drain.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => shutdown.abort());

  console.log(`midturn worker running ${agentId} for ${url}`);
  if (dataDirectory.isUsed) console.log(`Data directory: ${resolve(dataDirectory.path)}`);
  await runWorker({ url, token, harness, signal: shutdown.signal, drainTimeoutMs }).catch((error: Error) => {
    throw new UserError(`The host rejected this worker: ${error.message}`);
  });
}
