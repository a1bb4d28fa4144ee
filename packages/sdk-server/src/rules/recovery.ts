import { create } from "@bufbuild/protobuf";
import { FailureSchema, StepOutcome, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { countOpenRequests, isSuspended, listUnansweredCalls } from "./calls.js";
import type { Draft } from "./draft.js";
import { endStep, recordMissingResults } from "./steps.js";
import { endTurn } from "./turns.js";

/** The maximum number of resumes after crashes with no finished step in between. */
export const maxResumes = 3;

/** Takes over a turn that no harness is running: resumes it, or ends it. */
export function adoptTurn(draft: Draft): void {
  if (!draft.state.turn) return;
  const { stopping } = draft.turn;
  const { host, number } = draft.run;
  const isCleanHandover = !host || isOnlyAwaitingClient(draft);
  const crashCount = draft.run.crashes + (isCleanHandover ? 0 : 1);
  const claim = { host: draft.host.id, number: number + 1 };

  if (number === 0 || (draft.run.isUnstarted && !stopping)) {
    draft.updateRun(claim);
  } else if (stopping) {
    endTurn(draft, stopping.reason);
  } else if (!draft.hasFeature("resumes_turns")) {
    endTurn(draft, TurnEndReason.LOST);
  } else if (crashCount > maxResumes) {
    const message = `The host crashed ${crashCount} times during this step.`;
    endTurn(draft, TurnEndReason.FAILED, create(FailureSchema, { code: "host_crashed", message }));
  } else {
    const hasSuspendedCall = listUnansweredCalls(draft).some(({ id }) => isSuspended(draft, id));
    if (hasSuspendedCall) recordMissingResults(draft, ToolOutcome.UNKNOWN);
    else endStep(draft, StepOutcome.ABANDONED);
    draft.updateRun({ ...claim, crashes: crashCount, retake: true });
  }
}

/** Releases a draining host's turn that is only waiting for clients, because that wait could exceed any timeout. */
export function releaseTurnIfAwaitingClient(draft: Draft): void {
  if (draft.canHandOver && isOnlyAwaitingClient(draft)) draft.releaseTurn();
}

function isOnlyAwaitingClient(draft: Draft): boolean {
  const openRequestCount = countOpenRequests(draft.turn);
  return openRequestCount > 0 && openRequestCount === listUnansweredCalls(draft).length;
}
