import type { TestHost } from "./kit/host.js";
import type { ScriptedModel } from "./kit/model.js";
import type { TestSession } from "./kit/session.js";
import type { Need } from "./needs.js";

/** The fixtures passed to a case. */
export interface CaseContext {
  readonly host: TestHost;
  /** A new session, created for this case. */
  readonly session: TestSession;
  /** The scripted model of `session`. */
  readonly model: ScriptedModel;
}

/** The requirements that a case covers, and how it is scheduled. */
export interface CaseSpec {
  /** The ids of the requirements that the case checks. */
  readonly covers: readonly string[];
  /** Preconditions on the agent and the run. Concurrent cases that need `restarts` share each restart. */
  readonly needs?: readonly Need[];
  /** Runs with no concurrent cases. @defaultValue false */
  readonly exclusive?: boolean;
  /** Also runs against a real model. @defaultValue false */
  readonly live?: boolean;
  /** Scheduled first, because it spends most of its time waiting. @defaultValue false */
  readonly slow?: boolean;
}

/** A test of one host behavior. The invariants are also checked on the trace of each of its sessions. */
export interface HostCase extends CaseSpec {
  /** A path-like id, such as `steer/during-tool`. */
  readonly id: string;
  readonly needs: readonly Need[];
  /** The CLI arguments that reproduce the case. Defaults to `--select` with its id. */
  readonly rerunArguments?: readonly string[];
  /** Returns smaller variants that may reproduce a failure, smallest first. */
  listShrinkCandidates?(): HostCase[];
  run(context: CaseContext): Promise<void>;
}

/** Defines a host conformance case. */
export function defineCase(id: string, spec: CaseSpec, run: HostCase["run"]): HostCase {
  return { id, needs: [], ...spec, run };
}
