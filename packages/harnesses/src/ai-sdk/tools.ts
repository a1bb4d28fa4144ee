import { ToolOutcome } from "@midturn/protocol";
import {
  describeToolError,
  formatToolOutput,
  getToolContext,
  type HostTool,
  resolveToolOutput,
  type StepEngine,
} from "@midturn/sdk-server/steps";
import {
  asSchema,
  dynamicTool,
  jsonSchema,
  type StepResult,
  type Tool,
  type ToolApprovalConfiguration,
  type ToolApprovalStatus,
  type ToolSet,
} from "ai";

type Context = Record<string, unknown>;
type ApprovalFunction = Extract<ToolApprovalConfiguration<ToolSet, Context>, (request: never) => unknown>;

/** The `streamText` options that concern tools. */
export interface ToolSettings {
  readonly tools?: ToolSet;
  readonly toolApproval?: ToolApprovalConfiguration<ToolSet, Context>;
}

/**
 * Wraps the user's tools so that they report their results, and wait for the host's approval where the AI SDK
 * would end the call to request one. Adds the MCP servers' tools.
 */
export function wrapTools(steps: StepEngine, settings: ToolSettings): ToolSettings {
  const userTools = new Map(Object.entries(settings.tools ?? {}));
  // A call that `toolApproval` did not evaluate is absent, and therefore requires approval.
  const exemptCallIds = new Set<string>();

  const toolApproval: ApprovalFunction = async (request) => {
    const { toolName, toolCallId, providerExecuted } = request.toolCall;
    exemptCallIds.delete(toolCallId);
    const tool = userTools.get(toolName);
    if (!tool || providerExecuted) return undefined;
    const status = await evaluateApprovalPolicy(settings, tool, request);
    const statusType = status === undefined ? "not-applicable" : (Object(status).type ?? status);
    if (statusType === "denied") return status;
    if (statusType !== "approved" && statusType !== "not-applicable")
      return tool.execute ? undefined : "user-approval";
    exemptCallIds.add(toolCallId);
    return status;
  };

  function wrapTool(name: string, tool: Tool): Tool {
    const { execute } = tool;
    if (!execute) return tool;
    async function parseInput(input: unknown): Promise<unknown> {
      const validation = await asSchema(tool.inputSchema).validate?.(input);
      return validation?.success ? validation.value : input;
    }
    const wrappedExecute: typeof execute = async (input, options) => {
      const { toolCallId } = options;
      const needsApproval = !exemptCallIds.delete(toolCallId);
      try {
        return await steps.runTool({ id: toolCallId, name, input, needsApproval, parseInput }, async () => {
          const output = await resolveToolOutput(
            await execute.call(tool, input, options),
            getToolContext().reportProgress,
          );
          const result = await formatToolOutput(tool, { toolCallId, input, output });
          await steps.reportToolResult(toolCallId, result.outcome, result.output, result.structuredOutput);
          return output;
        });
      } catch (error) {
        await steps.reportToolResult(toolCallId, ToolOutcome.ERROR, describeToolError(name, error));
        throw error;
      }
    };
    return { ...tool, execute: wrappedExecute } as Tool;
  }

  const tools = [
    ...[...userTools].map(([name, tool]) => [name, wrapTool(name, tool)]),
    ...steps.getHostTools([...userTools.keys()]).map((tool) => [tool.name, toDynamicTool(tool)]),
  ];
  return { tools: Object.fromEntries(tools), toolApproval };
}

/** Reports the calls of a finished step that the AI SDK rejected as invalid or denied. */
export async function reportRejectedCalls(
  steps: StepEngine,
  step: Pick<StepResult<ToolSet>, "content"> | undefined,
): Promise<void> {
  for (const part of step?.content ?? []) {
    if (part.type === "tool-error") {
      const output = describeToolError(part.toolName, part.error);
      await steps.reportToolResult(part.toolCallId, ToolOutcome.ERROR, output);
    } else if (part.type === "tool-approval-response" && !part.approved) {
      const output = part.reason ?? "The agent's toolApproval policy denied this call.";
      await steps.reportToolResult(part.toolCall.toolCallId, ToolOutcome.ERROR, output);
    }
  }
}

function toDynamicTool({ description, inputSchema, execute }: HostTool): Tool {
  return dynamicTool({
    description,
    inputSchema: jsonSchema(inputSchema),
    execute: (input, { toolCallId }) => execute(toolCallId, input),
  });
}

/** Applies the AI SDK's precedence, except that a tool requires approval unless `needsApproval` is `false`. */
async function evaluateApprovalPolicy(
  { toolApproval }: ToolSettings,
  tool: Tool,
  request: Parameters<ApprovalFunction>[0],
): Promise<ToolApprovalStatus> {
  if (typeof toolApproval === "function") return toolApproval(request);
  const { toolCall, messages, runtimeContext, toolsContext } = request;
  const { toolName, toolCallId, input } = toolCall;
  const context = (toolsContext as Context | undefined)?.[toolName] as never;

  const rule = toolApproval && Object.hasOwn(toolApproval, toolName) ? toolApproval[toolName] : undefined;
  if (typeof rule === "function")
    return rule(input as never, { toolCallId, messages, toolContext: context, runtimeContext });
  if (rule) return rule;
  const policy =
    typeof tool.needsApproval === "function"
      ? await tool.needsApproval(input, { toolCallId, messages, context })
      : tool.needsApproval;
  return policy === false ? undefined : "user-approval";
}
