import { create } from "@bufbuild/protobuf";
import {
  type Failure,
  FailureSchema,
  isContextMessage,
  MessageState,
  QueueGroup,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import type { MessageRecord } from "../records.js";
import type { Draft } from "./draft.js";
import { type applyFallback, detachSteer } from "./fallback.js";
import { createFailedTransition, moveToQueue, type Transition } from "./queue.js";
import { assignInputStep } from "./steps.js";
import { isHoldingQueue } from "./stop.js";
import { hasInferredReceipts } from "./take.js";

/** The number of turns that may return a message undelivered before it fails. */
export const maxTries = 3;

/** Marks a taken message `DELIVERED`, which adds it to the transcript. */
export function markDelivered(draft: Draft, message: UserMessage): void {
  draft.updateMessage(message, {
    state: MessageState.DELIVERED,
    step: message.step || assignInputStep(draft),
  });
}

/** Requeues a taken message that is known not to be in the conversation. */
export function requeueUndelivered(
  draft: Draft,
  message: UserMessage,
  applySteerFallback: typeof applyFallback,
): void {
  const { turn } = draft;
  const record = createReturnedRecord(draft, message);
  const isSteer = !turn.messageIds.includes(message.id);
  if (isContextMessage(message)) {
    moveToQueue(draft, record, { state: MessageState.QUEUED });
  } else if (isHoldingQueue(turn)) {
    const fallbackReason = isSteer ? "turn_ended" : message.fallbackReason;
    moveToQueue(draft, record, { state: MessageState.HELD, reason: "turn_stopped", fallbackReason });
  } else if (isSteer) {
    applySteerFallback(draft, record, turn.stopping ? "turn_ended" : "steer_undelivered");
  } else {
    const wasStoppedByUser = turn.stopping && turn.stopping.reason !== TurnEndReason.LIMIT;
    const attemptCount = record.tries + (wasStoppedByUser ? 0 : 1);
    moveToQueue(
      draft,
      { ...record, tries: attemptCount },
      attemptCount < maxTries ? { state: MessageState.QUEUED } : createMaxTriesTransition(),
    );
  }
}

/**
 * Resolves the messages that are still `PROCESSING` when their turn ends. `completed` means that the harness
 * returned normally, and `failure` is set if it failed.
 */
export function resolveTakenMessages(
  draft: Draft,
  { completed, failure }: { completed: boolean; failure?: Failure | undefined },
): void {
  const isInferred = hasInferredReceipts(draft.agent);
  const { exposed, number, isUnstarted } = draft.run;
  const isReportedUnsent =
    failure !== undefined && failure.code in transitionsByFailureCode && !(isInferred && exposed);
  const isKnownUnsent = isReportedUnsent || draft.hasFeature("resumes_turns") || number === 0 || isUnstarted;
  const failureTransition = transitionsByFailureCode[failure?.code ?? ""] ?? failureHoldTransition;

  for (const takenMessage of draft.getMessagesInState(MessageState.PROCESSING)) {
    const message = { ...takenMessage, mayHaveBeenSeen: takenMessage.mayHaveBeenSeen || exposed };
    if (completed && isInferred) {
      markDelivered(draft, takenMessage);
    } else if (!isKnownUnsent) {
      const unconfirmedTransition = {
        state: MessageState.UNCONFIRMED,
        reason: "no_receipt",
        mayHaveBeenSeen: true,
      };
      moveToQueue(draft, createReturnedRecord(draft, message), {
        ...unconfirmedTransition,
        turnId: takenMessage.turnId,
        failure,
      });
    } else if (failure && !(isContextMessage(message) && failureTransition === failureHoldTransition)) {
      moveToQueue(draft, createReturnedRecord(draft, message), { ...failureTransition, failure });
    } else {
      requeueUndelivered(draft, message, detachSteer);
    }
  }
}

const failureHoldTransition: Transition = { state: MessageState.HELD, reason: "turn_failed" };

/** The transition of undelivered input, for each `HarnessError` code. */
const transitionsByFailureCode: Record<string, Transition> = {
  provider_unavailable: failureHoldTransition,
  provider_refused: createFailedTransition("provider_refused"),
  context_overflow: createFailedTransition("provider_refused"),
  harness_start_failed: createFailedTransition("queued_message_replay_failed"),
};

function createReturnedRecord(draft: Draft, message: UserMessage): MessageRecord {
  const group = isContextMessage(message) ? QueueGroup.BACK : QueueGroup.FRONT;
  return { ...draft.getRecord(message), message: { ...message, group } };
}

function createMaxTriesTransition(): Transition {
  const message = `The harness returned this message undelivered ${maxTries} times.`;
  return createFailedTransition(
    "queued_message_replay_failed",
    create(FailureSchema, { code: "harness_error", message }),
  );
}
