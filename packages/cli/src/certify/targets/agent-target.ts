import { existsSync, statSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { CertifyHostOptions } from "@midturn/conformance";
import { quoteShellArguments, redactCredentials } from "@midturn/conformance/text";
import { z } from "zod";
import { getHarnessEntry } from "../../harnesses/index.js";
import { createServeCommand } from "../harness-target.js";
import { harnessSetups } from "../harnesses.js";
import { parseVariables } from "./placeholders.js";
import { parseFields, readAgent, type SelectedAgent } from "./read-agent.js";
import { assertRedirectable, redirectAgent } from "./redirect-agent.js";

/** The options of `midturn certify` that describe the user's own agent. */
export interface AgentFlags {
  readonly acp?: boolean;
  readonly container?: boolean;
  readonly config?: string;
  readonly agent?: string | undefined;
  readonly env?: string[];
  readonly set?: string[];
  readonly homeTemplate?: string;
  readonly mcpTransport?: "http" | "stdio";
}

const containerLauncher = fileURLToPath(new URL("container-launcher.js", import.meta.url));

// An ACP agent may start a process for each session.
const acpOptions: CertifyHostOptions = { concurrency: 4, timeoutMs: 30_000 };

/**
 * Creates suite options that start `midturn serve` with the agent of `--acp`, `--container` or `--config`.
 *
 * @throws Error if the flags or the agent's config are invalid.
 */
export function createAgentTarget(command: readonly string[], flags: AgentFlags): CertifyHostOptions {
  const { homeTemplate, mcpTransport = "http" } = flags;
  const selectedAgent = selectAgent(command, flags);
  const { agentId, agent, hostSettings } = selectedAgent;
  const containerCommand = flags.container ? command : [];
  assertRedirectable(selectedAgent, containerCommand);
  const hasProcess = flags.container || "env" in getHarnessEntry(agent.harness).schema.shape;
  if (!hasProcess && (flags.env || homeTemplate !== undefined))
    throw new Error(
      `--env and --home-template do not apply to the harness ${agent.harness}, which starts no process.`,
    );
  if (homeTemplate !== undefined && !statSync(homeTemplate, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`--home-template ${homeTemplate} is not a directory.`);
  const variables = parseVariables(flags.env ?? [], flags.container ? ["home", "port"] : ["home"]);

  return {
    ...(agent.harness === "acp" ? acpOptions : !flags.container && harnessSetups[agent.harness]?.options),
    subject:
      command.length > 0
        ? `${agent.harness}: ${quoteShellArguments(redactCredentials(command))}`
        : `${agentId} in ${flags.config}`,
    subjectArguments: formatFlags(command, flags),
    configuredBehavior: agent.midStreamBehavior ?? "none",
    command: createServeCommand({
      agentId,
      hostSettings,
      launcher: flags.container ? containerLauncher : undefined,
      createAgentConfig(environment) {
        if (flags.config !== undefined) linkPackages(dirname(flags.config), environment.MIDTURN_DATA);
        return redirectAgent(selectedAgent, environment, {
          variables,
          homeTemplate,
          containerCommand,
          mcpTransport,
        });
      },
    }),
  };
}

/** Symlinks `node_modules` into `dataDirectory`: harnesses resolve large packages from the config copy there. */
function linkPackages(configDirectory: string, dataDirectory: string): void {
  const [target, link] = [resolve(configDirectory, "node_modules"), join(dataDirectory, "node_modules")];
  if (existsSync(target) && !existsSync(link)) symlinkSync(target, link);
}

function selectAgent(command: readonly string[], flags: AgentFlags): SelectedAgent {
  const [executable, ...args] = command;
  if (flags.acp || flags.container ? executable === undefined : executable !== undefined)
    throw new Error(
      executable === undefined
        ? `${flags.acp ? "--acp" : "--container"} requires the agent's command, after --.`
        : "--config accepts a command only with --container.",
    );
  const commandAgent = flags.acp
    ? { harness: "acp", command: executable, args, idleMs: 20_000 }
    : { harness: "container", url: "http://127.0.0.1/invocations" };
  const selectedAgent: SelectedAgent =
    flags.config === undefined
      ? { agentId: flags.agent ?? "main", agent: commandAgent, baseDirectory: process.cwd() }
      : readAgent(flags.config, flags.agent);

  const agent = { ...selectedAgent.agent, ...parseFields(flags.set ?? []) };
  const { error } = getHarnessEntry(selectedAgent.agent.harness).schema.safeParse(agent);
  if (error) throw new Error(`Invalid --set:\n${z.prettifyError(error)}`);
  return { ...selectedAgent, agent };
}

function formatFlags(command: readonly string[], flags: AgentFlags): string[] {
  const formatValues = (flag: string, values: string | string[] = []) =>
    [values].flat().flatMap((value) => [flag, value]);
  return [
    ...(flags.acp ? ["--acp"] : []),
    ...(flags.container ? ["--container"] : []),
    ...formatValues("--config", flags.config),
    ...formatValues("--env", flags.env),
    ...formatValues("--set", flags.set),
    ...formatValues("--home-template", flags.homeTemplate),
    ...formatValues("--mcp-transport", flags.mcpTransport),
    ...(command.length > 0 ? ["--", ...command] : []),
  ];
}
