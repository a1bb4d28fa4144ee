import { CaseAssertionError } from "../../assertion-error.js";
import type { TimelineEntry } from "../../result.js";
import { truncateText } from "../../text/truncate.js";
import { WaitSet } from "../../wait-set.js";

/** Throws a `CaseAssertionError` unless `condition` is truthy. */
export function assertCondition(condition: unknown, expected: string, actual: string): asserts condition {
  if (!condition) throw new CaseAssertionError(expected, actual);
}

/** Bounds the timeline's size if a client is in an infinite loop. */
const maxTimelineEntries = 1_000;

/** The timeline and pending waits of one case. Each recorded entry re-evaluates the waits. */
export class Trace {
  readonly timeline: TimelineEntry[] = [];
  /** The first error passed to `fail`. */
  failure: unknown;
  /** Whether a `waitUntil` call timed out. */
  timedOut = false;
  readonly #startTime = performance.now();
  readonly #waits = new WaitSet();
  readonly #timeoutMs: number;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** Returns the milliseconds since the case started. */
  getElapsedMs(): number {
    return Math.round(performance.now() - this.#startTime);
  }

  /** Appends a timeline entry, unless the case has failed or the timeline is full. */
  record(lane: TimelineEntry["lane"], summary: string, detail?: string): void {
    if (this.timeline.length < maxTimelineEntries && !this.failure) {
      this.timeline.push({
        atMs: this.getElapsedMs(),
        lane,
        summary: truncateText(summary, 200),
        detail: detail && truncateText(detail, 4_000),
      });
    }
    this.notify();
  }

  /** Re-evaluates pending waits in a microtask, after the caller has finished its synchronous updates. */
  notify(): void {
    queueMicrotask(() => this.#waits.notify());
  }

  /** Rejects all pending and future waits with the first `failure` passed. */
  fail(failure: unknown): void {
    this.failure ??= failure;
    this.notify();
  }

  /** Resolves with the first truthy value of `condition`, or with `undefined` after `timeoutMs`. */
  tryWaitUntil<T>(timeoutMs: number, condition: () => T | false | undefined): Promise<T | undefined> {
    const evaluate = () => {
      if (this.failure) throw this.failure;
      return condition() || undefined;
    };
    return this.#waits.waitUntil(evaluate, { timeoutMs, onTimeout: evaluate });
  }

  /** Resolves with the first truthy value of `condition`, or fails the case after its timeout. */
  async waitUntil<T>(
    expected: string,
    condition: () => T | false | undefined,
    describeActual?: () => string,
  ): Promise<T> {
    const value = await this.tryWaitUntil(this.#timeoutMs, condition);
    this.timedOut ||= !value;
    assertCondition(
      value,
      expected,
      `After ${this.#timeoutMs} ms, ${describeActual?.() ?? "the condition was not met."}`,
    );
    return value;
  }
}
