import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { Serializable } from "@langchain/core/load/serializable";
import { AIMessage, type BaseMessage, type ToolCall, ToolMessage } from "@langchain/core/messages";
import { DynamicStructuredTool, type ToolRunnableConfig } from "@langchain/core/tools";
import { ToolOutcome } from "@midturn/protocol";
import {
  describeToolError,
  parseToolArguments,
  type StepEngine,
  type ToolContentFile,
  type ToolInvocation,
} from "@midturn/sdk-server/steps";
import type { Invocation } from "./invocation.js";

/** Returns the MCP servers' tools, to declare along with `agentTools`. `runToolCall` executes them. */
export function declareMcpTools(
  { steps, mcpTools }: Invocation,
  agentTools: readonly object[],
): DynamicStructuredTool[] {
  const reservedNames = agentTools.map((tool) => ("name" in tool ? String(tool.name) : ""));
  return steps.getHostTools(reservedNames).map((tool) => {
    const { name, description, inputSchema: schema, execute } = tool;
    mcpTools.set(name, tool);
    return new DynamicStructuredTool({
      name,
      description,
      schema: schema as object,
      func: (input, _, config?: ToolRunnableConfig) => execute(config?.toolCall?.id ?? "", input),
    });
  });
}

/** Runs one call through `handler`, after approval if that is required, and reports its result. */
export async function runToolCall<Result>(
  invocation: Invocation,
  { toolCall, tool }: { toolCall: ToolCall; tool?: unknown },
  handler: () => Promise<Result>,
): Promise<Result | ToolMessage> {
  const { steps, mcpTools, activeCall } = invocation;
  const { id = "", name, args: input } = toolCall;
  const toToolMessage = (content: string, status: "success" | "error") =>
    new ToolMessage({ tool_call_id: id, name, content, status });
  try {
    if (steps.toolCalls?.some((call) => call.id === id && !parseToolArguments(call)))
      throw new Error("The arguments are not a JSON object.");
    const mcpTool = mcpTools.get(name);
    if (mcpTool) return toToolMessage(await mcpTool.execute(id, input), "success");

    return await steps.runTool(toToolInvocation(invocation, id, name, input), async () => {
      const className = tool instanceof Serializable ? tool.lc_id.at(-1) : undefined;
      const result = await activeCall.run({ id, name, className }, handler);
      // A tool can return a Command, whose update contains its message.
      const { messages = [result] } = Object(Object(result).update);
      await reportToolResults(steps, [messages].flat());
      return result;
    });
  } catch (error) {
    // LangGraph implements interrupts and jumps as errors.
    if (Object(error).is_bubble_up || steps.turn.signal.aborted) throw error;
    // If any middleware wraps tool calls, LangChain does not convert their errors to results.
    const message = describeToolError(name, error);
    await steps.reportToolResult(id, ToolOutcome.ERROR, message);
    return toToolMessage(message, "error");
  }
}

/**
 * Creates a callback that checks each call again as its tool starts. Middleware after the steering middleware
 * can change an approved call's tool or arguments.
 */
export function createToolStartGuard(invocation: Invocation): BaseCallbackHandler {
  const { steps, activeCall } = invocation;
  function endToolRun(_: unknown, runId: string): void {
    const call = activeCall.getStore();
    if (call?.toolRunId === runId) call.toolRunId = undefined;
  }
  const handler = BaseCallbackHandler.fromMethods({
    async handleToolStart(tool, input, runId, _parentRunId, _tags, _metadata, runName) {
      const call = activeCall.getStore();
      // A tool that the call's own tool invokes, as a subagent does, is covered by the call's approval.
      if (!call || call.toolRunId) return;
      // A subclass of StructuredTool has no runName, so only its class identifies it.
      const className = tool.id.at(-1) ?? "";
      const name = runName ?? ((call.className ?? className) === className ? call.name : className);
      await steps.authorizeTool(toToolInvocation(invocation, call.id, name, parseCallbackInput(input)));
      call.toolRunId = runId;
    },
    handleToolEnd: endToolRun,
    handleToolError: endToolRun,
  });
  return Object.assign(handler, { raiseError: true, awaitHandlers: true });
}

/** Reports the results that follow the latest tool calls in `messages`. Other middleware may have added some. */
export async function reportToolResults(steps: StepEngine, messages: readonly BaseMessage[]): Promise<void> {
  if (!steps.toolCalls?.length) return;
  const callsIndex = messages.findLastIndex(
    (message) => AIMessage.isInstance(message) && message.tool_calls?.length,
  );
  for (const { tool_call_id, status, content, artifact } of messages
    .slice(callsIndex + 1)
    .filter(ToolMessage.isInstance)) {
    const outcome = status === "error" ? ToolOutcome.ERROR : ToolOutcome.OK;
    await steps.reportToolResult(
      tool_call_id,
      outcome,
      typeof content === "string" ? content : content.map(convertBlock),
      artifact,
    );
  }
}

/** Converts a content block in LangChain's format, or in OpenAI's or Anthropic's, which LangChain passes through. */
function convertBlock(block: unknown): string | ToolContentFile {
  if (typeof block === "string") return block;
  const { type, text, image_url: image, source = block } = Object(block);
  if (typeof text === "string") return text;
  const { data, url, mimeType, mime_type, media_type } = Object(source);
  const fileData = image?.url ?? image ?? data ?? url;
  const isFile = ["image", "image_url", "audio", "video", "file", "document"].includes(type);
  if (!isFile || !(typeof fileData === "string" || fileData instanceof Uint8Array))
    return JSON.stringify(block);
  return { data: fileData, mediaType: mimeType ?? mime_type ?? media_type };
}

function toToolInvocation(
  { steps, needsApproval }: Invocation,
  id: string,
  name: string,
  input: unknown,
): ToolInvocation {
  return { id, name, input, needsApproval: () => needsApproval({ name, input }, steps.turn) };
}

/** LangChain passes a callback the input as JSON, except that a string input is passed unchanged. */
function parseCallbackInput(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}
