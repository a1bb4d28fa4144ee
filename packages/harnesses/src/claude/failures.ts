import { FinishReason } from "@midturn/protocol";
import { HarnessError, toProviderError } from "@midturn/sdk-server";
import type { ResultFrame } from "./sdk.js";
import type { OpenStep } from "./step.js";

/** The `terminal_reason` values that indicate a context overflow that compaction could not resolve. */
const overflowReasons = ["prompt_too_long", "blocking_limit", "rapid_refill_breaker"];

/**
 * Returns the error of a failed prompt. `step` is the prompt's last step. Claude also reports an error for a
 * truncated or refused response and at `maxTurns`, but the host derives those end reasons from the step's reports.
 */
export function getPromptError(result: ResultFrame, step: OpenStep): Error | undefined {
  const isTruncated = step.finishReason === FinishReason.LENGTH && result.api_error === "max_output_tokens";
  const isRefused = step.finishReason === FinishReason.CONTENT_FILTER && result.stop_reason === "refusal";
  if (isTruncated || isRefused || isAtStepLimit(result)) return undefined;

  const errorText = step.response === "streaming" ? "the response stream ended prematurely." : step.error;
  const statusCode = result.api_error_status;
  const code = overflowReasons.includes(result.terminal_reason ?? "") && "context_length_exceeded";
  if (statusCode || code || errorText !== undefined)
    return toProviderError({ message: errorText ?? result.result, statusCode, code });
  if (!result.is_error) return undefined;
  return new Error(`Claude ended with ${result.subtype}: ${result.errors?.join(" ") ?? result.result}`);
}

/** Returns whether the prompt ended because of the SDK's `maxTurns` option. */
export function isAtStepLimit({ subtype }: ResultFrame): boolean {
  return subtype === "error_max_turns";
}

/** Creates the error for a failure that occurred before Claude received the prompt. */
export function createStartError(cause: unknown): HarnessError {
  const reason = cause instanceof Error ? cause.message : "its process exited";
  return new HarnessError("harness_start_failed", `Claude could not start: ${reason}`, { cause });
}
