import { create } from "@bufbuild/protobuf";
import {
  Fallback,
  getToolCalls,
  MessageState,
  Mode,
  QueueGroup,
  type SessionEvent,
  SessionEventSchema,
  StepOutcome,
  Timing,
  ToolOutcome,
  type TranscriptEntry,
  TranscriptEntrySchema,
  type Turn,
  TurnEndReason,
  TurnSchema,
  UserMessageSchema,
} from "@midturn/protocol";
import {
  type EntryRecord,
  EntryRecordSchema,
  type MessageRecord,
  MessageRecordSchema,
  type TurnRecord,
  TurnRecordSchema,
} from "../records.js";

/** A valid conversation to start a session from. Its file parts have ids, and no data. */
export interface ImportedHistory {
  readonly entries: readonly { readonly entry: TranscriptEntry; readonly providerData?: string }[];
  /** File contents, by file id. */
  readonly files: ReadonlyMap<string, Uint8Array>;
}

/** The first records of a session that starts from an import or a fork. */
export interface ImportedLog {
  readonly events: SessionEvent[];
  readonly entries: EntryRecord[];
  readonly messages: MessageRecord[];
  readonly turns: TurnRecord[];
}

/** No send has this fingerprint, so a send that reuses an imported message's id is a conflict. */
const importedFingerprint = "imported";

/** Assigns sequences, turn ids and step numbers to a history. The entries keep their order. */
export function buildImportedLog(history: ImportedHistory, now: number, idPrefix: string): ImportedLog {
  const log: ImportedLog = { events: [], entries: [], messages: [], turns: [] };
  /** The assigned sequence of each entry, by its sequence in the history. */
  const sequences = new Map<number, number>();
  let turn = create(TurnSchema);
  let turnRecord = create(TurnRecordSchema);

  for (const [index, { entry: source, providerData }] of history.entries.entries()) {
    const sequence = index + 1;
    const previous = history.entries[index - 1]?.entry;
    if (!previous || isTurnBoundary(previous, source)) {
      const ended = { reason: TurnEndReason.COMPLETED };
      turn = create(TurnSchema, { id: `${idPrefix}-t${sequence}`, startTime: source.time || now, ended });
      turnRecord = create(TurnRecordSchema, { turn, startSequence: sequence });
      log.turns.push(turnRecord);
    } else if (previous.entry.case === "message" && source.entry.case === "contextCompacted") {
      // A compaction sorts after the step with its `step` number, and a message sorts before that step.
      turn.stepCount++;
    }
    turnRecord.endSequence = sequence;

    const time = source.time || now;
    const content = addToTurn(turn, source, { time, messageId: `${idPrefix}-m${sequence}`, sequences });
    const entry = create(TranscriptEntrySchema, {
      sequence,
      time,
      turnId: turn.id,
      entry: content,
      imported: true,
    });
    if (source.sequence) sequences.set(source.sequence, sequence);
    log.events.push(
      create(SessionEventSchema, { sequence, time: now, event: { case: "entryImported", value: entry } }),
    );
    log.entries.push(
      create(EntryRecordSchema, { entry, turnSequence: turnRecord.startSequence, providerData }),
    );
    if (content.case === "message") {
      const fields = { message: content.value, fingerprint: importedFingerprint, firstSequence: sequence };
      log.messages.push(create(MessageRecordSchema, fields));
    }
  }
  return log;
}

/** Without turn ids, a message that follows a final answer starts a turn. */
function isTurnBoundary(previous: TranscriptEntry, next: TranscriptEntry): boolean {
  if (previous.entry.case === "turnEnded") return true;
  if (previous.turnId && next.turnId) return previous.turnId !== next.turnId;
  const isFinalAnswer = previous.entry.case === "step" && getToolCalls(previous.entry.value).length === 0;
  return isFinalAnswer && next.entry.case === "message";
}

/** Returns an entry's content with its defaults and its step number, and updates `turn`. */
function addToTurn(
  turn: Turn,
  { entry }: TranscriptEntry,
  defaults: { time: number; messageId: string; sequences: ReadonlyMap<number, number> },
): TranscriptEntry["entry"] {
  switch (entry.case) {
    case "message": {
      const { id, content, metadata, options, sender, createTime, requestedMode, mode } = entry.value;
      const value = create(UserMessageSchema, {
        ...{ content, metadata, options, sender, requestedMode },
        id: id || defaults.messageId,
        createTime: createTime || defaults.time,
        state: MessageState.DELIVERED,
        revision: 1,
        mode: mode || Mode.QUEUE,
        timing: Timing.NEXT_STEP,
        fallback: Fallback.QUEUE,
        group: QueueGroup.BACK,
        turnId: turn.id,
        step: turn.stepCount + 1,
      });
      turn.sender ||= sender;
      if (turn.stepCount === 0 && mode !== Mode.CONTEXT) turn.messageIds.push(value.id);
      return { case: "message", value };
    }
    case "step": {
      const results = entry.value.results.map((result) => ({
        ...result,
        outcome: result.outcome || ToolOutcome.OK,
      }));
      const outcome = entry.value.outcome || StepOutcome.FINISHED;
      return { case: "step", value: { ...entry.value, number: ++turn.stepCount, outcome, results } };
    }
    case "contextCompacted": {
      const lastEntrySequence = defaults.sequences.get(entry.value.lastEntrySequence) ?? 0;
      return { case: "contextCompacted", value: { ...entry.value, lastEntrySequence, step: turn.stepCount } };
    }
    case "turnEnded":
      turn.ended = { ...entry.value, reason: entry.value.reason || TurnEndReason.COMPLETED };
      return { case: "turnEnded", value: turn.ended };
    default:
      return entry;
  }
}
