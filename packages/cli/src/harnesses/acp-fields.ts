import { basename, resolve } from "node:path";
import type { AcpMcpServer } from "@midturn/harnesses/acp";
import type { z } from "zod";
import type { HarnessContext } from "./context.js";
import { nonEmptyString, positiveInteger } from "./fields/common.js";
import { agentManagedMcpServersField, resolveMcpServers } from "./fields/mcp-servers.js";
import { processFields, resolveProcess } from "./process-fields.js";

const mcpServersField = agentManagedMcpServersField.superRefine((servers, context) => {
  for (const [name, server] of Object.entries(servers)) {
    for (const field of ["approval", "timeoutMs", "cwd"].filter((key) => key in server)) {
      context.addIssue({
        code: "custom",
        path: [name, field],
        message: "not expected: the ACP agent decides this",
      });
    }
  }
});

/** The fields that `acp` and the presets share. */
export const acpFields: typeof processFields & {
  mcpServers: z.ZodOptional<typeof agentManagedMcpServersField>;
  sessionsPerProcess: z.ZodOptional<z.ZodNumber>;
  trafficLog: z.ZodOptional<z.ZodString>;
} = {
  mcpServers: mcpServersField
    .optional()
    .describe("MCP servers by name, with no `approval`, `timeoutMs` or `cwd`: the agent decides those."),
  ...processFields,
  sessionsPerProcess: positiveInteger
    .optional()
    .describe(
      "The number of sessions that one process serves before another is started. Default: 24 for `copilot`, and otherwise no limit.",
    ),
  trafficLog: nonEmptyString
    .optional()
    .describe(
      "A file to which every message to and from the agent is appended as a JSON line, for debugging. It contains whole conversations and credentials.",
    ),
};

/** Resolves the variables and paths that `acpFields` reference. */
export function resolveAcpFields(
  agent: z.output<z.ZodObject<typeof acpFields>>,
  context: HarnessContext,
): ReturnType<typeof resolveProcess> & {
  mcpServers: Record<string, AcpMcpServer>;
  trafficLog: string | undefined;
} {
  return {
    ...resolveProcess(agent, context),
    mcpServers: resolveMcpServers(agent.mcpServers, context),
    trafficLog: agent.trafficLog && resolve(context.configDirectory, agent.trafficLog),
  };
}

/** Resolves a path against the config file's directory. A bare name is left for the lookup on `PATH`. */
export function resolveCommand(command: string, context: HarnessContext): string {
  return basename(command) === command ? command : resolve(context.configDirectory, command);
}
