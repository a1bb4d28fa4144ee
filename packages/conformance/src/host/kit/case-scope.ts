import { CaseTimeoutError } from "../../assertion-error.js";
import type { TimelineEntry } from "../../result.js";
import { WaitSet } from "../../wait-set.js";
import type { RecordedCall } from "./recorded-call.js";

const maxTimelineLength = 500;

/** The state of one running case: recorded calls, timeline, pending waits and cleanup functions. */
export class CaseScope {
  readonly timeoutMs: number;
  readonly calls: RecordedCall[] = [];
  readonly timeline: TimelineEntry[] = [];
  /** The `performance.now()` of each kill of the host. */
  readonly crashTimes: number[] = [];
  /** Called when a wait with the default timeout expires. Returning true restarts that timeout. */
  shouldExtendWait: ((expected: string) => boolean) | undefined;
  readonly #startedAt = performance.now();
  readonly #waits = new WaitSet();
  readonly #cleanups: (() => void)[] = [];
  #failure: unknown;

  constructor(timeoutMs: number) {
    this.timeoutMs = timeoutMs;
  }

  /** Milliseconds since the case started. */
  get elapsedMs(): number {
    return Math.round(performance.now() - this.#startedAt);
  }

  /** Appends a timeline entry, evicting the oldest beyond `maxTimelineLength`, and notifies pending waits. */
  record(lane: TimelineEntry["lane"], summary: string, detail?: string): void {
    this.timeline.push({ atMs: this.elapsedMs, lane, summary, ...(detail && { detail }) });
    if (this.timeline.length > maxTimelineLength) this.timeline.shift();
    this.notify();
  }

  /** Re-evaluates the condition of every pending wait. */
  notify(): void {
    this.#waits.notify();
  }

  /**
   * Restarts the timeout of every pending wait, so that a host that retries with backoff does not time out.
   */
  resetTimeouts(): void {
    this.#waits.resetTimeouts();
  }

  /** Resolves with the first truthy result of `condition`. `expected` describes it in the timeout error. */
  waitUntil<T>(
    expected: string,
    condition: () => T | undefined | false,
    explicitTimeoutMs?: number,
  ): Promise<T> {
    const timeoutMs = explicitTimeoutMs ?? this.timeoutMs;
    const onTimeout = () => {
      if (explicitTimeoutMs === undefined && this.shouldExtendWait?.(expected))
        return this.waitUntil(expected, condition);
      throw new CaseTimeoutError(expected, `a timeout after ${timeoutMs} ms`);
    };
    const checkCondition = () => {
      this.throwIfFailed();
      return condition();
    };
    // The inner promise of an extended wait is flattened at run time.
    return this.#waits.waitUntil(checkCondition, { timeoutMs, onTimeout }) as Promise<T>;
  }

  /** Fails the case asynchronously, rejecting its pending waits. Only the first error is kept. */
  fail(error: unknown): void {
    this.#failure ??= error;
    this.notify();
  }

  /** Throws the error passed to {@link fail}, if any. */
  throwIfFailed(): void {
    if (this.#failure) throw this.#failure;
  }

  /** Registers `cleanup` to run when the case ends. */
  defer(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  /** Rejects every pending wait, and runs the cleanup functions. */
  close(): void {
    this.fail(new Error("The case has ended."));
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }
}
