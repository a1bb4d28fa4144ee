import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { parse } from "jsonc-parser";
import { readConfig } from "../../config/read-config.js";
import { decodeText } from "../../decode-text.js";

/** An agent's config as JSON, before its schema has converted any field. */
export interface AgentJson {
  readonly harness: string;
  readonly model?: { readonly provider?: string };
  readonly models?: Readonly<Record<string, { readonly provider?: string }>>;
  readonly command?: string;
  readonly args?: readonly string[];
  readonly cwd?: string;
  readonly url?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly midStreamBehavior?: "queue" | "steer";
  readonly [field: string]: unknown;
}

/** One agent, and the host settings to serve it with. */
export interface SelectedAgent {
  readonly agentId: string;
  readonly agent: AgentJson;
  /** The directory that relative paths in the agent's `command` and `args` refer to. */
  readonly baseDirectory: string;
  /** Replaces the suite's low limits and short heartbeat interval. */
  readonly hostSettings?: object;
}

/**
 * Reads the agent `requestedId`, or the default agent, from a config file.
 *
 * @throws Error if the file is invalid or has no such agent.
 */
export function readAgent(file: string, requestedId: string | undefined): SelectedAgent {
  const agentIds = Object.keys(readConfig(file).agents);
  const agentId = requestedId ?? (agentIds[0] as string);
  if (!agentIds.includes(agentId))
    throw new Error(
      `${file} has no agent ${JSON.stringify(agentId)}: expected one of ${agentIds.join(", ")}.`,
    );
  const { agents, limits, heartbeatMs } = parse(decodeText(readFileSync(file), file));
  const { cwd = ".", command, ...agent }: AgentJson = agents[agentId];
  const configDirectory = resolve(dirname(file));
  return {
    agentId,
    agent: {
      ...agent,
      ...(command && {
        command: basename(command) === command ? command : resolve(configDirectory, command),
      }),
    } as AgentJson,
    baseDirectory: resolve(configDirectory, cwd),
    hostSettings: { limits, heartbeatMs },
  };
}

/**
 * Parses the values of `--set`. A value that is not JSON is a string.
 *
 * @throws Error if one is not `FIELD=VALUE`.
 */
export function parseFields(assignments: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(
    assignments.map((assignment) => {
      const [, field, value] = /^(\w+)=(.*)$/s.exec(assignment) ?? [];
      if (field === undefined || value === undefined)
        throw new Error('A --set is not of the form "FIELD=VALUE".');
      try {
        return [field, JSON.parse(value)];
      } catch {
        return [field, value];
      }
    }),
  );
}
