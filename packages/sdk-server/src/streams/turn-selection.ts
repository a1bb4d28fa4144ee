import { MessageState, type SessionEvent, type UserMessage } from "@midturn/protocol";
import { getMessage } from "../records.js";
import { createNotFoundError } from "../refusal.js";
import type { Batch } from "../session/batch.js";

/** Filters a session's log for a `StreamTurn` call. */
export interface TurnSelection {
  /** No event before this sequence is selected. */
  readonly startSequence: number;
  /** Returns the selected events among the log's next `events`. */
  filter(events: SessionEvent[]): SessionEvent[];
  /** Whether no event after `sequence` will be selected. */
  isComplete(sequence: number): boolean;
}

/** Selects a turn's events. */
export async function selectTurn(batch: Batch, turnId: string): Promise<TurnSelection> {
  let { startSequence, endSequence } = await getTurnRange(batch, turnId);
  return {
    startSequence,
    filter(events) {
      endSequence = findEndSequence(turnId, events) ?? endSequence;
      return events.filter((event) => event.turnId === turnId);
    },
    isComplete: (sequence) => sequence >= endSequence,
  };
}

/** Selects a message's status events, and the events of the turn that currently has the message. */
export async function selectMessage(batch: Batch, messageId: string): Promise<TurnSelection> {
  const record = await batch.getMessageRecord(messageId);
  if (!record) throw createNotFoundError("message", messageId);
  let message = getMessage(record);
  // The message's state is current as of this sequence, so only later events can change it.
  let stateSequence = batch.state.sequence;
  const turnRange = message.turnId ? await getTurnRange(batch, message.turnId) : undefined;
  let endSequence = turnRange?.endSequence ?? Infinity;

  const getOwnStatus = ({ event }: SessionEvent): UserMessage | undefined =>
    event.case === "queueStatus" && event.value.message?.id === messageId ? event.value.message : undefined;

  // A frame can end between `turnStarted` and the status event that assigns the message to that turn.
  const isOwnTurnStart = ({ event, sequence }: SessionEvent): boolean =>
    sequence > stateSequence && event.case === "turnStarted" && event.value.messageIds.includes(messageId);

  return {
    startSequence: Math.min(record.firstSequence, turnRange?.startSequence ?? Infinity),
    filter(events) {
      for (const event of events) {
        const status = event.sequence > stateSequence && getOwnStatus(event);
        if (!status) continue;
        if (status.turnId !== message.turnId) endSequence = Infinity;
        [message, stateSequence] = [status, event.sequence];
      }
      const { turnId } = message;
      endSequence = findEndSequence(turnId, events) ?? endSequence;
      return events.filter(
        (event) => (turnId && event.turnId === turnId) || getOwnStatus(event) || isOwnTurnStart(event),
      );
    },
    isComplete(sequence) {
      if (message.state === MessageState.DELIVERED) return sequence >= endSequence;
      return sequence >= stateSequence && blockedStates.has(message.state);
    },
  };
}

/** States that a message leaves only through a user's action, if at all. */
const blockedStates = new Set([
  MessageState.HELD,
  MessageState.FAILED,
  MessageState.UNCONFIRMED,
  MessageState.WITHDRAWN,
]);

async function getTurnRange(
  batch: Batch,
  turnId: string,
): Promise<{ startSequence: number; endSequence: number }> {
  const { turn, run } = batch.state;
  if (turn?.id === turnId && run) return { startSequence: run.startSequence, endSequence: Infinity };
  const turnRecord = await batch.getTurnRecord(turnId);
  if (!turnRecord) throw createNotFoundError("turn", turnId);
  return turnRecord;
}

function findEndSequence(turnId: string, events: SessionEvent[]): number | undefined {
  return events.find((event) => event.event.case === "turnEnded" && event.turnId === turnId)?.sequence;
}
