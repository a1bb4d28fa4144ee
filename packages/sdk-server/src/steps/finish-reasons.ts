import { FinishReason, ToolOutcome } from "@midturn/protocol";
import type { Report } from "../harness.js";
import type { ModelToolCall } from "./tool-call.js";

/** The finish reason of a response that the provider could not complete. The request is retried. */
export const errorFinishReason = "error";

/** The providers' and the frameworks' names for each finish reason, in lower case. */
const aliases = {
  [FinishReason.STOP]: /^(stop|stop_sequence|end|end_turn|completed?|tool[-_]?(calls?|use)|function_call)$/,
  [FinishReason.LENGTH]: /^((model_)?length|max_(output_)?tokens|(model_context_window|context)_exceeded)$/,
  [FinishReason.CONTENT_FILTER]:
    /^(content[-_]filter(ed)?|refusal|sensitive|(image_)?(safety|prohibited_content)|recitation|blocklist|spii|guardrail_intervened)$/,
  [errorFinishReason]:
    /^((network_)?error|abort(ed)?|cancell?ed|interrupted|incomplete|other|insufficient_system_resource|(\w+_)?failed|malformed_\w+)$/,
};

const skippedCallOutputs = new Map<string | undefined, string>([
  [
    FinishReason.LENGTH,
    "The tool was not run: the response was truncated at the output token limit, so the call may be incomplete.",
  ],
  [FinishReason.CONTENT_FILTER, "The tool was not run: the response was refused or filtered."],
]);

/** Converts a provider's finish reason to a `FinishReason` or `"error"`. An unknown reason is returned unchanged. */
export function normalizeFinishReason(reason: string | undefined, hasToolCalls: boolean): string | undefined {
  if (!reason) return undefined;
  const [name = reason] =
    Object.entries(aliases).find(([, pattern]) => pattern.test(reason.toLowerCase())) ?? [];
  return name === FinishReason.STOP && hasToolCalls ? FinishReason.TOOL_CALLS : name;
}

/** Like `normalizeFinishReason`, for a response that is about to be used. @throws Error if the reason is an error. */
export function checkFinishReason(reason: string | undefined, hasToolCalls: boolean): string | undefined {
  const finishReason = normalizeFinishReason(reason, hasToolCalls);
  if (finishReason === errorFinishReason)
    throw new Error(`The response ended with the finish reason "${reason}".`);
  return finishReason;
}

/** Returns whether a response with this normalized reason ends its turn, without running its tool calls. */
export function isFinalReason(finishReason: string | undefined): boolean {
  return skippedCallOutputs.has(finishReason);
}

/** Returns a `SKIPPED` tool result, with the cause, for each call of a truncated or filtered response. */
export function createSkippedResults(
  calls: readonly ModelToolCall[],
  finishReason: string | undefined,
): Report[] {
  const output = skippedCallOutputs.get(finishReason);
  if (!output) return [];
  return calls.map(({ id }) => ({ type: "toolResult", callId: id, outcome: ToolOutcome.SKIPPED, output }));
}
