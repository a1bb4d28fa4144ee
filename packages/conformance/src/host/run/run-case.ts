import { ConnectError } from "@connectrpc/connect";
import { TurnEndReason } from "@midturn/protocol";
import { CaseAssertionError, CaseTimeoutError } from "../../assertion-error.js";
import type { CaseFailure, CaseResult } from "../../result.js";
import type { HostCase } from "../define-case.js";
import { checkInvariants, checkReadConsistency } from "../invariants/index.js";
import { describeError } from "../kit/describe.js";
import type { TestHost } from "../kit/host.js";
import type { TestSession } from "../kit/session.js";
import { SkipError } from "../kit/skip.js";
import { DelayTimeoutError } from "./delays.js";

/** The result of one execution of a case, without its id, requirements and rerun command. */
export interface Attempt
  extends Pick<CaseResult, "outcome" | "reason" | "durationMs" | "timeline" | "timedOut" | "unselected"> {
  readonly failure?: Omit<CaseFailure, "rerun">;
}

/** Runs a case, runs its sessions until they are idle, and checks the invariants on their traces. */
export async function runCase(hostCase: HostCase, host: TestHost): Promise<Attempt> {
  const { scope } = host;
  const createAttempt = (attempt: Omit<Attempt, "durationMs" | "timeline">): Attempt => ({
    ...attempt,
    durationMs: scope.elapsedMs,
    timeline: [...scope.timeline],
  });
  try {
    const session = await host.openSession();
    await hostCase.run({ host, session, model: session.model });
    for (const trackedSession of host.trackedSessions) await finishSession(trackedSession, host);
    scope.throwIfFailed();
    return createAttempt({ outcome: "passed" });
  } catch (error) {
    if (error instanceof SkipError) return createAttempt({ outcome: error.outcome, reason: error.message });
    const assertionError = toAssertionError(error, host);
    if (assertionError instanceof DelayTimeoutError)
      return createAttempt({ outcome: "not_run", reason: assertionError.reason, timedOut: true });
    const { requirements = hostCase.covers, expected, actual } = assertionError;
    return createAttempt({
      outcome: "failed",
      failure: { requirements, expected, actual },
      ...(error instanceof CaseTimeoutError && { timedOut: true }),
    });
  } finally {
    scope.close();
  }
}

async function finishSession(session: TestSession, host: TestHost): Promise<void> {
  const isSubscribed = session.log.isSubscribed;
  if (isSubscribed) {
    await session.runUntilIdle();
    if (hasUncheckedHistory(session)) await session.runTurn();
    await checkReadConsistency(session);
  }
  checkInvariants(host, session, isSubscribed);
}

// If the last turn did not complete, one more turn exposes the resulting history in a model request. It is
// also a barrier, after which any late events of the earlier turn have been received.
function hasUncheckedHistory({ log, model }: TestSession): boolean {
  return (
    model.exchanges.length > 0 && log.getEvents("turnEnded").at(-1)?.value.reason !== TurnEndReason.COMPLETED
  );
}

function toAssertionError(error: unknown, host: TestHost): CaseAssertionError {
  if (error instanceof CaseAssertionError && !(error instanceof CaseTimeoutError)) return error;
  // A timeout is often a symptom of an invariant violation, which is the more useful error to report.
  try {
    for (const session of host.trackedSessions) checkInvariants(host, session, false);
  } catch (cause) {
    if (cause instanceof CaseAssertionError) return cause;
  }
  if (error instanceof CaseAssertionError) return error;
  if (!(error instanceof ConnectError))
    return new CaseAssertionError("the case to complete without an exception", `${error}`);
  const method = host.scope.calls.find((call) => call.error === error)?.method ?? "the stream";
  return new CaseAssertionError(`${method} to succeed`, describeError(error));
}
