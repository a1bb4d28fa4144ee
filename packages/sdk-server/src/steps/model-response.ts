import type { Report, TokenUsage } from "../harness.js";
import { createSkippedResults } from "./finish-reasons.js";
import { type AssistantContent, attachNativeMessage } from "./prompt-parts.js";
import { type ModelToolCall, toToolCallPart } from "./tool-call.js";

/** The result of a model request. Its text and reasoning are reported with `appendOutput`. */
export interface ModelResponse {
  /** Each call needs an id that is unique in the response: see `ensureUniqueCallIds`. */
  readonly toolCalls: readonly ModelToolCall[];
  /** Omit the counts that the provider did not report, or see `StepEngine.observeEvent`. */
  readonly usage?: TokenUsage | undefined;
  /** A `FinishReason`, or a provider-specific reason such as `max_tokens`, `refusal` or `error`. */
  readonly finishReason?: string | undefined;
  /** The response as prompt parts, with the provider's signatures in their `providerOptions`. */
  readonly content?: AssistantContent | undefined;
  /** Instead of `content`: the framework's own JSON message, which `getNativeMessage` returns in later prompts. */
  readonly native?: { readonly key: string; readonly message: object } | undefined;
}

/** Returns a response's text and calls as prompt parts, without signatures. */
export function toPlainContent({ toolCalls }: ModelResponse, text: string): AssistantContent {
  return [{ type: "text", text }, ...toolCalls.map(toToolCallPart)];
}

/** Returns the reports that store a response's signatures, its calls, and the results of calls that must not run. */
export function toResponseReports(response: ModelResponse, text: string): Report[] {
  const { toolCalls, finishReason, native, content = [] } = response;
  const parts = native
    ? attachNativeMessage(toPlainContent(response, text), native.key, native.message)
    : content;
  const reports: Report[] = toolCalls.map((call) => ({ type: "toolCall", ...call }));
  if (parts.some(({ providerOptions }) => providerOptions))
    reports.unshift({ type: "providerData", data: JSON.stringify(parts) });
  return [...reports, ...createSkippedResults(toolCalls, finishReason)];
}
