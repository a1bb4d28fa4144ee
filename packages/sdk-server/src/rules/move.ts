import { getMessage, type MessageRecord } from "../records.js";
import { createRefusal, quoteText } from "../refusal.js";
import type { Caller } from "./commands.js";
import type { Draft } from "./draft.js";
import { createPermissionError } from "./permissions.js";
import { getQueueSegment } from "./queue-order.js";

/** Moves a message within its group: before `beforeId`, or last if that is empty. */
export function moveMessage(draft: Draft, caller: Caller, record: MessageRecord, beforeId: string): void {
  const message = getMessage(record);
  const group = draft.state.queue.filter((other) => getQueueSegment(other) === getQueueSegment(message));
  const sourceIndex = group.findIndex(({ id }) => id === message.id);
  const targetIndex = beforeId ? group.findIndex(({ id }) => id === beforeId) : group.length;
  if (targetIndex < 0) {
    const errorMessage = `beforeMessageId ${quoteText(beforeId)} is not in the same queue group as message ${quoteText(message.id)}.`;
    throw createRefusal("move_across_groups", errorMessage);
  }
  if (
    !caller.mayControl &&
    group.slice(targetIndex, sourceIndex).some(({ sender }) => sender !== caller.sender)
  ) {
    throw createPermissionError("Moving a message ahead of another sender's", "control");
  }

  // Swaps ranks with every message in between, in any group. Those messages then keep their relative order if they
  // change groups later, and new messages still sort last.
  const targetRank = draft.getRecord(
    group[targetIndex <= sourceIndex ? targetIndex : targetIndex - 1] ?? message,
  ).rank;
  const direction = Math.sign(targetRank - record.rank);
  const recordsBetween = draft.state.records
    .filter(({ rank }) => direction * (rank - record.rank) > 0 && direction * (targetRank - rank) >= 0)
    .sort((a, b) => direction * (a.rank - b.rank));
  let { rank } = record;
  for (const other of recordsBetween) {
    draft.setRank(getMessage(other), rank);
    rank = other.rank;
  }
  draft.putMessage({ ...record, rank });
}
