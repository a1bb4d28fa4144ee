import type { LanguageModelV4Usage } from "@ai-sdk/provider";
import type { TokenUsage } from "../harness.js";

/**
 * Returns the usage to store, or `undefined` if it has no tokens.
 *
 * @param eventUsage - The usage in the provider's raw events, if observed. If set, it is the only source of a count
 * of 0, because client libraries substitute 0 for a count that the provider omitted.
 */
export function normalizeUsage(
  usage: TokenUsage | undefined,
  eventUsage?: TokenUsage,
): TokenUsage | undefined {
  const fields = Object.entries(usage ?? {}).filter(([, value]) => value || (value === 0 && !eventUsage));
  const mergedUsage: TokenUsage = { ...eventUsage, ...Object.fromEntries(fields) };
  return mergedUsage.inputTokens || mergedUsage.outputTokens ? mergedUsage : undefined;
}

/** Converts the usage of an AI SDK model. */
export function toTokenUsage({ inputTokens, outputTokens }: LanguageModelV4Usage): TokenUsage {
  return {
    inputTokens: inputTokens.total,
    outputTokens: outputTokens.total,
    cachedInputTokens: inputTokens.cacheRead,
    cacheWriteTokens: inputTokens.cacheWrite,
    reasoningTokens: outputTokens.reasoning,
  };
}

/** Returns the counts in a raw stream event of Anthropic or OpenAI, or in `{ usage }` of Gemini or Bedrock. */
export function readEventUsage(event: unknown): TokenUsage {
  const { message, response, usage = message?.usage ?? response?.usage } = Object(event);
  if (!usage) return {};
  const { cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWrite } = usage;
  const inputDetails = usage.prompt_tokens_details ?? usage.input_tokens_details;
  const outputDetails = usage.completion_tokens_details ?? usage.output_tokens_details;
  const counts = {
    // Anthropic's `input_tokens` excludes the cache.
    inputTokens:
      usage.prompt_tokens ?? (usage.input_tokens ?? Number.NaN) + (cacheRead ?? 0) + (cacheWrite ?? 0),
    outputTokens: usage.completion_tokens ?? usage.output_tokens,
    cachedInputTokens:
      cacheRead ?? inputDetails?.cached_tokens ?? usage.cachedContentTokenCount ?? usage.cacheReadInputTokens,
    cacheWriteTokens: cacheWrite ?? usage.cacheWriteInputTokens,
    reasoningTokens: outputDetails?.reasoning_tokens ?? usage.thoughtsTokenCount,
  };
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => Number.isFinite(count)));
}
