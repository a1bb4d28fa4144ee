import { statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { HostEnvironment } from "@midturn/conformance";
import { redactCredentials } from "@midturn/conformance/text";
import { getHarnessEntry } from "../../harnesses/index.js";
import { type AgentEnvironmentOptions, createAgentEnvironment } from "./agent-environment.js";
import { expandPlaceholders } from "./placeholders.js";
import type { AgentJson, SelectedAgent } from "./read-agent.js";

const bridgePath = fileURLToPath(new URL("mcp-stdio-bridge.js", import.meta.url));

/** How an agent is connected to the suite. */
export interface RedirectOptions extends AgentEnvironmentOptions {
  /** The command that starts the agent's container. Empty for other harnesses. */
  readonly containerCommand: readonly string[];
  readonly mcpTransport: "http" | "stdio";
}

/** Throws an error that explains the alternative, if the suite cannot replace the agent's model. */
export function assertRedirectable(
  { agent, agentId }: SelectedAgent,
  containerCommand: readonly string[],
): void {
  const { shape } = getHarnessEntry(agent.harness).schema;
  const subject = `The agent ${JSON.stringify(agentId)}`;
  if ((agent.harness === "container") !== containerCommand.length > 0)
    throw new Error(
      agent.harness === "container"
        ? `${subject} is a container. Add --container -- COMMAND, so that the suite can start it with the scripted model.`
        : `${subject} has the harness ${agent.harness}, and --container requires the harness container.`,
    );
  const models = [agent.model, ...Object.values(agent.models ?? {})];
  if (models.some((model) => model?.provider === "amazon-bedrock"))
    throw new Error(`${subject} uses amazon-bedrock, whose API the scripted model does not implement.`);
  const isLocal = "env" in shape || ("model" in shape && agent.harness !== "agentcore");
  if (!isLocal && agent.harness !== "container")
    throw new Error(
      `${subject} has the harness ${agent.harness}, whose model the config does not set. Start its host yourself, and use --url.`,
    );
}

/**
 * Returns the agent's config with the suite's model, the suite's tool as its only MCP server, a new home directory
 * and none of the user's environment variables.
 */
export function redirectAgent(
  { agent, baseDirectory }: SelectedAgent,
  environment: HostEnvironment,
  options: RedirectOptions,
): object {
  const { shape } = getHarnessEntry(agent.harness).schema;
  const { cwd, env, placeholders } = createAgentEnvironment(agent.harness, environment, options);
  const expandArgument = (argument: string) => expandPlaceholders(argument, placeholders);
  if (agent.harness === "container") {
    const { pathname } = new URL(agent.url ?? "http://127.0.0.1/invocations");
    return {
      ...agent,
      url: `http://127.0.0.1:{port}${pathname}`,
      headers: undefined,
      tokenEnv: undefined,
      hostUrl: undefined,
      launch: { command: options.containerCommand.map(expandArgument), env },
    };
  }

  const { MIDTURN_MODEL_URL: baseUrl, MIDTURN_MCP_URL: url, MIDTURN_DATA: dataDirectory } = environment;
  const server =
    options.mcpTransport === "http" ? { url } : { command: process.execPath, args: [bridgePath, url] };
  // A harness that manages approvals itself rejects the field `approval`.
  const serversWithApprovalPolicy = {
    free: { ...server, approval: "never" },
    asking: { ...server, approval: "always" },
  };
  const redirectModel = (model = {}) => ({ id: "scripted", ...model, baseUrl, apiKeyEnv: "SCRIPTED_KEY" });
  const { command, args, models } = agent;
  return {
    ...agent,
    ...("model" in shape && { model: redirectModel(agent.model) }),
    ...(models && {
      models: Object.fromEntries(Object.entries(models).map(([name, model]) => [name, redirectModel(model)])),
    }),
    ...("env" in shape && {
      cwd: agent.cwd === undefined ? cwd : resolve(agent.cwd),
      env: { ...replaceCredentials(agent.env), ...env },
      passEnv: undefined,
    }),
    ...("trafficLog" in shape && { trafficLog: join(dataDirectory, "traffic.jsonl") }),
    ...(command && { command: basename(command) === command ? command : resolve(baseDirectory, command) }),
    ...(args && {
      args: args.map((argument) => resolveFileArgument(expandArgument(argument), baseDirectory)),
    }),
    mcpServers: acceptsServers(agent, serversWithApprovalPolicy)
      ? serversWithApprovalPolicy
      : { work: server },
  };
}

/** Replaces likely credentials, so that an agent that ignores the suite's model URL cannot use a real provider. */
function replaceCredentials(variables: Readonly<Record<string, string>> = {}): Record<string, string> {
  const isCredential = (assignment: string) => redactCredentials([assignment])[0] !== assignment;
  return Object.fromEntries(
    Object.entries(variables).map(([name, value]) => [
      name,
      isCredential(`${name}=${value}`) ? "dummy-key" : value,
    ]),
  );
}

function acceptsServers({ harness }: AgentJson, mcpServers: object): boolean {
  return getHarnessEntry(harness).schema.shape.mcpServers.safeParse(mcpServers).success;
}

/** Makes a relative file path absolute, because the agent runs in an empty working directory. */
function resolveFileArgument(argument: string, baseDirectory: string): string {
  const path = resolve(baseDirectory, argument);
  try {
    return /^\.\.?\//.test(argument) || statSync(path).isFile() ? path : argument;
  } catch {
    return argument;
  }
}
