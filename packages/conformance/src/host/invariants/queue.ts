import { Mode, QueueGroup, QueuePolicy, StepOutcome, type UserMessage } from "@midturn/protocol";
import { describeEvent, describeMessage } from "../kit/describe.js";
import { getIds } from "../kit/expect.js";
import { hasInferredReceipts } from "../kit/profile.js";
import { findCausingUpdate } from "./causes.js";
import { createChangeAssert } from "./messages.js";
import { createAssert, isContextMessage, isInState, type MessageChange, type Trace } from "./trace.js";

/**
 * Checks after every change that the queue is sorted by segment, then by rank, and that each message is in
 * the correct group.
 */
export function checkQueueOrder(trace: Trace): void {
  const hasOneSender = new Set(trace.changes.map(({ message }) => message.sender)).size === 1;
  const returnedIds = new Set<string>();
  let idsByRank: string[] = [];

  for (const change of trace.changes) {
    const { message, previous, after, event } = change;
    const isReadmitted = !!findCausingUpdate(trace, change, "changeMode");
    if (!previous || isReadmitted) idsByRank = [...idsByRank.filter((id) => id !== message.id), message.id];
    else if (findCausingUpdate(trace, change, "move")) idsByRank = applyMoveToRanks(idsByRank, change);
    if (isReadmitted) returnedIds.delete(message.id);
    if (isInState(previous, "PROCESSING")) returnedIds.add(message.id);

    if (!isInState(message, "DELIVERED", "WITHDRAWN")) {
      const isFront =
        message.mode === Mode.STEER || message.mode === Mode.INTERRUPT || returnedIds.has(message.id);
      // With multiple senders, missing permissions can put any message in BACK.
      const groups = isFront
        ? [QueueGroup.FRONT, ...(hasOneSender && !isContextMessage(message) ? [] : [QueueGroup.BACK])]
        : [QueueGroup.BACK];
      createChangeAssert(change)(
        "ORDER-1",
        groups.includes(message.group),
        `the group ${isFront ? "FRONT" : "BACK"}`,
      );
    }
    const sortedQueue = after.queue.toSorted(
      (a, b) => getSegmentIndex(a) - getSegmentIndex(b) || idsByRank.indexOf(a.id) - idsByRank.indexOf(b.id),
    );
    const assertRule = createAssert(
      () => `${after.queue.map(describeMessage).join(", ")} after ${describeEvent(event)}`,
    );
    assertRule(
      "ORDER-1",
      sortedQueue.every((other, index) => other === after.queue[index]),
      `the queue in the order ${getIds(sortedQueue).join(", ")}`,
    );
  }
}

function getSegmentIndex(message: UserMessage): number {
  if (isInState(message, "PROCESSING", "STEERING")) return isInState(message, "PROCESSING") ? 0 : 1;
  return message.group === QueueGroup.FRONT ? 2 : 3;
}

function applyMoveToRanks(
  idsByRank: string[],
  { message: { id }, position = 0, before, after }: MessageChange,
): string[] {
  const oldPosition = getIds(before.queue).indexOf(id);
  const adjacentMessage = after.queue[position < oldPosition ? position + 1 : position - 1];
  if (position === oldPosition || !adjacentMessage) return idsByRank;
  const otherIds = idsByRank.filter((other) => other !== id);
  return otherIds.toSpliced(otherIds.indexOf(adjacentMessage.id) + (position < oldPosition ? 0 : 1), 0, id);
}

/**
 * Checks that the harness takes all waiting steers atomically and in order, and only when a take is allowed.
 */
export function checkTakes(trace: Trace): void {
  const takes = trace.changes.filter(
    ({ previous, message }) => isInState(previous, "STEERING") && isInState(message, "PROCESSING"),
  );
  const contextTakes = trace.changes.filter(
    ({ message }) => isContextMessage(message) && isInState(message, "PROCESSING"),
  );
  const takeSequences = new Set([...takes, ...contextTakes].map(({ event }) => event.sequence));

  for (const take of takes) {
    const { message, before, after, event } = take;
    const assertRule = createChangeAssert(take);
    assertRule(
      "STEER-3",
      before.queue.find((other) => isInState(other, "STEERING"))?.id === message.id,
      "steers to be taken in queue order",
    );
    if (!takeSequences.has(event.sequence + 1) && event.sequence < trace.log.length)
      assertRule(
        "STEER-3",
        !after.queue.some((other) => isInState(other, "STEERING")),
        "all waiting steers to be taken together",
      );
    if (takeSequences.has(event.sequence - 1)) continue;

    assertRule("STEER-4", !before.turn?.stopping, "no take while the turn is stopping");
    assertRule("INPUT-3", before.turn?.inputRequests.length === 0, "no take while an input request is open");
    assertRule("STEER-4 TOOL-5", before.turn?.approvals.length === 0, "no take while an approval is open");
    const processingMessages = before.queue.filter((other) => isInState(other, "PROCESSING"));
    const takeSequence =
      trace.changes.findLast((change) => change.message === processingMessages.at(-1))?.event.sequence ?? 0;
    const wasAbandoned = trace.log
      .getEvents("stepEnded")
      .some(
        ({ sequence, value }) =>
          sequence > takeSequence && sequence < event.sequence && value.outcome === StepOutcome.ABANDONED,
      );
    const allowsOverlappingTake = wasAbandoned || trace.hasCrashed || hasInferredReceipts(trace.profile);
    assertRule(
      "STEER-4",
      processingMessages.length === 0 || allowsOverlappingTake,
      `no take while ${getIds(processingMessages).join(", ")} is still PROCESSING`,
    );
  }
}

/** Checks that after a stop with policy `HOLD`, the next event of every waiting message sets it to `HELD`. */
export function checkHolds({ log, changes, isComplete }: Trace): void {
  for (const { sequence, value } of log.getEvents("turnStopping")) {
    const { turn, queue } = log.getStateAt(sequence - 1);
    if (value.queue !== QueuePolicy.HOLD || turn?.stopping?.queue === QueuePolicy.HOLD) continue;
    for (const { id } of queue.filter(
      (message) => isInState(message, "QUEUED", "STEERING") && !isContextMessage(message),
    )) {
      const nextChange = changes.find(({ message, event }) => message.id === id && event.sequence > sequence);
      const assertRule = createAssert(() =>
        nextChange ? describeEvent(nextChange.event) : "no later event for the message",
      );
      if (nextChange || isComplete)
        assertRule(
          "STOP-3",
          ["turn_stopped", "rewound"].includes(nextChange?.message.reason ?? ""),
          `${id} to be HELD with reason turn_stopped by the stop at #${sequence}`,
        );
    }
  }
}
