import { z } from "zod";
import { acpFields, resolveAcpFields, resolveCommand } from "./acp-fields.js";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { nonEmptyString } from "./fields/common.js";

/** Third-party coding agents that a config file can select by name. */
export const presetEntries: readonly HarnessEntry[] = (
  ["opencode", "qwen", "copilot", "gemini"] as const
).map((name) =>
  defineHarness({
    name,
    mcpServersInheritCwd: true,
    fields: {
      command: nonEmptyString
        .optional()
        .describe(
          "The agent's executable: a name on `PATH`, or a path relative to the config file's directory. Default: the executable of its npm package.",
        ),
      args: z.array(z.string()).optional().describe("Arguments to add after the preset's own."),
      ...acpFields,
    },
    async create({ command, ...agent }, context) {
      const { presets } = await import("@midturn/harnesses/presets");
      return presets[name].createHarness({
        ...agent,
        ...resolveAcpFields(agent, context),
        command: command && resolveCommand(command, context),
        project: context.configDirectory,
      });
    },
  }),
);
