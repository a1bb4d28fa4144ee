import type { BaseMessage } from "@langchain/core/messages";
import type { Runnable, RunnableConfig } from "@langchain/core/runnables";
import { isLangChainTool } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { addChatReasoningFields, normalizeToolSchema, type StepEngine } from "@midturn/sdk-server/steps";
import { fromPrompt, toPrompt, type WireFormat } from "./normalized-messages.js";

/** The members of LangChain's chat models and their wrappers that identify the provider and send the request. */
interface ModelInternals {
  readonly bound?: ModelInternals;
  readonly completions?: ModelInternals;
  readonly config?: CallOptions;
  readonly defaultOptions?: CallOptions;
  readonly model?: string;
  _llmType?(): string;
  _useResponsesApi?(options: object): boolean;
  _getModelInstance?(config: RunnableConfig): Promise<ModelInternals>;
  completionWithRetry?(body: unknown, options: unknown): unknown;
}

interface CallOptions {
  readonly tools?: readonly { name?: string; function?: { name?: string } }[];
  readonly cache_control?: unknown;
}

/** Returns the tools to pass to `bindTools`, with input schemas that every provider accepts. */
export function normalizeTools(tools: unknown): unknown[] {
  return (tools as unknown[]).map((tool) =>
    isLangChainTool(tool)
      ? overrideMembers(tool, {
          description: tool.description?.toWellFormed(),
          schema: normalizeToolSchema(toJsonSchema(tool.schema)),
        })
      : tool,
  );
}

/** Calls `model.stream` with normalized messages, and with prompt caching enabled. */
export async function streamNormalizedMessages<Chunk>(
  steps: StepEngine,
  model: Runnable<BaseMessage[], Chunk>,
  messages: readonly BaseMessage[],
  config: RunnableConfig,
): Promise<AsyncIterable<Chunk>> {
  // A model from `initChatModel` creates the provider's model on demand.
  const boundModel =
    (await (model as ModelInternals)._getModelInstance?.(config)) ?? (model as ModelInternals);
  let chatModel = boundModel;
  while (chatModel.bound) chatModel = chatModel.bound;
  const callOptions = { ...chatModel.defaultOptions, ...boundModel.config };
  const format = getWireFormat(chatModel, callOptions);
  const target = {
    provider: chatModel._llmType?.() ?? "",
    modelId: chatModel.model ?? "",
    getErrorBody: () => steps.errorResponse?.responseBody,
    supportsToolImages: format === "anthropic",
    toolNames: callOptions.tools?.map((tool) => tool.name ?? tool.function?.name ?? "") ?? [],
  };
  const hasCacheOptions =
    "cache_control" in callOptions ||
    messages.some(({ content }) => Array.isArray(content) && content.some((block) => block.cache_control));

  return steps.normalizer.sendRequest(target, toPrompt(messages, format), ({ prompt, usesPromptCache }) => {
    const enablesCaching = format === "anthropic" && usesPromptCache && !hasCacheOptions;
    const requestModel =
      format === "chat"
        ? (editRequestBody(boundModel, (body) => addChatReasoningFields(body, prompt)) as typeof model)
        : model;
    // `stream` resolves after the first chunk, so it rejects if the server refuses the request.
    return requestModel.stream(fromPrompt(prompt, format), {
      ...config,
      ...(enablesCaching && { cache_control: { type: "ephemeral" } }),
    });
  });
}

function getWireFormat(model: ModelInternals, callOptions: CallOptions): WireFormat {
  if (model._llmType?.() === "anthropic") return "anthropic";
  if (model._useResponsesApi?.(callOptions) || /Responses$/.test(model.constructor.name)) return "responses";
  return /openai/.test(model._llmType?.() ?? "") ? "chat" : "other";
}

/** LangChain's Chat Completions client sends no reasoning fields, and has no option that adds them to a message. */
function editRequestBody(model: ModelInternals, edit: (body: unknown) => unknown): ModelInternals {
  if (model.bound) return overrideMembers(model, { bound: editRequestBody(model.bound, edit) });
  if (model.completions)
    return overrideMembers(model, { completions: editRequestBody(model.completions, edit) });
  return overrideMembers(model, {
    completionWithRetry: (body: unknown, options: unknown) =>
      model.completionWithRetry?.(edit(body), options),
  });
}

/** Returns an object that inherits from `target` and overrides `members`. `target` is shared, so it is not mutated. */
function overrideMembers<Target extends object>(target: Target, members: object): Target {
  return Object.create(target, Object.getOwnPropertyDescriptors(members));
}
