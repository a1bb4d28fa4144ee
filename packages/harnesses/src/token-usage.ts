import type { TokenUsage } from "@midturn/sdk-server";

/** Token counts in which the cache and reasoning tokens may be part of the input and output, or additional. */
export interface TokenCounts extends TokenUsage {
  readonly totalTokens?: number | undefined;
}

/**
 * Converts `counts` so that the input includes the cache tokens and the output includes the reasoning tokens.
 * Agents differ in this, and `totalTokens` shows which convention applies.
 */
export function toInclusiveUsage({ totalTokens, ...counts }: TokenCounts): TokenUsage {
  const { inputTokens = 0, outputTokens = 0, cachedInputTokens = 0, cacheWriteTokens = 0 } = counts;
  const { reasoningTokens = 0 } = counts;
  const cacheTokens = cachedInputTokens + cacheWriteTokens;
  const uncountedTokens = totalTokens === undefined ? cacheTokens : totalTokens - inputTokens - outputTokens;
  const addedInputTokens = uncountedTokens >= cacheTokens ? cacheTokens : 0;
  const addedOutputTokens = uncountedTokens - addedInputTokens >= reasoningTokens ? reasoningTokens : 0;
  return {
    ...counts,
    inputTokens: inputTokens + addedInputTokens,
    outputTokens: outputTokens + addedOutputTokens,
  };
}
