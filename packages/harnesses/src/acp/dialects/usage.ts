import type { TokenUsage } from "@midturn/sdk-server";
import { z } from "zod";
import { toInclusiveUsage } from "../../token-usage.js";

const tokenCount = z.int().nonnegative().optional().catch(undefined);

// `usage` is an unstable field of ACP, which the SDK neither types nor validates.
const usageSchema = z.object({
  totalTokens: tokenCount,
  inputTokens: z.int().nonnegative(),
  outputTokens: z.int().nonnegative(),
  cachedReadTokens: tokenCount,
  cachedWriteTokens: tokenCount,
  thoughtTokens: tokenCount,
});

/** Converts an ACP `usage` object. Returns undefined if it is invalid, or all zero, which agents send for unknown. */
export function readUsage(value: unknown): TokenUsage | undefined {
  const { data: usage } = usageSchema.safeParse(value);
  if (!usage || !Object.values(usage).some(Boolean)) return undefined;
  const { cachedReadTokens, cachedWriteTokens, thoughtTokens, ...counts } = usage;
  return toInclusiveUsage({
    ...counts,
    cachedInputTokens: cachedReadTokens,
    cacheWriteTokens: cachedWriteTokens,
    reasoningTokens: thoughtTokens,
  });
}

/** Adds up the token counts of two model requests. A count that neither has stays unset. */
export function addUsage(total: TokenUsage | undefined, usage: TokenUsage): TokenUsage {
  const sum: Record<string, unknown> = { ...total };
  for (const [name, count] of Object.entries(usage)) {
    if (typeof count === "number") sum[name] = Number(sum[name] ?? 0) + count;
  }
  return sum;
}
