/** The result of a run. Every report is rendered from it, and `--json` writes it unchanged. */
export interface RunResult {
  /** `host` and `client` runs can certify. A `live` run tests a host with a real model, and never certifies. */
  readonly kind: "host" | "client" | "live";
  /** The subject under test: a harness name, a command or a URL. It never contains a credential. */
  readonly subject: string;
  /** The versions of the suite, the protocol, Node and, where known, the subject. */
  readonly versions: Readonly<Record<string, string>>;
  /** The run's settings, such as the protocol and the provider format. */
  readonly settings: Readonly<Record<string, string>>;
  /** The agent's declared `Capabilities`, as Protobuf JSON. */
  readonly capabilities?: unknown;
  /** The run's start time, in ISO 8601 format. */
  readonly startTime: string;
  readonly durationMs: number;
  /** The error that prevented the run from starting or finishing, if any. */
  readonly error?: string;
  /** The configuration problems that the probe turn found, each with its fix. Unset if none. */
  readonly warnings?: readonly string[];
  readonly certified: boolean;
  /** Whether the run selected only a subset of the cases, which cannot certify. */
  readonly narrowed?: boolean;
  readonly levels: readonly LevelResult[];
  /** The features outside every level that a certified run verified, such as `compaction`. Unset if none. */
  readonly features?: readonly string[];
  /** Every case of the suite, including those that were not selected. */
  readonly cases: readonly CaseResult[];
}

/** A certification level. Hosts have four, and clients have one. */
export type Level = "core" | "steering" | "durable" | "full" | "client";

/** The status of one certification level. */
export interface LevelResult {
  readonly level: Level;
  /** `not_applicable`: the subject does not declare the level. `unverified`: an applicable case was not run. */
  readonly status: "certified" | "failed" | "unverified" | "not_applicable";
  /** The explanation of any status other than `certified`. */
  readonly reason?: string;
}

/** `not_applicable`: the subject lacks a capability that the case needs. `not_run`: applicable, but not run. */
export type Outcome = "passed" | "failed" | "not_applicable" | "not_run";

/** The result of one case. */
export interface CaseResult {
  /** A path-like id, such as `steer/during-tool`. */
  readonly id: string;
  /** The ids of the requirements that the case covers. */
  readonly requirements: readonly string[];
  readonly outcome: Outcome;
  /** The reason for the outcome `not_applicable` or `not_run`. */
  readonly reason?: string;
  /** Whether the case covers only SHOULD requirements, and therefore affects no level. */
  readonly advisory?: boolean;
  /** Whether `select` excludes the case. */
  readonly unselected?: boolean;
  /** Whether a wait timed out. With `not_run`, the agent was still starting or retrying. */
  readonly timedOut?: boolean;
  /** Whether the known-failing file lists the case. */
  readonly knownFailing?: boolean;
  readonly durationMs: number;
  readonly failure?: CaseFailure;
  readonly timeline: readonly TimelineEntry[];
}

/** The details of a failed case. */
export interface CaseFailure {
  /** The ids of the violated requirements: those that the case covers, or those of a global invariant. */
  readonly requirements: readonly string[];
  readonly expected: string;
  readonly actual: string;
  /** The shell command that runs this case again. */
  readonly rerun: string;
}

/** One recorded call, event, agent message, model request, tool run or process action of a case. */
export interface TimelineEntry {
  /** Milliseconds since the case started. */
  readonly atMs: number;
  readonly lane: "call" | "event" | "agent" | "model" | "tool" | "process";
  /** A one-line description. It can contain untrusted text from the subject, so reports must escape it. */
  readonly summary: string;
  /** Additional detail, such as a request's items. */
  readonly detail?: string;
}
