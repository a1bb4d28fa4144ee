import { create } from "@bufbuild/protobuf";
import { foldTurn } from "./fold-turn.js";
import type { QueueStatus, SessionEvent } from "./gen/midturn/v1/event_pb.js";
import { MessageState, type UserMessage } from "./gen/midturn/v1/message_pb.js";
import {
  type Session,
  SessionStatus,
  type TranscriptEntry,
  TranscriptEntrySchema,
} from "./gen/midturn/v1/session_pb.js";
import { StepOutcome, type Turn, TurnSchema } from "./gen/midturn/v1/turn_pb.js";
import { isWaiting } from "./inspect.js";

/** The state that results from folding a session's events. The fields are those of `GetSessionResponse`. */
export interface FoldedSession {
  session: Session;
  turn: Turn | undefined;
  queue: UserMessage[];
  transcript: TranscriptEntry[];
  /** The sequence of the latest event folded in. */
  sequence: number;
}

/** Whether an event is a text or reasoning delta, which changes only the current step. */
export function isDelta({ event }: SessionEvent): boolean {
  return event.case === "textDelta" || event.case === "reasoningDelta";
}

/**
 * Returns the state after `events`, without mutating `state`. Objects that the events do not change keep their
 * identity, so a user interface can compare by reference.
 *
 * @example
 * ```ts
 * state = foldEvents(state, frame.events);
 * ```
 */
export function foldEvents(state: FoldedSession, events: readonly SessionEvent[]): FoldedSession {
  const nextState = { ...state };
  if (events.some(({ event }) => event.case === "queueStatus")) nextState.queue = [...state.queue];
  if (events.some(canChangeTranscript)) nextState.transcript = [...state.transcript];
  for (const event of events) applyEvent(nextState, event);
  return nextState;
}

/** Folds one event into `state`, mutating it and its `queue` and `transcript`. See also `foldEvents`. */
export function applyEvent(state: FoldedSession, event: SessionEvent): void {
  state.sequence = event.sequence;
  if (event.event.case === undefined) return;
  if (isDelta(event)) {
    state.turn &&= foldTurn(state.turn, event);
    return;
  }

  const entry = createEntry(state, event);
  if (entry) insertEntry(state.transcript, entry);

  let { waitingCount, metadata } = state.session;
  switch (event.event.case) {
    case "queueStatus":
      waitingCount += applyQueueStatus(state.queue, event.event.value);
      break;
    case "sessionUpdated":
      metadata = event.event.value.metadata;
      break;
    case "turnStarted": {
      const { sender, messageIds, options } = event.event.value;
      state.turn = create(TurnSchema, {
        id: event.turnId,
        sender,
        messageIds,
        options,
        startTime: event.time,
      });
      break;
    }
    case "rewound": {
      const { entrySequence } = event.event.value;
      // If the entry is on a page that is not loaded, every loaded entry follows it.
      const index = state.transcript.findLastIndex(({ sequence }) => sequence === entrySequence);
      state.transcript.length = Math.max(index, 0);
      break;
    }
    case "entryImported":
      state.transcript.push(event.event.value);
      break;
    case "turnEnded":
      state.turn = undefined;
      break;
    default:
      state.turn &&= foldTurn(state.turn, event);
  }
  const status = getSessionStatus(state.turn);
  const awaitingInput = !!state.turn?.inputRequests.length;
  state.session = { ...state.session, status, awaitingInput, waitingCount, metadata, updateTime: event.time };
}

/** Returns the key that orders the entries of one turn. Entries with equal keys are ordered by `sequence`. */
export function getEntrySortKey({ entry }: TranscriptEntry): number {
  if (entry.case === "message") return 2 * entry.value.step;
  if (entry.case === "step") return 2 * entry.value.number + 1;
  if (entry.case === "contextCompacted") return 2 * entry.value.step + 1;
  return entry.case === "turnEnded" ? 2 ** 31 - 1 : 0;
}

function canChangeTranscript(sessionEvent: SessionEvent): boolean {
  return (
    canCreateEntry(sessionEvent) ||
    sessionEvent.event.case === "rewound" ||
    sessionEvent.event.case === "entryImported"
  );
}

function canCreateEntry({ event }: SessionEvent): boolean {
  if (event.case === "queueStatus") return event.value.message?.state === MessageState.DELIVERED;
  return event.case === "stepEnded" || event.case === "turnEnded" || event.case === "contextCompacted";
}

function createEntry({ turn }: FoldedSession, sessionEvent: SessionEvent): TranscriptEntry | undefined {
  if (!canCreateEntry(sessionEvent)) return undefined;
  const { event, sequence, time, turnId } = sessionEvent;
  const createTranscriptEntry = (value: TranscriptEntry["entry"]) =>
    create(TranscriptEntrySchema, { sequence, time, turnId, entry: value });

  if (event.case === "turnEnded" || event.case === "contextCompacted") return createTranscriptEntry(event);
  if (event.case === "queueStatus" && event.value.message) {
    return createTranscriptEntry({ case: "message", value: event.value.message });
  }
  if (
    event.case === "stepEnded" &&
    event.value.outcome !== StepOutcome.ABANDONED &&
    turn?.step?.parts.length
  ) {
    const { outcome, usage, finishReason } = event.value;
    return createTranscriptEntry({
      case: "step",
      value: { ...turn.step, outcome, finishReason, ...(usage && { usage }) },
    });
  }
  return undefined;
}

// An inferred receipt is emitted after the output that answered the message, so its entry is not always appended.
function insertEntry(transcript: TranscriptEntry[], entry: TranscriptEntry): void {
  const sortKey = getEntrySortKey(entry);
  const previousIndex = transcript.findLastIndex(
    (other) => other.turnId !== entry.turnId || getEntrySortKey(other) <= sortKey,
  );
  transcript.splice(previousIndex + 1, 0, entry);
}

/** Returns the change in the number of waiting messages. */
function applyQueueStatus(queue: UserMessage[], { message, position }: QueueStatus): number {
  if (!message) return 0;
  let previousMessage = position === undefined ? undefined : queue[position];
  // Most changes keep a message's index. Skipping the search keeps a bulk update linear in the queue length.
  if (position !== undefined && previousMessage?.id === message.id) queue[position] = message;
  else {
    const index = queue.findIndex(({ id }) => id === message.id);
    [previousMessage] = index < 0 ? [] : queue.splice(index, 1);
    if (position !== undefined) queue.splice(position, 0, message);
  }
  return Number(isWaiting(message)) - Number(previousMessage !== undefined && isWaiting(previousMessage));
}

function getSessionStatus(turn: Turn | undefined): SessionStatus {
  if (!turn) return SessionStatus.IDLE;
  if (turn.approvals.length > 0) return SessionStatus.AWAITING_APPROVAL;
  return turn.stopping ? SessionStatus.STOPPING : SessionStatus.RUNNING;
}
