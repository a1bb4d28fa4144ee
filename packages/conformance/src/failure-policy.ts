import { isKnownFailing } from "./known-failing.js";
import { getRequirement } from "./requirements/index.js";
import type { CaseResult } from "./result.js";

/** Whether a case covers only SHOULD requirements. */
export function isAdvisory({ covers }: { readonly covers: readonly string[] }): boolean {
  return covers.every((id) => getRequirement(id)?.level === "SHOULD");
}

/** The options of a run that determine whether a failure halts it. */
export interface FailurePolicyOptions {
  readonly failFast?: boolean | undefined;
  readonly knownFailing?: readonly string[] | undefined;
}

/** Decides when a run of either suite starts no more cases. */
export class FailurePolicy {
  /** The reason that no more cases are started, if any. */
  haltReason: string | undefined;
  readonly #options: FailurePolicyOptions;
  readonly #maxTimeoutCount: number;
  #timeoutCount = 0;

  constructor(options: FailurePolicyOptions, maxTimeoutCount: number) {
    this.#options = options;
    this.#maxTimeoutCount = maxTimeoutCount;
  }

  /** Halts the run, unless it is already halted. */
  halt(reason: string): void {
    this.haltReason ??= reason;
  }

  /** Counts a case that timed out, and halts the run at `maxTimeoutCount`. */
  recordTimeout(): void {
    if (++this.#timeoutCount >= this.#maxTimeoutCount)
      this.halt(`${this.#maxTimeoutCount} earlier cases timed out.`);
  }

  /** With `failFast`, halts the run if `result` is a failure that is neither advisory nor known. */
  recordResult({ id, outcome, advisory }: CaseResult): void {
    const { failFast, knownFailing = [] } = this.#options;
    if (failFast && outcome === "failed" && !advisory && !isKnownFailing(id, knownFailing))
      this.halt("An earlier case failed (--fail-fast).");
  }
}
