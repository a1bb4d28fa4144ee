import { Code, ConnectError } from "@connectrpc/connect";
import type { Capabilities } from "@midturn/protocol";
import { isPermanentError, type MidturnError, toMidturnError } from "./errors.js";
import type { Rpc } from "./rpc.js";

/** Returns the idle timeout of a stream, in milliseconds: two heartbeat intervals plus one second. */
export function getIdleTimeoutMs(capabilities: Capabilities | undefined): number {
  return 2 * (capabilities?.heartbeatIntervalMs || 30_000) + 1_000;
}

/**
 * Runs `attempt` until it resolves, with backoff between failures. Rejects on a permanent error, when
 * `onFailure` throws, or when `signal` aborts. `timeoutMultiplier` scales the attempt's idle timeout. It doubles
 * while attempts time out, so that a large frame can arrive over a slow connection.
 */
export async function retryWithBackoff<T>(
  rpc: Rpc,
  signal: AbortSignal | undefined,
  runAttempt: (timeoutMultiplier: number) => Promise<T>,
  onFailure?: (error: MidturnError) => void,
): Promise<T> {
  let timeoutMultiplier = 1;
  for (let failureCount = 0; ; failureCount++) {
    const startTime = performance.now();
    try {
      return await runAttempt(timeoutMultiplier);
    } catch (cause) {
      signal?.throwIfAborted();
      const error = toMidturnError(cause);
      if (isPermanentError(error)) throw error;
      timeoutMultiplier = error.code === Code.DeadlineExceeded ? Math.min(8, timeoutMultiplier * 2) : 1;
      // Reset the backoff by duration, not by frames received: a host may accept each stream and close it at once.
      if (performance.now() - startTime > rpc.maxDelayMs) failureCount = 0;
      onFailure?.(error);
      await rpc.waitBeforeRetry(failureCount, signal, error);
    }
  }
}

/** Creates the error for a stream that ended unexpectedly, as when the host shuts down. */
export function createStreamEndedError(): ConnectError {
  return new ConnectError("the stream ended", Code.Unavailable);
}
