import { getEntrySortKey, Mode, QueuePolicy, type TranscriptEntry, TurnEndReason } from "@midturn/protocol";
import type { EntryRecord } from "../records.js";
import { createRefusal, quoteText } from "../refusal.js";
import type { Caller } from "./commands.js";
import type { Draft } from "./draft.js";
import { createPermissionError } from "./permissions.js";
import { holdQueue } from "./queue.js";
import { requestTurnStop } from "./stop.js";
import { endTurn } from "./turns.js";

/** Holds the queue, ends the turn, and removes a message and all later entries. `mode` is the replacement's. */
export function rewindConversation(draft: Draft, caller: Caller, messageId: string, mode: Mode): void {
  draft.requireFeature("rewind");
  // The removed entries can be any sender's.
  if (!caller.mayControl) throw createPermissionError("Replacing a message", "control");
  if (mode === Mode.CONTEXT)
    throw createRefusal("invalid_request", "replacesMessageId cannot be combined with mode MODE_CONTEXT.");
  const { replacedEntry } = draft.prefetched;
  if (!replacedEntry?.entry) {
    throw createRefusal(
      "message_not_found",
      `replacesMessageId ${quoteText(messageId)} is not in the transcript: it is unknown, undelivered or already removed.`,
    );
  }

  holdQueue(draft, "rewound");
  if (draft.state.turn) {
    // Ending the turn fences its run, so no output can follow the removed entries.
    requestTurnStop(draft, { reason: TurnEndReason.STOPPED, graceful: false, queue: QueuePolicy.HOLD });
    endTurn(draft, TurnEndReason.STOPPED);
  }
  // The step that was open is kept if the replaced message is a steer that was delivered for the next step.
  draft.entries = draft.entries.filter((record) => precedesEntry(record, replacedEntry));
  draft.firstRemovedEntry = replacedEntry;
  draft.state.rewindSequence = draft.nextSequence;
  draft.emit({ case: "rewound", value: { messageId, entrySequence: replacedEntry.entry.sequence } });
}

/** Whether a new entry precedes an existing one in the transcript. */
function precedesEntry(newRecord: EntryRecord, existingRecord: EntryRecord): boolean {
  const getSortKey = ({ entry }: EntryRecord) => getEntrySortKey(entry as TranscriptEntry);
  return (
    newRecord.turnSequence === existingRecord.turnSequence &&
    getSortKey(newRecord) < getSortKey(existingRecord)
  );
}
