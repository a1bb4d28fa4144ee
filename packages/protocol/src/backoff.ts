/** The bounds of an exponential backoff, in milliseconds. */
export interface BackoffOptions {
  /** The upper bound of the delay before the first retry. */
  readonly initialDelayMs: number;
  /** The upper bound of every delay. */
  readonly maxDelayMs: number;
}

/**
 * Computes the delay before a retry, in milliseconds. The upper bound doubles with each retry, and random
 * jitter subtracts up to half of it, so that callers that failed together do not retry together.
 *
 * @param retryIndex - 0 for the first retry.
 */
export function computeBackoffMs(retryIndex: number, { initialDelayMs, maxDelayMs }: BackoffOptions): number {
  return Math.round(Math.min(initialDelayMs * 2 ** retryIndex, maxDelayMs) * (1 - Math.random() / 2));
}
