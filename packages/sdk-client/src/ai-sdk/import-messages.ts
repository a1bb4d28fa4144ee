import type { MessageInitShape } from "@bufbuild/protobuf";
import { type OutputPartSchema, ToolOutcome, type ToolResultSchema } from "@midturn/protocol";
import {
  type DynamicToolUIPart,
  type FileUIPart,
  getToolName,
  isDataUIPart,
  isToolUIPart,
  type ToolUIPart,
  type UIMessage,
} from "ai";
import type { Part } from "../content.js";
import type { HistoryEntry } from "../history.js";

type UIPart = UIMessage["parts"][number];
type StepFields = {
  parts: MessageInitShape<typeof OutputPartSchema>[];
  results: MessageInitShape<typeof ToolResultSchema>[];
};

/**
 * Converts a `useChat` history to the `history` of `createSession`. System messages are omitted, because the agent has
 * its own instructions. A tool call that has no output gets the outcome `UNKNOWN`.
 *
 * @example
 * ```ts
 * await client.createSession({ id: chatId, history: await importUIMessages(messages) });
 * ```
 */
export async function importUIMessages(messages: readonly UIMessage[]): Promise<HistoryEntry[]> {
  const entries: HistoryEntry[] = [];
  for (const { id, role, parts } of messages) {
    if (role === "user") entries.push({ role, id, content: await toContent(parts) });
    if (role !== "assistant") continue;
    let step: StepFields | undefined;
    for (const part of parts) {
      if (part.type === "step-start" || part.type === "steering-message") step = undefined;
      if (part.type === "steering-message")
        entries.push({ role: "user", id: part.id, content: await toContent(part.parts) });
      const outputPart = await toOutputPart(part);
      if (!outputPart) continue;
      if (!step) {
        step = { parts: [], results: [] };
        entries.push({ entry: { case: "step", value: step } });
      }
      step.parts.push({ part: outputPart });
      if (isToolUIPart(part)) step.results.push({ callId: part.toolCallId, ...toToolResult(part) });
    }
  }
  return entries;
}

/** Converts the text and file parts of a user's message. */
export async function toContent(parts: readonly UIPart[]): Promise<Part[]> {
  const content: Part[] = [];
  for (const part of parts) {
    if (part.type === "text" && part.text.trim()) content.push(part.text);
    if (part.type === "file") content.push((await readFile(part)) ?? formatLink(part));
  }
  return content;
}

/** Reads a `data:` or `blob:` URL. Returns `undefined` for a remote URL, to prevent server-side request forgery. */
async function readFile({ url, mediaType, filename: name }: FileUIPart) {
  if (!/^(data|blob):/.test(url)) return undefined;
  return { data: await (await fetch(url)).bytes(), mediaType, name };
}

const formatLink = ({ filename, url }: FileUIPart) => `[${filename ?? "file"}](${url})`;

async function toOutputPart(
  part: UIPart,
): Promise<(StepFields["parts"][number]["part"] & object) | undefined> {
  if (isToolUIPart(part)) {
    const value = {
      id: part.toolCallId,
      name: getToolName(part),
      arguments: JSON.stringify(part.input ?? {}),
    };
    return { case: "toolCall", value };
  }
  if (isDataUIPart(part)) {
    const name = part.type.slice("data-".length);
    return { case: "data", value: { name, id: part.id, json: JSON.stringify(part.data ?? null) } };
  }
  switch (part.type) {
    case "text":
    case "reasoning":
      return part.text ? { case: part.type, value: part.text } : undefined;
    case "source-url":
    case "source-document":
      return { case: "source", value: { ...part, id: part.sourceId } };
    case "file": {
      const value = await readFile(part);
      return value ? { case: "file", value } : { case: "text", value: formatLink(part) };
    }
    default:
      return undefined;
  }
}

function toToolResult(part: ToolUIPart | DynamicToolUIPart): {
  outcome: ToolOutcome;
  output: string;
  structuredOutput?: string;
} {
  if (part.state === "output-error") return { outcome: ToolOutcome.ERROR, output: part.errorText };
  if (part.state === "output-denied")
    return { outcome: ToolOutcome.DENIED, output: part.approval.reason ?? "The user denied this call." };
  if (part.state !== "output-available")
    return { outcome: ToolOutcome.UNKNOWN, output: "The imported call has no result." };
  if (typeof part.output === "string") return { outcome: ToolOutcome.OK, output: part.output };
  const json = JSON.stringify(part.output ?? null);
  return { outcome: ToolOutcome.OK, output: json, structuredOutput: json };
}
