import type { Agent, AgentTool, AgentToolResult } from "@earendil-works/pi-agent-core";
import { type JsonObject, validateToolArguments } from "@earendil-works/pi-ai";
import { ToolOutcome } from "@midturn/protocol";
import {
  getToolContext,
  type HostTool,
  type NeedsApproval,
  type StepEngine,
} from "@midturn/sdk-server/steps";

/** Wraps a tool so that it waits for approval. `beforeToolCall` would request a step's approvals one at a time. */
export function wrapTool(tool: AgentTool, steps: StepEngine, needsApproval: NeedsApproval): AgentTool {
  const { name } = tool;
  return {
    ...tool,
    execute: (id, input, signal, onUpdate) =>
      steps.runTool(
        {
          id,
          name,
          input,
          needsApproval: () => needsApproval({ name, input }, steps.turn),
          parseInput: (rawInput) =>
            validateToolArguments(tool, { type: "toolCall", id, name, arguments: rawInput as JsonObject }),
        },
        () => {
          const { reportProgress } = getToolContext();
          return tool.execute(id, input, signal, (update) => {
            const texts = update.content?.flatMap((part) => (part.type === "text" ? part.text : []));
            reportProgress({ message: texts?.join("\n") });
            onUpdate?.(update);
          });
        },
      ),
  };
}

/** Converts an MCP server's tool to a pi tool. */
export function toPiTool({ name, description, inputSchema, execute }: HostTool): AgentTool {
  return {
    name,
    label: name,
    description,
    parameters: inputSchema,
    execute: async (callId, input) => ({
      content: [{ type: "text", text: await execute(callId, input) }],
      details: undefined,
    }),
  };
}

/** Reports each tool result after the agent's `afterToolCall` hook. */
export function subscribeToToolResults(agent: Agent, steps: StepEngine): void {
  agent.subscribe(async (event) => {
    if (event.type !== "tool_execution_end") return;
    const { content = [], structuredContent }: AgentToolResult = event.result;
    const parts = content.map((part) =>
      part.type === "text" ? part.text : { mediaType: part.mimeType, data: part.data },
    );
    const outcome = event.isError ? ToolOutcome.ERROR : ToolOutcome.OK;
    await steps.reportToolResult(event.toolCallId, outcome, parts, structuredContent);
  });
}
