import { dirname, resolve } from "node:path";
import { MissingPackageError } from "@midturn/harnesses";
import type { AgentOptions } from "@midturn/sdk-server";
import type { HarnessContext } from "../harnesses/context.js";
import { getHarnessEntry } from "../harnesses/index.js";
import { UserError } from "../user-error.js";
import { formatFieldError } from "./read-config.js";
import type { Config } from "./schema.js";

/** The config file's path, and the host facilities that harnesses can use. */
export interface AgentContext extends Pick<HarnessContext, "listening" | "mount"> {
  readonly file: string;
  readonly dataDirectory: string;
}

/**
 * Creates the agents that `config` defines.
 *
 * @throws UserError if a required environment variable or package is missing.
 */
export async function createAgents(
  config: Config,
  { file, ...host }: AgentContext,
): Promise<Record<string, AgentOptions>> {
  const agents: Record<string, AgentOptions> = {};
  for (const [agentId, agent] of Object.entries(config.agents)) {
    const { create, description } = getHarnessEntry(agent.harness);
    const formatMessage = (field: readonly PropertyKey[], message: string) =>
      formatFieldError(file, ["agents", agentId, ...field], message);
    const createError: HarnessContext["createError"] = (field, message) =>
      new UserError(formatMessage(field, message));
    const harness = await create(agent as never, {
      ...host,
      agentId,
      configDirectory: resolve(dirname(file)),
      dataDirectory: resolve(host.dataDirectory, "agents", agentId),
      readVariable(field, name) {
        const value = process.env[name]?.trim();
        if (value) return value;
        throw createError(field, `the environment variable ${name} is not set`);
      },
      createError,
      warn: (field, description) => console.warn(formatMessage(field, description)),
    }).catch((error) => {
      throw error instanceof MissingPackageError
        ? new UserError(formatFieldError(file, ["agents", agentId, "harness"], error.message))
        : error;
    });
    agents[agentId] = { description, ...agent, harness };
  }
  return agents;
}
