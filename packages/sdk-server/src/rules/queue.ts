import {
  type Failure,
  isContextMessage,
  isWaiting,
  MessageState,
  Mode,
  QueueGroup,
  type StateReason,
  type UserMessage,
} from "@midturn/protocol";
import { getMessage, type MessageRecord } from "../records.js";
import type { Draft } from "./draft.js";

/** A message's next state, with the fields that change with it. */
export type Transition = Partial<UserMessage> & Pick<UserMessage, "state">;

/** Moves a message to a state in which it belongs to no turn. */
export function moveToQueue(draft: Draft, record: MessageRecord, transition: Transition): void {
  const message = { ...omitFailure(getMessage(record)), turnId: "", step: 0, reason: "", ...transition };
  // In the front group, the message would be ordered before an earlier one from the same sender.
  const requiresBackGroup =
    message.group === QueueGroup.FRONT &&
    getEarlierUrgentMessages(draft, record).some((earlier) => earlier.group === QueueGroup.BACK);
  draft.putMessage({
    ...record,
    message: requiresBackGroup ? { ...message, group: QueueGroup.BACK } : message,
  });
}

/** Clears `failure`. Most messages have none, and a copy that adds a property is slow in V8. */
export function omitFailure(message: UserMessage): UserMessage {
  return message.failure ? { ...message, failure: undefined } : message;
}

/** Returns the same sender's earlier steers, interrupts and returned messages that are still waiting. */
export function getEarlierUrgentMessages(draft: Draft, record: MessageRecord): UserMessage[] {
  const { id, sender } = getMessage(record);
  return draft.state.records
    .filter((other) => other.rank < record.rank)
    .map(getMessage)
    .filter((other) => other.sender === sender && other.id !== id && isWaiting(other) && isUrgent(other));
}

/**
 * Prevents any automatic turn after a stop, a failure or a rewind: holds every `QUEUED` or `STEERING` message, and
 * discards the turn request. Context messages start no turn, so they stay `QUEUED` for the next one.
 */
export function holdQueue(draft: Draft, reason: StateReason, failure?: Failure): void {
  draft.state.turnRequest = undefined;
  for (const message of draft.getMessagesInState(MessageState.QUEUED, MessageState.STEERING)) {
    if (isContextMessage(message)) continue;
    const fallbackReason = message.state === MessageState.STEERING ? "turn_ended" : message.fallbackReason;
    moveToQueue(draft, draft.getRecord(message), {
      state: MessageState.HELD,
      reason,
      fallbackReason,
      failure,
    });
  }
}

/** Creates the transition to `FAILED`. */
export function createFailedTransition(reason: string, failure?: Failure): Transition {
  return { state: MessageState.FAILED, reason, failure };
}

function isUrgent({ group, mode }: UserMessage): boolean {
  return group === QueueGroup.FRONT || mode === Mode.STEER || mode === Mode.INTERRUPT;
}
