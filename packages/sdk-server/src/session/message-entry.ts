import { create } from "@bufbuild/protobuf";
import { getEntrySortKey, TranscriptEntrySchema } from "@midturn/protocol";
import { type EntryRecord, getMessage, type MessageRecord } from "../records.js";
import type { SessionState } from "../rules/state.js";
import { comparePositions, type EntryPosition, getEntryPosition, type StoreReader } from "../store/store.js";

const pageSize = 16;

/** Whether `record` is the transcript entry of the message `messageId`. */
export function isMessageEntry({ entry }: EntryRecord, messageId: string): boolean {
  return entry?.entry.case === "message" && entry.entry.value.id === messageId;
}

/**
 * Returns a message's stored transcript entry, or `undefined` if it is undelivered or a rewind removed it. It reads
 * only the entries of the message's step.
 */
export async function findMessageEntry(
  reader: StoreReader,
  { logId, turn, run }: SessionState,
  messageRecord: MessageRecord,
): Promise<EntryRecord | undefined> {
  const message = getMessage(messageRecord);
  const turnRecord = message.turnId === turn?.id ? run : await reader.getTurn(logId, message.turnId);
  if (!turnRecord) return undefined;
  const sortKey = getEntrySortKey(
    create(TranscriptEntrySchema, { entry: { case: "message", value: message } }),
  );
  const stepEnd: EntryPosition = [turnRecord.startSequence, sortKey + 1, 0];
  for (
    let from: EntryPosition = [turnRecord.startSequence, sortKey, 0];
    comparePositions(from, stepEnd) < 0;
  ) {
    const page = await reader.listEntries(logId, { toward: "newer", from, limit: pageSize });
    const match = page.find((record) => isMessageEntry(record, message.id));
    const lastRecord = page[pageSize - 1];
    if (match || !lastRecord) return match;
    from = getEntryPosition(lastRecord);
  }
  return undefined;
}
