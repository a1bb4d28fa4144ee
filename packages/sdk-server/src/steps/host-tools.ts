import type { JSONSchema7 } from "@ai-sdk/provider";
import { ToolOutcome } from "@midturn/protocol";
import type { ToolRound } from "./tool-round.js";
import type { TurnTools } from "./tools/tool-registry.js";

/** A tool that the engine runs, in a form that a framework can register. */
export interface HostTool {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JSONSchema7;
  /** Requests approval if required, runs the tool and reports its result. Rejects unless the outcome is `OK`. */
  execute(callId: string, input: unknown): Promise<string>;
}

/** See `StepEngine.getHostTools`. */
export function toHostTools(
  tools: TurnTools,
  reservedNames: readonly string[],
  getToolRound: () => ToolRound,
): HostTool[] {
  return [...tools.byName].map(([registeredName, tool]) => {
    const name = reservedNames.includes(registeredName)
      ? `mcp_${registeredName}`.slice(0, 64)
      : registeredName;
    return {
      name,
      description: tool.definition.description ?? "",
      inputSchema: tool.definition.inputSchema,
      async execute(id, input) {
        const round = getToolRound();
        const call = { id, name, input: input as Record<string, unknown> };
        const { outcome, output } = await round.runRegisteredTool(tool, call);
        if (outcome === ToolOutcome.OK) return output;
        // A framework replaces a blank error message with its own text, which is not in the transcript.
        round.hasDivergentResults ||= !output.trim();
        throw new Error(output);
      },
    };
  });
}
