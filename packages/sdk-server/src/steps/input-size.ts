import type { UserMessage } from "@midturn/protocol";
import { HarnessError, type TokenUsage } from "../harness.js";
import { bytesPerToken, estimateMessageBytes } from "./context.js";

// Some servers, such as Ollama, truncate a prompt to the context window and respond normally.

/** A truncated prompt can be a few tokens shorter than the context window. */
const truncationMarginTokens = 4;

/** Returns an error if `messages` alone are estimated to exceed `contextWindow`. */
export function getOversizedInputError(
  messages: readonly UserMessage[],
  contextWindow: number | undefined,
): HarnessError | undefined {
  const tokenCount = Math.round(estimateMessageBytes(messages) / bytesPerToken);
  if (!contextWindow || tokenCount <= contextWindow) return undefined;
  const message = `The input has about ${tokenCount} tokens, which exceeds contextWindow (${contextWindow}).`;
  return new HarnessError("context_overflow", message);
}

/** Returns whether `messages` could fill `contextWindow`, at one token for each byte and with instructions. */
export function mayFillContextWindow(
  messages: readonly UserMessage[],
  contextWindow: number | undefined,
): boolean {
  return contextWindow !== undefined && estimateMessageBytes(messages) > 0.75 * contextWindow;
}

/** Returns an error if a response's `usage` shows that its prompt was truncated to `contextWindow`. */
export function getTruncationError(
  usage: TokenUsage | undefined,
  contextWindow = 0,
): HarnessError | undefined {
  const { inputTokens = Number.NaN } = usage ?? {};
  // A higher count means that the server's own limit is above `contextWindow`.
  if (!(inputTokens <= contextWindow && inputTokens >= contextWindow - truncationMarginTokens))
    return undefined;
  const message = `The server truncated the input to ${inputTokens} tokens, which fills contextWindow (${contextWindow}).`;
  return new HarnessError("context_overflow", message);
}
