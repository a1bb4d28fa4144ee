import { create } from "@bufbuild/protobuf";
import {
  type Failure,
  FailureCode,
  FailureSchema,
  FinishReason,
  MessageState,
  StepOutcome,
  ToolOutcome,
  TurnEndedSchema,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import { TurnRecordSchema } from "../records.js";
import type { Finish } from "./commands.js";
import type { Draft } from "./draft.js";
import { detachSteer } from "./fallback.js";
import { holdQueue } from "./queue.js";
import { resolveTakenMessages } from "./receipts.js";
import { endStep, stopTurnAtLimit } from "./steps.js";
import { canTake, hasInferredReceipts, takeMessages } from "./take.js";

/** Handles the end of a harness run. Checking for waiting steers and ending the turn are atomic. */
export function finishRun(draft: Draft, { failure, timedOut }: Finish): void {
  const { stopping } = draft.turn;
  if (stopping) {
    endStep(draft, StepOutcome.CUT, {
      missingResultOutcome: timedOut ? ToolOutcome.UNKNOWN : ToolOutcome.CANCELLED,
    });
    endTurn(draft, stopping.reason);
  } else if (failure) {
    endTurn(draft, TurnEndReason.FAILED, failure);
  } else {
    endStep(draft, StepOutcome.FINISHED);
    const { finishReason } = draft.run;
    if (finishReason === FinishReason.LENGTH || finishReason === FinishReason.CONTENT_FILTER)
      endIncompleteTurn(draft);
    else if (!extendTurn(draft)) endTurn(draft, TurnEndReason.COMPLETED);
  }
}

/** Ends a turn whose last response was truncated or filtered. */
function endIncompleteTurn(draft: Draft): void {
  // The model responded, which is sufficient for an inferred receipt.
  if (hasInferredReceipts(draft.agent)) resolveTakenMessages(draft, { completed: true });
  if (draft.run.finishReason === FinishReason.LENGTH) {
    stopTurnAtLimit(draft);
    endTurn(draft, TurnEndReason.LIMIT);
  } else {
    const message = "The model refused to answer, or the provider's content filter removed the answer.";
    endTurn(
      draft,
      TurnEndReason.FAILED,
      create(FailureSchema, { code: FailureCode.CONTENT_FILTERED, message }),
    );
  }
}

/** Ends the running turn, and resolves the state of its remaining messages. */
export function endTurn(draft: Draft, reason: TurnEndReason, failure?: Failure): void {
  const completed = reason === TurnEndReason.COMPLETED;
  const hasMissedSteers = completed && !draft.isDraining && draft.run.stepsUsed < draft.agent.maxSteps;
  const takenMessages = draft.getMessagesInState(MessageState.PROCESSING);
  endStep(draft, StepOutcome.CUT);
  resolveTakenMessages(draft, { completed, failure });

  const isUnconfirmed = (message: UserMessage) =>
    draft.getRecord(message).message?.state === MessageState.UNCONFIRMED;
  const hasUnconfirmedInput = reason === TurnEndReason.LOST && takenMessages.some(isUnconfirmed);
  const holdReason = failure ? "turn_failed" : hasUnconfirmedInput ? "turn_lost" : undefined;
  if (holdReason) holdQueue(draft, holdReason, failure);
  for (const steer of draft.getMessagesInState(MessageState.STEERING)) {
    detachSteer(draft, draft.getRecord(steer), hasMissedSteers ? "steer_undelivered" : "turn_ended");
  }

  const { turn, run, nextSequence: endSequence } = draft;
  const ended = create(TurnEndedSchema, { reason, failure, finishReason: run.finishReason });
  draft.emit({ case: "turnEnded", value: ended });
  draft.turns.push(
    create(TurnRecordSchema, {
      turn: { ...turn, ended },
      startSequence: run.startSequence,
      endSequence,
      holdReason,
    }),
  );
  draft.state.run = undefined;
}

/** Starts another run in the same turn, if there are steers that it can take. Returns whether it did. */
function extendTurn(draft: Draft): boolean {
  if (!draft.hasFeature("extends_turns") || (draft.isDraining && !draft.hasFeature("resumes_turns")))
    return false;
  // The run has ended, so an unresolved take can no longer be retried in it.
  draft.updateRun({ retake: false });
  if (!canTake(draft.state, draft.agent)) return false;
  if (hasInferredReceipts(draft.agent)) resolveTakenMessages(draft, { completed: true });
  draft.updateRun({ number: draft.run.number + 1 });
  takeMessages(draft);
  return true;
}
