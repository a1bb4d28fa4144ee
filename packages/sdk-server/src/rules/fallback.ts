import { Fallback, type FallbackReason, MessageState, Steering } from "@midturn/protocol";
import { getMessage, type MessageRecord } from "../records.js";
import { isSteerable } from "./content.js";
import type { Draft } from "./draft.js";
import { areOptionsEqual } from "./options.js";
import { createFailedTransition, getEarlierUrgentMessages, moveToQueue } from "./queue.js";
import { interruptTurn } from "./stop.js";

/** Returns the reason that a steer cannot join the running turn, or `undefined` if it can. */
export function getFallbackReason(draft: Draft, record: MessageRecord): FallbackReason | undefined {
  const { capabilities } = draft.agent;
  const message = getMessage(record);
  if (draft.turn.stopping) return "turn_ended";
  if (capabilities.steering === Steering.NONE) return "steering_unsupported";
  if (!isSteerable(message, capabilities)) return "content_unsteerable";
  if (!areOptionsEqual(message.options, draft.turn.options, capabilities)) return "options_differ";
  const hasEarlierQueuedMessage = getEarlierUrgentMessages(draft, record).some(
    ({ state }) => state === MessageState.QUEUED,
  );
  return hasEarlierQueuedMessage ? "earlier_message_waiting" : undefined;
}

/** Applies the sender's fallback to a steer that cannot join its turn. */
export function applyFallback(draft: Draft, record: MessageRecord, reason: FallbackReason): void {
  detachSteer(draft, record, reason);
  const mayInterrupt = reason !== "turn_ended" && reason !== "not_permitted";
  if (getMessage(record).fallback === Fallback.INTERRUPT && mayInterrupt) interruptTurn(draft);
}

/** Applies the sender's fallback without interrupting, for a turn that is already ending. */
export function detachSteer(draft: Draft, record: MessageRecord, reason: FallbackReason): void {
  const transition =
    getMessage(record).fallback === Fallback.FAIL
      ? createFailedTransition(reason)
      : { state: MessageState.QUEUED };
  moveToQueue(draft, record, { ...transition, fallbackReason: reason });
}

/** Applies the fallback of each waiting steer that can no longer join the turn. */
export function applyBlockedSteerFallbacks(draft: Draft): void {
  // A fallback can interrupt the turn, which also blocks the steers that were already checked.
  const wasStopping = draft.turn.stopping;
  for (const steer of draft.getMessagesInState(MessageState.STEERING)) {
    const record = draft.getRecord(steer);
    const reason = getFallbackReason(draft, record);
    if (reason) applyFallback(draft, record, reason);
  }
  if (draft.turn.stopping !== wasStopping) applyBlockedSteerFallbacks(draft);
}
