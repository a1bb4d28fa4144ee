import {
  FinishReason,
  type InputRequest,
  type SessionEvent,
  type Source,
  type Step,
  type ToolProgress,
  type TranscriptEntry,
  type TurnEnded,
  type Usage,
} from "@midturn/protocol";

/** Whether a step, or the last step of a turn, was truncated at the model's token limit. */
export function isTruncated({ finishReason }: Step | TurnEnded): boolean {
  return finishReason === FinishReason.LENGTH;
}

/** Describes token usage, such as "1,200 input tokens (800 cached) · 40 output tokens". Omits unset counts. */
export function describeUsage(usage: Usage): string {
  const formatCount = (count: number, label: string) => `${count.toLocaleString("en")} ${label}`;
  function formatBreakdown(counts: Record<string, number | undefined>) {
    const parts = Object.entries(counts).flatMap(([label, count]) =>
      count === undefined ? [] : formatCount(count, label),
    );
    return parts.length > 0 ? ` (${parts.join(", ")})` : "";
  }
  const parts = [
    formatCount(usage.inputTokens, "input tokens") +
      formatBreakdown({ cached: usage.cachedInputTokens, "written to cache": usage.cacheWriteTokens }),
    formatCount(usage.outputTokens, "output tokens") + formatBreakdown({ reasoning: usage.reasoningTokens }),
    usage.model,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Describes a tool's progress, such as "Indexing (3 of 10)". Empty if the report has no message or count. */
export function describeProgress({ message, progress, total }: ToolProgress): string {
  if (progress === undefined) return message;
  const count = [progress, total].flatMap((amount) => amount?.toLocaleString("en") ?? []).join(" of ");
  return message ? `${message} (${count})` : count;
}

/** Describes a source by its title and URL, or else by its id. */
export function describeSource({ id, title, url }: Source): string {
  return title && url ? `${title} (${url})` : title || url || id;
}

/** Returns an input request's question, or a description of the client-side tool call that it waits for. */
export function describeInputRequest({ prompt, call }: InputRequest): string {
  return prompt || `The agent waits for the result of the client-side tool ${call?.name}.`;
}

/** Returns the text of the `custom` event `mcp_server_unavailable`, and undefined for any other event. */
export function describeWarning({ event }: SessionEvent): string | undefined {
  if (event.case !== "custom" || event.value.name !== "mcp_server_unavailable") return undefined;
  try {
    const { message } = JSON.parse(event.value.json);
    if (typeof message === "string") return message;
  } catch {
    // Any harness can emit a custom event with this name and a different payload.
  }
  return "An MCP server is unavailable.";
}

/** Returns the last entry before `index` that is not a compaction. */
export function findPreviousEntry(
  transcript: readonly TranscriptEntry[],
  index: number,
): TranscriptEntry | undefined {
  let previousIndex = index - 1;
  while (transcript[previousIndex]?.entry.case === "contextCompacted") previousIndex--;
  return transcript[previousIndex];
}
