import {
  MessageState,
  RefusalReason,
  type SessionEvent,
  SessionService,
  type UserMessage,
} from "@midturn/protocol";
import { raceWithSignal } from "./async.js";
import { getMessage, type TrackedMessage, waitForMessage } from "./delivery.js";
import { isCursorExpired, isTokenUnavailable, type MidturnError, toUnknownOutcome } from "./errors.js";
import { createStreamEndedError, getIdleTimeoutMs, retryWithBackoff } from "./reconnect.js";

/** Whether a turn has taken the message. */
export function isTaken({ state }: UserMessage): boolean {
  return state === MessageState.PROCESSING || state === MessageState.DELIVERED;
}

/** Returns the updated message if the event is a change to message `id`. */
export function getMessageUpdate({ event }: SessionEvent, id: string): UserMessage | undefined {
  return event.case === "queueStatus" && event.value.message?.id === id ? event.value.message : undefined;
}

/**
 * Streams the events of a message's turn in batches, from when the turn takes the message until it ends. If the
 * turn returns the message, the stream continues with the next turn that takes it. `"restart"` means that a restore
 * from backup removed events that were already yielded, and that the stream starts again.
 */
export async function* streamTurnEvents(
  trackedMessage: TrackedMessage,
  callerSignal: AbortSignal | undefined,
): AsyncGenerator<SessionEvent[] | "restart", void> {
  const { feed, id } = trackedMessage;
  const signal = feed.linkSignal(callerSignal);
  const releaseFeed = feed.retain();
  // The latest yielded event that a replay of the current turn must contain, and the latest sequence read.
  let checkpointEvent: SessionEvent | undefined;
  let lastSequence = 0;
  try {
    nextTurn: for (;;) {
      const { message, takenUpdate } = await waitForMessage(trackedMessage, isTaken, signal);
      const { turnId } = message;
      if (takenUpdate || checkpointEvent?.turnId !== turnId) {
        checkpointEvent = undefined;
        lastSequence = takenUpdate ? takenUpdate.sequence - 1 : 0;
      }
      let node = takenUpdate?.node;
      let hasMessage = false;
      for (;;) {
        let batches: (readonly SessionEvent[])[] | undefined = node && [node.events];
        const isReplay = !node;
        if (!node) {
          await raceWithSignal(feed.log.waitUntilReady(), signal);
          node = feed.log.getTail();
          batches = await replayTurn(trackedMessage, turnId, signal);
        }
        if (!batches || (isReplay && checkpointEvent && !containsEvent(batches, checkpointEvent))) {
          yield "restart";
          checkpointEvent = undefined;
          continue nextTurn;
        }
        for (const batch of batches) {
          const events: SessionEvent[] = [];
          for (const event of batch) {
            if (event.sequence <= lastSequence) continue;
            lastSequence = event.sequence;
            const update = getMessageUpdate(event, id);
            const isInThisTurn = update && isTaken(update) && update.turnId === turnId;
            hasMessage ||= isInThisTurn === true;
            if (!hasMessage) continue;
            events.push(event);
            if (event.turnId === turnId) checkpointEvent = event;
            const hasEnded = event.event.case === "turnEnded";
            if (hasEnded || isInThisTurn === false) {
              yield events;
              if (hasEnded) return;
              continue nextTurn;
            }
          }
          if (events.length > 0) yield events;
        }
        node = await raceWithSignal(node.next, signal);
        if (!node && !hasMessage) continue nextTurn;
      }
    }
  } finally {
    releaseFeed();
  }
}

function containsEvent(
  batches: (readonly SessionEvent[])[],
  { sequence, time, event }: SessionEvent,
): boolean {
  return batches.some((batch) =>
    batch.some(
      (other) => other.sequence === sequence && other.time === time && other.event.case === event.case,
    ),
  );
}

/**
 * Fetches a turn's events up to the feed's sequence, and closes the stream without waiting for the consumer.
 * Returns undefined if the turn no longer exists.
 */
async function replayTurn(
  trackedMessage: TrackedMessage,
  turnId: string,
  signal: AbortSignal,
): Promise<SessionEvent[][] | undefined> {
  const { rpc, sessionId, view } = trackedMessage.feed;
  const { sequence, capabilities, loadCount } = view.getSnapshot();
  let batches: SessionEvent[][] = [];
  let cursor = "";

  async function readTurn(timeoutMultiplier: number) {
    const request = { sessionId, cursor, target: { case: "turnId", value: turnId } } as const;
    const options = { signal, idleTimeoutMs: timeoutMultiplier * getIdleTimeoutMs(capabilities) };
    for await (const frame of rpc.stream(SessionService.method.streamTurn, request, options)) {
      batches.push(frame.events.filter((event) => event.sequence <= sequence));
      cursor = frame.cursor || cursor;
      const lastEvent = frame.events.at(-1);
      const isComplete =
        lastEvent && (lastEvent.sequence >= sequence || lastEvent.event.case === "turnEnded");
      if (isComplete || frame.caughtUp) return;
    }
    throw createStreamEndedError();
  }

  function restartIfExpired(error: MidturnError): never {
    if (!cursor || !isCursorExpired(error)) throw error;
    cursor = "";
    batches = [];
    throw toUnknownOutcome(error);
  }

  function throwIfTokenUnavailable(error: MidturnError) {
    if (isTokenUnavailable(error)) throw error;
  }

  const attemptReplay = (timeoutMultiplier: number) =>
    rpc.runInBackground(() => readTurn(timeoutMultiplier)).catch(restartIfExpired);
  try {
    await raceWithSignal(retryWithBackoff(rpc, signal, attemptReplay, throwIfTokenUnavailable), signal);
    return batches;
  } catch (error) {
    if (signal.aborted || (error as MidturnError).reason !== RefusalReason.TURN_NOT_FOUND) throw error;
    if ((await getMessage(trackedMessage, signal)).turnId === turnId) throw error;
    // The feed's snapshot predates the restore that removed the turn.
    if (view.getSnapshot().loadCount === loadCount) view.reconnect();
    return undefined;
  }
}
