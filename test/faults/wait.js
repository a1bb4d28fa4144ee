import { setTimeout } from "node:timers/promises";

/** Exceeds the duration of any operation on a healthy host, even under load. */
const defaultTimeoutMs = 40_000;

/** Polls `condition` and returns its first truthy result, or `undefined` after `timeoutMs`. */
export async function waitUntil(condition, { timeoutMs = defaultTimeoutMs, intervalMs = 10 } = {}) {
  const deadlineMs = performance.now() + timeoutMs;
  while (performance.now() < deadlineMs) {
    const result = await condition();
    if (result) return result;
    await setTimeout(intervalMs);
  }
  return undefined;
}
