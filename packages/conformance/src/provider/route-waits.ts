import { addAbortListener } from "node:events";
import { WaitSet } from "../wait-set.js";

/** The timeout and abort signal of one wait. */
export interface WaitOptions {
  /** Timeout in milliseconds. `Infinity` disables it. @defaultValue the provider's `timeoutMs` */
  readonly timeoutMs?: number;
  /** Rejects the wait when it aborts. */
  readonly signal?: AbortSignal;
}

/** The pending waits of one route. Adds abort signals, and errors that describe the route, to a `WaitSet`. */
export class RouteWaits {
  readonly #waits = new WaitSet();
  readonly #timeoutMs: number;
  readonly #describeRoute: () => string;
  #failure: Error | undefined;

  constructor(timeoutMs: number, describeRoute: () => string) {
    this.#timeoutMs = timeoutMs;
    this.#describeRoute = describeRoute;
  }

  /** Resolves with the first value that `condition` returns, or rejects with the error that it throws. */
  waitUntil<T>(description: string, condition: () => T | undefined, options: WaitOptions = {}): Promise<T> {
    const { timeoutMs = this.#timeoutMs, signal } = options;
    const throwWaitError = (reason: string, cause?: unknown) => {
      throw new Error(`Failed to wait for ${description}: ${reason}. ${this.#describeRoute()}`, { cause });
    };
    const waitPromise = this.#waits.waitUntil(
      () => {
        if (signal?.aborted) throwWaitError("the wait was aborted", signal.reason);
        return condition() ?? (this.#failure && throwWaitError(this.#failure.message, this.#failure.cause));
      },
      { timeoutMs, onTimeout: () => throwWaitError(`timed out after ${timeoutMs} ms`) },
    );
    const abortListener = signal && addAbortListener(signal, () => this.notify());
    // The catch also prevents an unhandled rejection when a test fails early and abandons its waits.
    waitPromise.finally(() => abortListener?.[Symbol.dispose]()).catch(() => {});
    return waitPromise;
  }

  /** Re-evaluates every pending wait, oldest first. */
  notify(): void {
    this.#waits.notify();
  }

  /** Rejects every pending and future wait whose condition is not already met. */
  fail(reason: string, cause?: unknown): void {
    this.#failure ??= new Error(reason, { cause });
    this.notify();
  }
}
