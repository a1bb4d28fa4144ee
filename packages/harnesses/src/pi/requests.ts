import type { Agent } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, createAssistantMessageEventStream } from "@earendil-works/pi-ai";
import { FinishReason } from "@midturn/protocol";
import type { TokenUsage } from "@midturn/sdk-server";
import {
  ensureUniqueCallIds,
  normalizeFinishReason,
  type StepEngine,
  toToolCallPart,
} from "@midturn/sdk-server/steps";
import { toAssistantMessage } from "./messages.js";
import { normalizeStreamFunction } from "./normalization.js";

/** Wraps an agent's stream function so that each model request is a step. */
export function wrapStreamFunction(agent: Agent, steps: StepEngine): void {
  const streamFunction = normalizeStreamFunction(agent.streamFunction, steps);
  let isRequestOpen = false;
  // pi reports an error only as text, without its HTTP status.
  let statusCode: number | undefined;
  // pi treats OpenAI's refusals as ordinary answers.
  let isRefusal = false;

  agent.streamFunction = async (model, context, options) => {
    const resumedCalls = await steps.replayToolCalls();
    if (resumedCalls) {
      const stream = createAssistantMessageEventStream();
      const message = toAssistantMessage(resumedCalls.map(toToolCallPart));
      stream.push({ type: "done", reason: "toolUse", message });
      return stream;
    }
    const signal = await steps.startRequest();
    isRequestOpen = true;
    statusCode = undefined;
    isRefusal = false;
    // pi has applied `transformContext` and `convertToLlm`. A result's `details` are never sent, and may be cyclic.
    steps.observeRequest(context.messages.map((message) => ({ ...message, details: undefined })));
    const requestOptions: typeof options = {
      // The engine retries and times requests. The providers' clients would time out after 10 minutes.
      timeoutMs: 2 ** 31 - 1,
      ...options,
      maxRetries: 0,
      signal: AbortSignal.any([signal, options?.signal ?? signal]),
      async onPayload(payload, requestModel) {
        const replacement = await options?.onPayload?.(payload, requestModel);
        steps.observeRequest(replacement ?? payload);
        return replacement;
      },
      onResponse(response, requestModel) {
        statusCode = response.status;
        return options?.onResponse?.(response, requestModel);
      },
      onProviderStreamEvent(data, requestModel) {
        steps.observeEvent(data);
        const { type, choices } = Object(data);
        isRefusal ||= type === "response.refusal.delta" || Boolean(choices?.[0]?.delta?.refusal);
        return options?.onProviderStreamEvent?.(data, requestModel);
      },
    };
    return steps.sendRequest(() => streamFunction(model, context, requestOptions));
  };

  agent.subscribe(async (event) => {
    if (!isRequestOpen || !("message" in event) || event.message.role !== "assistant") return;
    const { message } = event;
    if (event.type === "message_update") {
      const update = event.assistantMessageEvent;
      if (update.type === "text_delta") await steps.appendOutput("text", update.delta);
      if (update.type === "thinking_delta") await steps.appendOutput("reasoning", update.delta);
      if (update.type === "toolcall_start" || update.type === "toolcall_delta") await steps.acceptRequest();
    } else if (event.type === "message_end") {
      isRequestOpen = false;
      const finishReason = getFinishReason(message, isRefusal);
      await (finishReason
        ? reportResponse(steps, message, finishReason)
        : steps.failRequest({ statusCode, message: message.errorMessage }, { usage: getUsage(message) }));
    }
  });
}

/** Returns `undefined` if the request failed. pi also reports a refusal, and some truncations, as errors. */
export function getFinishReason(
  { stopReason, rawStopReason = "" }: AssistantMessage,
  isRefusal: boolean,
): string | undefined {
  if (stopReason === "aborted") return undefined;
  if (stopReason !== "error") return isRefusal ? FinishReason.CONTENT_FILTER : stopReason;
  const finishReason = normalizeFinishReason(rawStopReason.replace("incomplete.", ""), false);
  return finishReason === FinishReason.LENGTH || finishReason === FinishReason.CONTENT_FILTER
    ? finishReason
    : undefined;
}

/** Converts the usage of a response. pi's `input` excludes the cache. */
export function getUsage({ usage, model, responseModel = model }: AssistantMessage): TokenUsage {
  return {
    inputTokens: usage.input + usage.cacheRead + usage.cacheWrite,
    outputTokens: usage.output,
    cachedInputTokens: usage.cacheRead,
    cacheWriteTokens: usage.cacheWrite,
    reasoningTokens: usage.reasoning,
    model: responseModel,
  };
}

async function reportResponse(
  steps: StepEngine,
  message: AssistantMessage,
  finishReason: string,
): Promise<void> {
  const text = message.content.map((part) => (part.type === "text" ? part.text : "")).join("");
  // A stream function is not required to send deltas.
  if (text.startsWith(steps.responseText))
    await steps.appendOutput("text", text.slice(steps.responseText.length));

  const callParts = message.content.filter((part) => part.type === "toolCall");
  ensureUniqueCallIds(callParts);
  // pi omits a failed message from later requests, which would leave the results of its calls unpaired.
  const stopReason = message.stopReason === "error" ? "stop" : message.stopReason;
  await steps.completeRequest({
    toolCalls: callParts.map((part) => ({
      id: part.id,
      name: part.name,
      arguments: JSON.stringify(part.arguments),
    })),
    native: { key: "pi", message: { ...message, stopReason } },
    usage: getUsage(message),
    finishReason,
  });
}
