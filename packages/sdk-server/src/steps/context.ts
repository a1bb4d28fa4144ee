import { type ContextCompacted, matchesMediaType, type UserMessage } from "@midturn/protocol";
import type { HistoryEntry, TurnContext } from "../harness.js";
import { textMediaTypes } from "../text-attachment.js";

/** The size estimate for an image or a document, whose token count does not depend on its byte length. */
const binaryFileBytes = 4000;
/** The size estimate for the role marker and separators of one part. */
const entryOverheadBytes = 16;
/** The estimated bytes per token, for text whose token count the provider has not reported. */
export const bytesPerToken = 4;

type SummaryEntry = HistoryEntry & { entry: { value: ContextCompacted } };

/** The part of a transcript that model requests contain. */
export interface Context {
  /** The latest compaction, if there is one, followed by the entries that it does not summarize. */
  readonly entries: readonly HistoryEntry[];
  /** The estimated size of `entries`. */
  readonly byteCount: number;
  /** The latest reported usage, which includes instructions and tools, plus an estimate for later entries. */
  readonly tokenCount: number;
}

/** Reads the entries that the next model request contains. */
export async function readContext(turn: TurnContext): Promise<Context> {
  const history = await Array.fromAsync(turn.history({ skipSummarized: true }));
  const summary = history.findLast(isSummaryEntry);
  const lastSequence = summary?.entry.value.lastEntrySequence;
  const unsummarizedEntries = history
    .slice(history.findIndex(({ sequence }) => sequence === lastSequence) + 1)
    .filter(({ entry }) => entry.case !== "contextCompacted");
  const entries = summary ? [summary, ...unsummarizedEntries] : unsummarizedEntries;

  let [byteCount, tokenCount] = [0, 0];
  for (const historyEntry of entries) {
    const { entry, sequence } = historyEntry;
    // The usage of a step before the compaction counts entries that are now summarized.
    const hasCurrentUsage = entry.case === "step" && sequence > (summary?.sequence ?? 0);
    const entryBytes = estimateEntryBytes(historyEntry);
    byteCount += entryBytes;
    tokenCount =
      ((hasCurrentUsage && entry.value.usage?.inputTokens) || tokenCount) + entryBytes / bytesPerToken;
  }
  return { entries, byteCount, tokenCount };
}

/** Whether an entry is a compaction with a `lastEntrySequence`. Other harnesses may omit that field. */
export function isSummaryEntry(historyEntry: HistoryEntry): historyEntry is SummaryEntry {
  return historyEntry.entry.case === "contextCompacted" && historyEntry.entry.value.lastEntrySequence > 0;
}

/** Estimates the bytes that an entry adds to a request. */
export function estimateEntryBytes({ entry }: HistoryEntry): number {
  if (entry.case === "message") return estimateMessageBytes([entry.value]);
  if (entry.case === "contextCompacted") return Buffer.byteLength(entry.value.summary);
  if (entry.case !== "step") return 0;
  const { parts, results } = entry.value;
  const fileBytes = binaryFileBytes * results.flatMap(({ files }) => files).length;
  return [
    ...parts.map(({ part }) =>
      part.case === "toolCall" ? part.value.arguments : typeof part.value === "string" ? part.value : "",
    ),
    ...results.map(({ output }) => output),
  ].reduce((sum, text) => sum + entryOverheadBytes + Buffer.byteLength(text), fileBytes);
}

/** Estimates the bytes that user messages add to a request. */
export function estimateMessageBytes(messages: readonly UserMessage[]): number {
  let byteCount = 0;
  for (const { part } of messages.flatMap(({ content }) => content)) {
    byteCount += entryOverheadBytes;
    if (part.case !== "file") byteCount += Buffer.byteLength(part.value ?? "");
    else
      byteCount += matchesMediaType(textMediaTypes, part.value.mediaType) ? part.value.size : binaryFileBytes;
  }
  return byteCount;
}
