import type { TokenUsage } from "@midturn/sdk-server";
import { ensureUniqueCallIds, type StepEngine } from "@midturn/sdk-server/steps";
import {
  type AgentOutputItem,
  type Model,
  type ModelRequest,
  type ModelResponse,
  Usage,
} from "@openai/agents";
import { toCallItem } from "./items.js";

/** The fields of a raw Chat Completions chunk or Responses event that the SDK's own events omit. */
interface RawEvent {
  readonly type?: string;
  readonly delta?: string;
  readonly model?: string;
  readonly choices?: readonly {
    readonly finish_reason?: string | null;
    readonly delta?: {
      reasoning?: string;
      reasoning_content?: string;
      refusal?: string;
      tool_calls?: unknown;
    };
  }[];
  readonly response?: {
    readonly status?: string;
    readonly model?: string;
    readonly incomplete_details?: { readonly reason?: string } | null;
  };
}

/** Wraps a model so that its response is streamed to the open step. */
export function wrapModel(model: Model, steps: StepEngine): Model {
  return {
    async getResponse(request) {
      // In a resumed turn, the step already has its response.
      if (steps.toolCalls) return { usage: new Usage(), output: steps.toolCalls.map(toCallItem) };
      steps.observeRequest(request.input);
      return steps.sendRequest(() => streamResponse(model, request, steps));
    },
    getStreamedResponse: (request) => model.getStreamedResponse(request),
  };
}

async function streamResponse(
  model: Model,
  request: ModelRequest,
  steps: StepEngine,
): Promise<ModelResponse> {
  const signal = steps.requestSignal;
  let [output, usage]: [AgentOutputItem[], Usage] = [[], new Usage()];
  let finishReason: string | undefined;
  let modelId: string | undefined;
  try {
    for await (const event of model.getStreamedResponse({ ...request, signal })) {
      if (event.type === "output_text_delta") await steps.appendOutput("text", event.delta);
      if (event.type === "response_done")
        [output, usage] = [event.response.output, new Usage(event.response.usage)];
      if (event.type !== "model") continue;
      const rawEvent: RawEvent = event.event;
      const { delta, finish_reason } = rawEvent.choices?.[0] ?? {};
      const reasoning = /^response\.reasoning.*\.delta$/.test(rawEvent.type ?? "")
        ? rawEvent.delta
        : undefined;
      await steps.appendOutput("reasoning", reasoning ?? delta?.reasoning ?? delta?.reasoning_content ?? "");
      if (delta?.tool_calls || rawEvent.type === "response.function_call_arguments.delta")
        await steps.acceptRequest();
      if (delta?.refusal || rawEvent.type === "response.refusal.delta") finishReason = "refusal";
      const responseFinishReason =
        rawEvent.type === "response.completed" ? "stop" : rawEvent.response?.incomplete_details?.reason;
      finishReason ??= finish_reason ?? responseFinishReason;
      modelId ??= rawEvent.model ?? rawEvent.response?.model;
    }
  } catch (error) {
    // The SDK throws after a truncated or filtered response. With a `finishReason`, that is not a failure.
    if (!finishReason) throw error;
  }
  signal.throwIfAborted();
  // The SDK treats a stream that ends early as complete.
  if (!finishReason) throw new Error("The response ended early.");

  const toolCalls = output.flatMap((item) =>
    item.type === "function_call" ? { ...item, id: item.callId } : [],
  );
  ensureUniqueCallIds(toolCalls);
  await steps.completeRequest({
    toolCalls: toolCalls.map(({ id, name, arguments: json }) => ({ id, name, arguments: json })),
    finishReason,
    usage: { ...toTokenUsage(usage), model: modelId },
  });
  const otherItems = output.filter(({ type }) => type !== "function_call");
  return { usage, output: [...otherItems, ...(steps.toolCalls ?? []).map(toCallItem)] };
}

function toTokenUsage({
  inputTokens,
  outputTokens,
  inputTokensDetails,
  outputTokensDetails,
}: Usage): TokenUsage {
  if (inputTokens + outputTokens === 0) return {};
  return {
    inputTokens,
    outputTokens,
    cachedInputTokens: inputTokensDetails[0]?.cached_tokens || undefined,
    reasoningTokens: outputTokensDetails[0]?.reasoning_tokens || undefined,
  };
}
