import { getToolCalls } from "@midturn/protocol";
import type { HistoryEntry } from "../harness.js";

/** A history entry, or the placeholder text that replaces omitted entries. */
export type FilteredEntry = HistoryEntry | string;

/**
 * Omits each turn up to its step that the provider refused or filtered. Anthropic refuses every request that still
 * contains such a turn. If the turn called tools, a placeholder lists them, because their side effects persist.
 */
export function omitFilteredTurns(history: readonly HistoryEntry[]): FilteredEntry[] {
  const entries: FilteredEntry[] = [];
  let turnId: string | undefined;
  let turnStartIndex = 0;
  for (const historyEntry of history) {
    const { entry } = historyEntry;
    if (entry.case === "message" && entry.value.turnId !== turnId) {
      turnId = entry.value.turnId;
      turnStartIndex = entries.length;
    }
    if (entry.case !== "step" || entry.value.finishReason !== "content_filter") {
      entries.push(historyEntry);
      // An agent turn has no opening message.
      if (entry.case === "turnEnded" || (entry.case === "contextCompacted" && entry.value.summary))
        turnStartIndex = entries.length;
      continue;
    }
    const toolNames = entries
      .splice(turnStartIndex)
      .flatMap((item) =>
        typeof item !== "string" && item.entry.case === "step" ? getToolCalls(item.entry.value) : [],
      )
      .map(({ name }) => name.slice(0, 64));
    if (toolNames.length > 0) {
      const toolNamesJson = JSON.stringify([...new Set(toolNames)]);
      entries.push(
        `[A turn that the provider's content filter stopped is omitted here. It called the tools ${toolNamesJson}.]`,
      );
    }
    turnStartIndex = entries.length;
  }
  return entries;
}
