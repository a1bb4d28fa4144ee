import { setTimeout } from "node:timers/promises";
import { FinishReason } from "@midturn/protocol";
import { HarnessError, type TokenUsage, type TurnContext } from "../harness.js";
import { checkFinishReason } from "./finish-reasons.js";
import { HttpObserver } from "./http-observer.js";
import { getRetryDelayMs } from "./provider-errors.js";
import type { Summarizer, Summary } from "./summarizer.js";
import { createSummaryPrompt, truncateMiddle } from "./transcript-text.js";
import { normalizeUsage, readEventUsage } from "./usage.js";

const minChunkLength = 512;
const maxRetries = 3;
const requestTimeoutMs = 600_000;
const tokenFields = [
  "inputTokens",
  "outputTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
  "reasoningTokens",
] as const;

/** The sizes that bound a summary and its requests. */
export interface SummaryLimits {
  /** Maximum number of transcript characters in one request. It is halved after each context overflow. */
  readonly chunkLength: number;
  readonly maxSummaryLength: number;
  readonly maxOutputTokens: number;
}

/**
 * Summarizes a transcript of any size: each request contains the previous summary and the next chunk. A request that
 * overflows is retried with half the chunk. If the model refuses a chunk or returns no text, an excerpt replaces
 * the summary, so that no content can block a session.
 *
 * @throws HarnessError if the provider is still unavailable after retries, or refuses the credentials.
 */
export async function summarizeInChunks(
  turn: TurnContext,
  summarize: Summarizer,
  transcript: string,
  limits: SummaryLimits,
): Promise<Summary> {
  let { chunkLength, maxOutputTokens } = limits;
  let summary = "";
  let usage: TokenUsage | undefined;
  for (let offset = 0; offset < transcript.length;) {
    const chunk = transcript.slice(offset, offset + chunkLength);
    const summaryPrefix =
      summary && `Summary of the earlier part: ${truncateMiddle(summary, chunkLength)}\n\n`;
    const input = (summaryPrefix + chunk).toWellFormed();
    let result: Summary = { text: "" };
    try {
      result = await requestSummary(turn, summarize, input, maxOutputTokens);
    } catch (error) {
      if (!isCausedByContent(error)) throw error;
      if (error.code === "context_overflow" && chunk.length > minChunkLength) {
        chunkLength = Math.ceil(chunk.length / 2);
        // Some providers count the output limit against the context window.
        maxOutputTokens = Math.min(maxOutputTokens, Math.ceil(chunkLength / 2));
        continue;
      }
    }
    summary = truncateMiddle(result.text.trim() || input, limits.maxSummaryLength);
    usage = addUsage(usage, result.usage);
    offset += chunk.length;
  }
  return { text: summary, usage };
}

async function requestSummary(
  turn: TurnContext,
  summarize: Summarizer,
  transcript: string,
  maxOutputTokens: number,
): Promise<Summary> {
  const prompt = createSummaryPrompt(transcript, maxOutputTokens);
  for (let retryIndex = 0; ; retryIndex++) {
    // Rejects if another host has taken over the turn.
    await turn.emit();
    const signal = AbortSignal.any([turn.signal, AbortSignal.timeout(requestTimeoutMs)]);
    const httpObserver = new HttpObserver();
    let eventUsage: TokenUsage | undefined;
    const observeEvent = (event: unknown) => {
      eventUsage = { ...eventUsage, ...readEventUsage(event) };
    };
    try {
      const result = await httpObserver.run(() =>
        summarize({ transcript, prompt, maxOutputTokens, signal, turn, observeEvent }),
      );
      turn.signal.throwIfAborted();
      if (typeof result === "string") return { text: result };
      const isRefusal = checkFinishReason(result.finishReason, false) === FinishReason.CONTENT_FILTER;
      return { text: isRefusal ? "" : result.text, usage: normalizeUsage(result.usage, eventUsage) };
    } catch (cause) {
      turn.signal.throwIfAborted();
      const error = cause instanceof HarnessError ? cause : httpObserver.toProviderError(cause);
      const delayMs = retryIndex < maxRetries ? getRetryDelayMs(error, retryIndex) : undefined;
      if (delayMs === undefined) throw error;
      await setTimeout(delayMs, undefined, { signal: turn.signal });
    }
  }
}

/** Whether the provider rejected this request's content, as opposed to its credentials, quota or model id. */
function isCausedByContent(error: unknown): error is HarnessError {
  if (!(error instanceof HarnessError)) return false;
  const { statusCode, status = statusCode } = Object(error.cause);
  return (
    error.code === "context_overflow" || (error.code === "provider_refused" && [400, 422].includes(status))
  );
}

function addUsage(total: TokenUsage | undefined, usage: TokenUsage | undefined): TokenUsage | undefined {
  if (!total || !usage) return total ?? usage;
  const sums = tokenFields
    .filter((field) => (total[field] ?? usage[field]) !== undefined)
    .map((field) => [field, (total[field] ?? 0) + (usage[field] ?? 0)]);
  return { ...usage, ...Object.fromEntries(sums) };
}
