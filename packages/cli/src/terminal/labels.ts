import {
  type ContentPart,
  type DataPart,
  type FilePart,
  Mode,
  type Source,
  type ToolResult,
  type TranscriptEntry,
  type UserMessage,
} from "@midturn/sdk-client";
import { describeSource } from "@midturn/sdk-client/labels";

/** Formats a file's name and size, such as `[notes.md, 1.2 kB]`. */
export function formatFileLabel({
  name,
  mediaType,
  size,
}: Pick<FilePart, "name" | "mediaType" | "size">): string {
  const [unit, bytesPerUnit] = size >= 1e6 ? ["MB", 1e6] : size >= 1e3 ? ["kB", 1e3] : ["B", 1];
  return `[${name || mediaType}, ${Number((size / bytesPerUnit).toFixed(1))} ${unit}]`;
}

/** Formats a message's text and file labels, one part per line. */
export function formatContent(content: readonly ContentPart[]): string {
  return content
    .flatMap(({ part }) => (part.case === "file" ? formatFileLabel(part.value) : (part.value ?? [])))
    .join("\n");
}

/** Formats a source, an output file or a data part, with its kind. */
export function formatOutputPart(part: Source | FilePart | DataPart): string {
  if (part.$typeName === "midturn.v1.Source") return `source: ${describeSource(part)}`;
  return part.$typeName === "midturn.v1.FilePart"
    ? `file: ${formatFileLabel(part)}`
    : `data: ${part.name} ${part.json}`;
}

/** Formats a tool's text, or else its structured output, and its file labels. */
export function formatToolOutput({ output, structuredOutput, files }: ToolResult): string {
  return [output || structuredOutput, ...files.map(formatFileLabel)].filter(Boolean).join("\n");
}

/** Describes a message's origin, such as `context from ci`. Empty for an ordinary message from `owner`. */
export function describeOrigin({ mode, sender }: UserMessage, owner: string | undefined): string {
  return [mode === Mode.CONTEXT && "context", sender && sender !== owner && `from ${sender}`]
    .filter(Boolean)
    .join(" ");
}

/** Whether an entry is a message that joined a running turn. A message that started a turn can also have mode STEER. */
export function isSteer(
  { entry, turnId }: TranscriptEntry,
  previousEntry: TranscriptEntry | undefined,
): boolean {
  const isMidTurnSteer = entry.case === "message" && entry.value.mode === Mode.STEER && entry.value.step > 1;
  return isMidTurnSteer && (previousEntry === undefined || previousEntry.turnId === turnId);
}
