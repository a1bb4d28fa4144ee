import { create } from "@bufbuild/protobuf";
import {
  MessageState,
  type OutputPart,
  OutputPartSchema,
  type Session,
  type SessionEvent,
  SessionStatus,
  type Step,
  StepOutcome,
  StepSchema,
  type TranscriptEntry,
  TranscriptEntrySchema,
  type Turn,
  TurnSchema,
  type UserMessage,
} from "@midturn/protocol";

// An independent implementation of docs/spec/events.md. Reusing the fold in @midturn/protocol would hide its
// bugs, because the host and the suite would share them.

/** The immutable state of a session after a prefix of its events. */
export interface SessionState {
  readonly session: Session;
  readonly turn: Turn | undefined;
  readonly queue: readonly UserMessage[];
  readonly transcript: readonly TranscriptEntry[];
}

const waitingStates = [MessageState.QUEUED, MessageState.STEERING, MessageState.HELD];

/** Returns the state that results from applying `event` to `before`. */
export function foldEvent(before: SessionState, event: SessionEvent): SessionState {
  if (event.event.case === undefined) return before;
  const state = { ...before, ...computeStateUpdate(before, event) };
  if (event.event.case === "textDelta" || event.event.case === "reasoningDelta") return state;
  const waitingCount = state.queue.filter((message) => waitingStates.includes(message.state)).length;
  return {
    ...state,
    session: {
      ...state.session,
      updateTime: event.time,
      waitingCount,
      status: getStatus(state.turn),
      awaitingInput: (state.turn?.inputRequests.length ?? 0) > 0,
    },
  };
}

/** Returns the messages among the entries of `transcript`. */
export function getTranscriptMessages(transcript: readonly TranscriptEntry[]): UserMessage[] {
  return transcript.flatMap(({ entry }) => (entry.case === "message" ? [entry.value] : []));
}

function computeStateUpdate(
  { session, turn, queue, transcript }: SessionState,
  sessionEvent: SessionEvent,
): Partial<SessionState> {
  const { event, sequence, time, turnId } = sessionEvent;
  const step = turn?.step;
  const updateTurn = (changes: Partial<Turn>) => ({ turn: turn && { ...turn, ...changes } });
  const updateStep = (getChanges: (step: Step) => Partial<Step>) =>
    updateTurn({ step: step && { ...step, ...getChanges(step) } });
  const addEntry = (entry: TranscriptEntry["entry"]) => ({
    transcript: insertEntry(transcript, create(TranscriptEntrySchema, { sequence, time, turnId, entry })),
  });

  switch (event.case) {
    case "queueStatus": {
      const { message, position } = event.value;
      if (!message) return {};
      const otherMessages = queue.filter(({ id }) => id !== message.id);
      return {
        queue: position === undefined ? otherMessages : otherMessages.toSpliced(position, 0, message),
        ...(message.state === MessageState.DELIVERED && addEntry({ case: "message", value: message })),
      };
    }
    case "turnStarted": {
      const { sender, messageIds, options } = event.value;
      return { turn: create(TurnSchema, { id: turnId, startTime: time, sender, messageIds, options }) };
    }
    case "turnStopping":
      return updateTurn({ stopping: event.value });
    case "turnEnded":
      return turn ? { ...addEntry(event), turn: undefined } : {};
    case "stepStarted":
      return updateTurn({
        stepCount: event.value.number,
        step: create(StepSchema, { number: event.value.number }),
      });
    case "textDelta":
      return updateStep(({ parts }) => ({ parts: appendDelta(parts, "text", event.value.text) }));
    case "reasoningDelta":
      return updateStep(({ parts }) => ({ parts: appendDelta(parts, "reasoning", event.value.text) }));
    case "toolCall":
    case "source":
    case "file":
    case "data":
      return updateStep(({ parts }) => ({ parts: [...parts, create(OutputPartSchema, { part: event })] }));
    case "toolResult":
      return updateStep(({ results }) => ({ results: [...results, event.value] }));
    case "stepEnded": {
      const { outcome, usage, finishReason } = event.value;
      const isInTranscript = step && outcome !== StepOutcome.ABANDONED && step.parts.length > 0;
      return {
        ...updateTurn({ step: undefined }),
        ...(isInTranscript && addEntry({ case: "step", value: { ...step, outcome, usage, finishReason } })),
      };
    }
    case "contextCompacted":
      return addEntry(event);
    case "approvalRequested":
      return updateTurn({ approvals: [...(turn?.approvals ?? []), event.value] });
    case "approvalResolved":
      return updateTurn({ approvals: turn?.approvals.filter(({ id }) => id !== event.value.approvalId) });
    case "inputRequested":
      return updateTurn({ inputRequests: [...(turn?.inputRequests ?? []), event.value] });
    case "inputResolved":
      return updateTurn({
        inputRequests: turn?.inputRequests.filter(({ id }) => id !== event.value.inputId),
      });
    case "rewound": {
      const index = transcript.findIndex((entry) => entry.sequence === event.value.entrySequence);
      return { transcript: transcript.slice(0, Math.max(index, 0)) };
    }
    case "entryImported":
      return { transcript: [...transcript, event.value] };
    case "sessionUpdated":
      return { session: { ...session, metadata: event.value.metadata } };
    default:
      return {};
  }
}

/** Appends `text` to the last part if it has type `kind`, ignoring source and data parts. Otherwise adds a part. */
function appendDelta(parts: readonly OutputPart[], kind: "text" | "reasoning", text: string): OutputPart[] {
  const index = parts.findLastIndex(({ part }) => part.case !== "source" && part.case !== "data");
  const lastPart = parts[index]?.part;
  const createPart = (value: string) => create(OutputPartSchema, { part: { case: kind, value } });
  return lastPart?.case === kind
    ? parts.with(index, createPart(lastPart.value + text))
    : [...parts, createPart(text)];
}

function insertEntry(transcript: readonly TranscriptEntry[], entry: TranscriptEntry): TranscriptEntry[] {
  const previousIndex = transcript.findLastIndex(
    (other) => other.turnId !== entry.turnId || getSortKey(other) <= getSortKey(entry),
  );
  return transcript.toSpliced(previousIndex + 1, 0, entry);
}

function getSortKey({ entry }: TranscriptEntry): number {
  if (entry.case === "message") return 2 * entry.value.step;
  if (entry.case === "contextCompacted") return 2 * entry.value.step + 1;
  return entry.case === "step" ? 2 * entry.value.number + 1 : Number.POSITIVE_INFINITY;
}

function getStatus(turn: Turn | undefined): SessionStatus {
  if (!turn) return SessionStatus.IDLE;
  if (turn.approvals.length > 0) return SessionStatus.AWAITING_APPROVAL;
  return turn.stopping ? SessionStatus.STOPPING : SessionStatus.RUNNING;
}
