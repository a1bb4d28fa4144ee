import type { CaseResult } from "../result.js";
import type { HostTarget } from "./kit/target.js";

export type { HostEnvironment, HostTarget, Launch } from "./kit/target.js";

/** Options of `certifyHost`. */
export interface CertifyHostOptions extends HostTarget {
  /** Globs of the case ids to run. Defaults to all cases. */
  readonly select?: readonly string[] | undefined;
  /** Ids or globs of cases that are expected to fail. */
  readonly knownFailing?: readonly string[] | undefined;
  /** Starts no more cases after the first unexpected failure. @defaultValue false */
  readonly failFast?: boolean | undefined;
  /** The host uses a real model. Runs only the cases that need no scripted model. @defaultValue false */
  readonly live?: boolean | undefined;
  /** Runs `count` random action sequences, with seeds starting at `seed`, instead of the standard cases. */
  readonly random?: { readonly count: number; readonly seed: number } | undefined;
  /** Runs one action sequence, as printed for a failed random case, instead of the standard cases. */
  readonly sequence?: string | undefined;
  /**
   * Timeout for each RPC and each wait, in milliseconds.
   * @defaultValue 15000, or 120000 if `live` is set
   */
  readonly timeoutMs?: number | undefined;
  /**
   * Timeout for `command` to print its ready line, and for each session's first model request, in milliseconds.
   * A case that exceeds it is `not_run`.
   * @defaultValue 60000
   */
  readonly startTimeoutMs?: number | undefined;
  /**
   * Timeout for the agent's retries, from the first of consecutive model errors, in milliseconds. A case that
   * exceeds it is `not_run`. With 0, `timeoutMs` applies to each retry delay, and exceeding it fails the case.
   * @defaultValue 120000
   */
  readonly retryTimeoutMs?: number | undefined;
  /** Maximum number of concurrent cases, not counting those whose agent waits to retry. @defaultValue 16 */
  readonly concurrency?: number | undefined;
  /**
   * Runs the cases that kill the host on a second instance of `command`, in parallel with the other cases.
   * @defaultValue false
   */
  readonly twoInstances?: boolean | undefined;
  /** The host's name in reports. Defaults to its command or URL. */
  readonly subject?: string | undefined;
  /**
   * The `midturn certify` arguments that select this host in rerun commands. Defaults to its command or URL.
   */
  readonly subjectArguments?: readonly string[] | undefined;
  /** Additional component versions to include in the report. */
  readonly versions?: Readonly<Record<string, string>> | undefined;
  /** Called with the number of cases, before the first one runs. */
  readonly onStart?: ((caseCount: number) => void) | undefined;
  /** Called with each warning from the probe turn, and when a case's agent is slow to start or to retry. */
  readonly onNotice?: ((message: string) => void) | undefined;
  /** Called with each case's result as soon as it is available. */
  readonly onCase?: ((result: CaseResult) => void) | undefined;
}
