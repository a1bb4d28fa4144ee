import {
  type FoldedSession,
  getEntrySortKey,
  type TranscriptEntry,
  type UserMessage,
} from "@midturn/protocol";

/** Returns the user messages in `transcript`. */
export function getDeliveredMessages(transcript: readonly TranscriptEntry[]): UserMessage[] {
  return transcript.flatMap(({ entry }) => (entry.case === "message" ? [entry.value] : []));
}

/** Returns the user message `id`, if `transcript` contains it. */
export function findDeliveredMessage(
  transcript: readonly TranscriptEntry[],
  id: string,
): UserMessage | undefined {
  const messageEntry = transcript.findLast(({ entry }) => entry.case === "message" && entry.value.id === id);
  return messageEntry?.entry.value as UserMessage | undefined;
}

/**
 * Prepends `page` to the transcript. A late receipt inserts an entry in the middle of its turn, so `page` may
 * contain an entry that the fold has already added, or will add later.
 */
export function prependPage(
  { transcript, sequence }: FoldedSession,
  page: TranscriptEntry[],
): TranscriptEntry[] {
  const loadedSequences = new Set(transcript.map((entry) => entry.sequence));
  const entries = [
    ...page.filter((entry) => entry.sequence <= sequence && !loadedSequences.has(entry.sequence)),
    ...transcript,
  ];
  const isInSplitTurn = ({ turnId }: TranscriptEntry) => turnId === transcript[0]?.turnId;
  const splitTurnEntries = entries
    .filter(isInSplitTurn)
    .sort((a, b) => getEntrySortKey(a) - getEntrySortKey(b) || a.sequence - b.sequence);
  const startIndex = entries.findIndex(isInSplitTurn);
  return entries.map((entry, index) => splitTurnEntries[index - startIndex] ?? entry);
}
