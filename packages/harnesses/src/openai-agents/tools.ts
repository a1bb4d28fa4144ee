import { ToolOutcome } from "@midturn/protocol";
import { HarnessError } from "@midturn/sdk-server";
import {
  describeToolError,
  type NeedsApproval,
  normalizeToolSchema,
  type StepEngine,
} from "@midturn/sdk-server/steps";
import { type Agent, type FunctionTool, invokeFunctionTool, type RunContext } from "@openai/agents";

/**
 * Makes the tools of `agent` wait for the host's approval and report their results, and adds the host's tools.
 *
 * @throws HarnessError if the agent has a tool that would run without the host's approval.
 */
export function wrapAgentTools(agent: Agent, steps: StepEngine, needsApproval: NeedsApproval): void {
  const ownTools = agent.tools.filter((tool) => tool.type === "function");
  if (ownTools.length < agent.tools.length || agent.handoffs.length > 0 || agent.mcpServers.length > 0) {
    const message = `Agent "${agent.name}" may have only function tools. Use agent.asTool() for a handoff, and the harness's mcpServers option for an MCP server.`;
    throw new HarnessError("harness_start_failed", message);
  }
  const succeededCallIds = new Set<string>();

  // The SDK would end the run to request an approval, and would cancel the other calls after an error.
  const createTool = (
    tool: Omit<FunctionTool, "invoke" | "needsApproval">,
    invoke: Invoke,
  ): FunctionTool => ({
    ...tool,
    // `invokeFunctionTool` applies the timeout, so that it excludes the wait for an approval.
    timeoutMs: undefined,
    needsApproval: async () => false,
    async invoke(context, json, details) {
      const id = details?.toolCall?.callId ?? "";
      try {
        const output = await invoke(id, JSON.parse(json.trim() || "{}"), context, json, details);
        succeededCallIds.add(id);
        return output;
      } catch (error) {
        return describeToolError(tool.name, error);
      }
    },
  });

  const wrapOwnTool = (tool: FunctionTool) =>
    createTool(tool, (id, input, runContext, json, details) => {
      const { name } = tool;
      const policy = async () =>
        (await needsApproval({ name, input }, steps.turn)) !== false ||
        !(await isAlwaysExempt(tool, runContext, id));
      return steps.runTool({ id, name, input, needsApproval: policy }, () =>
        invokeFunctionTool({ tool, runContext, input: json, details }),
      );
    });

  const hostTools = steps.getHostTools(ownTools.map(({ name }) => name)).map((tool) => {
    const { name, description } = tool;
    const parameters = normalizeToolSchema(tool.inputSchema) as FunctionTool["parameters"];
    const fields = { name, description, parameters, strict: false, isEnabled: async () => true };
    return createTool({ type: "function", ...fields }, tool.execute);
  });
  agent.tools = [...ownTools.map(wrapOwnTool), ...hostTools];

  // This event has the output after the tool's guardrails.
  agent.on("agent_tool_end", (_context, _tool, output, { toolCall }) => {
    if (toolCall.type !== "function_call") return;
    const outcome = succeededCallIds.delete(toolCall.callId) ? ToolOutcome.OK : ToolOutcome.ERROR;
    // It rejects only if the run is fenced, and the step's next report then rejects too.
    steps.reportToolResult(toolCall.callId, outcome, output).catch(() => {});
  });
}

/**
 * Whether the tool's own policy skips approval without reading the input. The policy expects the input after the
 * tool's schema, which the SDK does not expose for a wrapped tool.
 */
async function isAlwaysExempt(tool: FunctionTool, runContext: RunContext, callId: string): Promise<boolean> {
  const { proxy: unreadableInput, revoke } = Proxy.revocable({}, {});
  revoke();
  try {
    return !(await tool.needsApproval(runContext, unreadableInput as never, callId));
  } catch {
    return false;
  }
}

type Invoke = (
  callId: string,
  input: unknown,
  ...invokeArguments: Parameters<FunctionTool["invoke"]>
) => Promise<unknown>;
