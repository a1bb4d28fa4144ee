/** Options of {@link WaitSet.waitUntil}. */
export interface WaitUntilOptions<Fallback> {
  /** Timeout in milliseconds. `Infinity` disables it. */
  readonly timeoutMs: number;
  /** Called on timeout. The wait resolves with its return value, or rejects with the error that it throws. */
  readonly onTimeout: () => Fallback;
}

interface PendingWait {
  readonly evaluate: () => void;
  readonly timer: NodeJS.Timeout | undefined;
}

/** A condition variable: pending waits re-evaluate their conditions on each `notify()`, with no polling. */
export class WaitSet {
  readonly #pendingWaits = new Set<PendingWait>();

  /**
   * Calls `condition` now and on each `notify()`. Resolves with its first truthy return value, or rejects with
   * the first error that it throws.
   */
  waitUntil<T, Fallback = never>(
    condition: () => T | false | undefined,
    { timeoutMs, onTimeout }: WaitUntilOptions<Fallback>,
  ): Promise<T | Fallback> {
    const { promise, resolve, reject } = Promise.withResolvers<T | Fallback>();
    const evaluate = (hasTimedOut = false) => {
      try {
        const value = hasTimedOut ? onTimeout() : condition();
        if (!value && !hasTimedOut) return;
        resolve(value as T | Fallback);
      } catch (error) {
        reject(error);
      }
      this.#pendingWaits.delete(wait);
      clearTimeout(timer);
    };
    const timer = Number.isFinite(timeoutMs) ? setTimeout(() => evaluate(true), timeoutMs) : undefined;
    const wait = { evaluate, timer };
    this.#pendingWaits.add(wait);
    evaluate();
    return promise;
  }

  /** Synchronously re-evaluates the condition of every pending wait, oldest first. */
  notify(): void {
    for (const { evaluate } of this.#pendingWaits) evaluate();
  }

  /** Restarts the timeout of every pending wait. */
  resetTimeouts(): void {
    for (const { timer } of this.#pendingWaits) timer?.refresh();
  }
}
