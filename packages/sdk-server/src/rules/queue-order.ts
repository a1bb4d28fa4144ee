import { MessageState, QueueGroup, type UserMessage } from "@midturn/protocol";
import { getMessage, type MessageRecord } from "../records.js";

/** Returns the index of a message's queue segment: taken, waiting steers, front, back. */
export function getQueueSegment({ state, group }: UserMessage): number {
  if (state === MessageState.PROCESSING) return 0;
  if (state === MessageState.STEERING) return 1;
  return group === QueueGroup.FRONT ? 2 : 3;
}

/** Compares records in delivery order. */
export function compareRecords(a: MessageRecord, b: MessageRecord): number {
  return getQueueSegment(getMessage(a)) - getQueueSegment(getMessage(b)) || a.rank - b.rank;
}
