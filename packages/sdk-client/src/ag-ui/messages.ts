import type { AssistantMessage, ContentPart, Message } from "@ag-ui/client";
import { type FilePart, ToolOutcome, type UserMessage } from "@midturn/protocol";
import type { Part } from "../content.js";
import type { HistoryEntry } from "../history.js";
import { describeMessage, describeOutboxEntry } from "../labels/index.js";
import type { SessionSnapshot } from "../session-view.js";
import { createUpdateTracker } from "../updates/index.js";

/** Returns a stored file's bytes as Base64. */
export type FileLoader = (file: FilePart) => Promise<string>;

/** Returns the id of the message that holds a tool call's result. */
export const getResultId = (toolCallId: string): string => `${toolCallId}:result`;

/** Converts a user message's content to parts. A file that is not inline becomes a link. */
export function toContent(content: string | readonly ContentPart[]): Part[] {
  if (typeof content === "string") return [content];
  return content.map((part) => {
    if (part.type === "text") return part.text;
    const { source } = part;
    return source.type === "data"
      ? { data: Uint8Array.fromBase64(source.value), mediaType: source.mimeType }
      : `[${part.type}](${source.value})`;
  });
}

/** Converts the user, assistant and tool messages of a thread to the `history` of `createSession`. */
export function toHistory(messages: readonly Message[]): HistoryEntry[] {
  const results = new Map(
    messages.flatMap((message) => (message.role === "tool" ? [[message.toolCallId, message]] : [])),
  );
  return messages.flatMap((message): HistoryEntry | [] => {
    if (message.role === "user") return { role: "user", id: message.id, content: toContent(message.content) };
    if (message.role !== "assistant" || !(message.content || message.toolCalls?.length)) return [];
    const toolCalls = message.toolCalls?.map(({ id, function: call }) => {
      const result = results.get(id);
      const output = toContent(result?.content ?? "The imported call has no result.")
        .filter((part) => typeof part === "string")
        .join("\n");
      return { id, ...call, output, isError: !result || result.error !== undefined };
    });
    return { role: "assistant", content: message.content, toolCalls };
  });
}

/** Converts the conversation to AG-UI's messages. The queue follows it, with each state in `metadata.midturn`. */
export async function loadMessages(snapshot: SessionSnapshot, loadFile: FileLoader): Promise<Message[]> {
  const messages = new Map<string, Message>();
  const getAssistantMessage = (id: string) =>
    messages.getOrInsert(id, { id, role: "assistant" }) as AssistantMessage;

  for (const update of createUpdateTracker()(snapshot)) {
    if (update.type === "message" || update.type === "queueStatus")
      messages.set(update.message.id, await loadUserMessage(update.message, loadFile));
    if (update.type === "reasoning")
      messages.set(update.partId, { id: update.partId, role: "reasoning", content: update.text });
    if (update.type === "text")
      getAssistantMessage(update.stepId).content =
        (getAssistantMessage(update.stepId).content ?? "") + update.text;
    if (update.type === "toolCall") {
      const assistantMessage = getAssistantMessage(update.stepId);
      const { name, arguments: json } = update.call;
      assistantMessage.toolCalls = [
        ...(assistantMessage.toolCalls ?? []),
        { id: update.toolCallId, type: "function", function: { name, arguments: json } },
      ];
    }
    if (update.type === "toolResult") {
      const { toolCallId, result } = update;
      const error = result.outcome !== ToolOutcome.OK && { error: result.output };
      messages.set(getResultId(toolCallId), {
        id: getResultId(toolCallId),
        role: "tool",
        toolCallId,
        content: result.output,
        ...error,
      });
    }
  }
  for (const entry of snapshot.outbox) {
    // Its files are not stored, so only their names are shown.
    const content = entry.content
      .map(({ part }) => (part.case === "file" ? `[${part.value.name}]` : part.value))
      .join("\n\n");
    const metadata = { midturn: { status: describeOutboxEntry(entry).text } };
    messages.set(entry.id, { id: entry.id, role: "user", content, metadata });
  }
  return [...messages.values()];
}

async function loadUserMessage(message: UserMessage, loadFile: FileLoader): Promise<Message> {
  const parts = await Promise.all(
    message.content.map(async ({ part }): Promise<ContentPart> => {
      if (part.case !== "file") return { type: "text", text: part.value ?? "" };
      const { mediaType: mimeType } = part.value;
      const source = { type: "data", value: await loadFile(part.value), mimeType } as const;
      return { type: mimeType.startsWith("image/") ? "image" : "document", source };
    }),
  );
  const content = parts.length === 1 && parts[0]?.type === "text" ? parts[0].text : parts;
  const metadata = { midturn: { sender: message.sender, status: describeMessage(message).text } };
  return { id: message.id, role: "user", content, metadata };
}
