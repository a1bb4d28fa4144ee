import { AIMessage, type AIMessageChunk, type BaseMessage } from "@langchain/core/messages";
import { type Runnable, type RunnableConfig, RunnableLambda } from "@langchain/core/runnables";
import type { TokenUsage } from "@midturn/sdk-server";
import {
  ensureUniqueCallIds,
  type ModelToolCall,
  type OutputPart,
  parseToolArguments,
} from "@midturn/sdk-server/steps";
import type { Invocation } from "./invocation.js";
import { nativeMessageKey, toObservedMessages } from "./messages.js";
import { normalizeTools, streamNormalizedMessages } from "./normalization.js";

type ChatModel = Runnable<BaseMessage[], AIMessageChunk>;

/**
 * Wraps a model so that each of its requests is a step. Middleware has no other way to abort one request without
 * aborting the graph, or to distinguish the agent's tokens from those of a summary or a subagent.
 *
 * @param stateMessages - The state's messages, before any `wrapModelCall` middleware.
 */
export function wrapModel<Model extends object>(
  model: Model,
  invocation: Invocation,
  stateMessages: readonly BaseMessage[],
): Model {
  const { steps } = invocation;

  async function sendRequest(boundModel: ChatModel, messages: BaseMessage[], config: RunnableConfig) {
    // Retrying here, and not in a new invocation, keeps the graph's state.
    while (true) {
      const signal = await steps.startRequest();
      let response: AIMessageChunk | undefined;
      try {
        steps.observeRequest(toObservedMessages(stateMessages), { acceptsEdits: true });
        steps.observeRequest(toObservedMessages(messages));
        const options = { ...config, signal, maxRetries: 0 };
        const startStream = () => streamNormalizedMessages(steps, boundModel, messages, options);
        for await (const chunk of await steps.sendRequest(startStream)) {
          response = response?.concat(chunk) ?? chunk;
          observeChunk(chunk, (event) => steps.observeEvent(event));
          await steps.appendOutput("reasoning", getReasoning(chunk));
          await steps.appendOutput("text", chunk.text);
          if (chunk.tool_call_chunks?.length) await steps.acceptRequest();
        }
        if (!response) throw new Error("The response ended early.");
        return await reportResponse(invocation, response);
      } catch (error) {
        await steps.failRequest(error, { usage: response && getUsage(response) });
        if (!(await steps.waitForRetry())) throw error;
      }
    }
  }

  return new Proxy(model, {
    get(target, key) {
      const value = Reflect.get(target, key);
      if (key === "bound" && value) return wrapModel(value, invocation, stateMessages);
      if (key !== "bindTools" || typeof value !== "function") return value;
      return (tools: unknown, ...args: unknown[]) => {
        const boundModel: ChatModel = value.call(target, normalizeTools(tools), ...args);
        return RunnableLambda.from((messages: BaseMessage[], config) =>
          sendRequest(boundModel, messages, config),
        );
      };
    },
  });
}

/** Passes the provider's raw usage to `observeEvent`, if the chunk has it. */
export function observeChunk(
  { response_metadata: { usage } }: AIMessageChunk,
  observeEvent: (event: unknown) => void,
): void {
  if (usage) observeEvent({ usage });
}

/** Returns the citations and the generated files of a response. */
function getOutputParts({ contentBlocks }: AIMessageChunk): OutputPart[] {
  return contentBlocks.flatMap((block): OutputPart[] => {
    const { annotations = [], data, mimeType: mediaType } = Object(block);
    if (["image", "audio", "video", "file"].includes(block.type) && data && mediaType)
      return [
        {
          type: "file",
          file: { mediaType, data: typeof data === "string" ? Buffer.from(data, "base64") : data },
        },
      ];
    return (annotations as { url?: string; title?: string }[]).flatMap(({ url, title }) =>
      url ? { type: "source" as const, id: url, url, title } : [],
    );
  });
}

function getReasoning({ contentBlocks, additional_kwargs: { reasoning_content } }: AIMessageChunk): string {
  if (typeof reasoning_content === "string") return reasoning_content;
  return contentBlocks.map((block) => (block.type === "reasoning" ? block.reasoning : "")).join("");
}

/**
 * Returns the provider's finish reason, from wherever its integration stores it.
 *
 * @throws Error if the stream ended without one. LangChain treats that as complete, and even repairs a partial call.
 */
export function getFinishReason({
  response_metadata,
  additional_kwargs,
}: AIMessageChunk): string | undefined {
  const fields = Object({ ...additional_kwargs, ...response_metadata });
  if (fields.refusal) return "refusal";
  const reason =
    fields.incomplete_details?.reason ??
    fields.finish_reason ??
    fields.stop_reason ??
    fields.finishReason ??
    fields.done_reason ??
    fields.messageStop?.stopReason ??
    fields.status;
  if (!reason && ["openai", "anthropic"].includes(fields.model_provider))
    throw new Error("The response ended early.");
  return typeof reason === "string" ? reason : undefined;
}

/** Converts the usage of a response. */
export function getUsage({
  usage_metadata: usage,
  response_metadata,
  additional_kwargs,
}: AIMessageChunk): TokenUsage {
  const model = response_metadata.model_name ?? response_metadata.model ?? additional_kwargs.model;
  return {
    inputTokens: usage?.input_tokens,
    outputTokens: usage?.output_tokens,
    cachedInputTokens: usage?.input_token_details?.cache_read,
    cacheWriteTokens: usage?.input_token_details?.cache_creation,
    reasoningTokens: usage?.output_token_details?.reasoning,
    model: typeof model === "string" ? model : undefined,
  };
}

async function reportResponse({ steps, edits }: Invocation, response: AIMessageChunk): Promise<AIMessage> {
  const finishReason = getFinishReason(response);
  // The chunks have the model's unparsed arguments. A model that does not stream produces no chunks.
  const rawCalls = response.tool_call_chunks?.length
    ? response.tool_call_chunks.map(({ id, name = "", args = "" }) => ({ id, name, arguments: args }))
    : (response.tool_calls ?? []).map(({ id, name, args }) => ({
        id,
        name,
        arguments: JSON.stringify(args),
      }));
  ensureUniqueCallIds(rawCalls);
  const toolCalls = rawCalls as ModelToolCall[];

  for (const part of getOutputParts(response)) await steps.appendPart(part);
  const { id, content, additional_kwargs, response_metadata, usage_metadata } = response;
  const fields = { content, additional_kwargs, response_metadata };
  await steps.completeRequest({
    toolCalls,
    native: { key: nativeMessageKey, message: { ...fields, edits: edits.takeUnstoredEdits() } },
    usage: getUsage(response),
    finishReason,
  });
  // A truncated or filtered response has no calls to run.
  const tool_calls = (steps.toolCalls ?? []).map((call) => ({
    type: "tool_call" as const,
    id: call.id,
    name: call.name,
    args: parseToolArguments(call) ?? {},
  }));
  return new AIMessage({ ...fields, id, usage_metadata, tool_calls });
}
