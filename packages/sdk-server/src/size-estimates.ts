import type {
  OutputPart,
  SessionEvent,
  Step,
  ToolResult,
  TranscriptEntry,
  UserMessage,
} from "@midturn/protocol";

/** Target size of a stream frame or a stored event batch, in estimated bytes. A single event can exceed it. */
export const maxBatchBytes: number = 256 * 1024;

const overheadBytes = 64;

/** Estimates the size of an event in bytes, without encoding it. */
export function estimateEventBytes({ event }: SessionEvent): number {
  switch (event.case) {
    case "textDelta":
    case "reasoningDelta":
      return overheadBytes + event.value.text.length;
    case "queueStatus":
      return estimateMessageBytes(event.value.message);
    case "toolCall":
    case "source":
    case "file":
    case "data":
      return estimatePartBytes(event);
    case "toolProgress":
      return overheadBytes + event.value.message.length;
    case "inputRequested": {
      const { call, prompt, schema } = event.value;
      return overheadBytes + (call?.arguments.length ?? 0) + prompt.length + schema.length;
    }
    case "inputResolved":
      return overheadBytes + event.value.json.length + event.value.note.length;
    case "entryImported":
      return overheadBytes + estimateEntryBytes(event.value);
    case "approvalRequested":
      return overheadBytes + (event.value.call?.arguments.length ?? 0);
    case "toolResult":
      return estimateResultBytes(event.value);
    case "contextCompacted":
      return overheadBytes + event.value.summary.length;
    case "custom":
      return overheadBytes + event.value.json.length;
    default:
      return overheadBytes;
  }
}

/** Estimates the size of a message in bytes, excluding file data. */
export function estimateMessageBytes(message: UserMessage | undefined): number {
  const { content = [], metadata = {} } = message ?? {};
  const texts = content.map(({ part }) => (part.case === "text" ? part.value : (part.value?.name ?? "")));
  return [...texts, ...Object.values(metadata)].reduce((sum, text) => sum + text.length, 4 * overheadBytes);
}

/** Estimates the size of a step in bytes. */
export function estimateStepBytes(step: Step | undefined): number {
  const { parts = [], results = [] } = step ?? {};
  const resultBytes = results.reduce((sum, result) => sum + estimateResultBytes(result), 0);
  return parts.reduce((sum, { part }) => sum + estimatePartBytes(part), resultBytes);
}

function estimatePartBytes({ value = "" }: OutputPart["part"]): number {
  if (typeof value === "string") return overheadBytes + value.length;
  const texts = Object.values(value).filter((field) => typeof field === "string");
  return texts.reduce((sum, text) => sum + text.length, overheadBytes);
}

function estimateResultBytes({ output, structuredOutput, files }: ToolResult): number {
  return files.reduce(
    (sum, { mediaType, name }) => sum + overheadBytes + mediaType.length + name.length,
    overheadBytes + output.length + structuredOutput.length,
  );
}

/** Estimates the size of a transcript entry in bytes. */
export function estimateEntryBytes({ entry }: TranscriptEntry): number {
  if (entry.case === "message") return estimateMessageBytes(entry.value);
  if (entry.case === "contextCompacted") return overheadBytes + entry.value.summary.length;
  return entry.case === "step" ? estimateStepBytes(entry.value) : overheadBytes;
}

/** Returns the events from index `start` that fit in one batch: at least one, if any remain. */
export function sliceBatch(events: readonly SessionEvent[], start: number): SessionEvent[] {
  let end = start;
  let byteCount = 0;
  for (let nextEvent = events[end]; nextEvent; nextEvent = events[++end]) {
    byteCount += estimateEventBytes(nextEvent);
    if (byteCount > maxBatchBytes && end > start) break;
  }
  return events.slice(start, end);
}
