import type { ClientFeature, CommandName, RetrySettings } from "../context/adapter-protocol.js";
import type { ClientTestContext } from "../context/test-context.js";

/** The metadata and settings of a client case. */
export interface CaseOptions {
  /** The ids of the requirements that the case checks. */
  readonly covers: readonly string[];
  /** The adapter commands that the case sends. The case is not applicable to an adapter that lacks one. */
  readonly needs: readonly CommandName[];
  /** The case is not applicable to an adapter that does not list this feature. */
  readonly feature?: ClientFeature;
  /** Overrides the default retry settings: 60 s timeouts, and at most 50 ms between attempts. */
  readonly retrySettings?: Partial<RetrySettings>;
}

/** A conformance case for one client behavior. */
export interface ClientCase extends CaseOptions {
  readonly id: string;
  run(context: ClientTestContext): Promise<void>;
}

/** Defines a client case. */
export function defineCase(id: string, options: CaseOptions, run: ClientCase["run"]): ClientCase {
  return { id, ...options, run };
}
