import { z } from "zod";
import { acpFields, resolveAcpFields, resolveCommand } from "./acp-fields.js";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { nonEmptyString } from "./fields/common.js";

const patternField = nonEmptyString.refine(isValidRegExp, "expected a valid regular expression").optional();

/** Any agent that implements the Agent Client Protocol over stdio. */
export const acp: HarnessEntry = defineHarness({
  name: "acp",
  mcpServersInheritCwd: true,
  fields: {
    command: nonEmptyString.describe(
      "The agent's executable: a name on `PATH`, or a path relative to the config file's directory.",
    ),
    args: z.array(z.string()).optional().describe("The arguments of `command`."),
    mode: nonEmptyString
      .optional()
      .describe(
        "The id of the session mode to enforce. Default: the first of `default`, `read-only` and `ask` that the agent offers. With none of them, the agent does not declare `approvals`.",
      ),
    errorPattern: patternField.describe(
      "A regular expression for provider errors that the agent writes as message text, such as `^Provider error: `. A turn fails if its last message matches. The formats of codex-acp, claude-agent-acp and Copilot CLI are built in.",
    ),
    noticePattern: patternField.describe(
      "A regular expression for notices that the agent writes as message text, such as `^(Info|Warning): `. A chunk that matches becomes the custom event `acp.notice`.",
    ),
    ...acpFields,
  },
  async create({ command, errorPattern, noticePattern, ...agent }, context) {
    const { createAcp } = await import("@midturn/harnesses/acp");
    return createAcp({
      ...agent,
      ...resolveAcpFields(agent, context),
      command: resolveCommand(command, context),
      errorPattern: toRegExp(errorPattern),
      noticePattern: toRegExp(noticePattern),
    });
  },
});

function toRegExp(source: string | undefined): RegExp | undefined {
  return source === undefined ? undefined : new RegExp(source);
}

function isValidRegExp(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}
