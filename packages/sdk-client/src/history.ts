import type { MessageInitShape } from "@bufbuild/protobuf";
import { Mode, ToolOutcome, type TranscriptEntrySchema } from "@midturn/protocol";
import { type Content, readParts, toParts } from "./content.js";
import { createInvalidRequestError } from "./errors.js";

/** A user's message or a context message in an imported history. */
export interface HistoryInput {
  role: "user" | "context";
  content: Content;
  /** The message id, which `replaces` and `forkFrom` accept later. @defaultValue `imported-<index>` */
  id?: string;
  /** The sender id of the message's author. @defaultValue the caller */
  sender?: string;
  /** Application-defined labels. They are not sent to the model. */
  metadata?: Record<string, string>;
}

/** A completed tool call in an imported history. */
export interface HistoryToolCall {
  /** Unique within its response. */
  id: string;
  name: string;
  /** JSON text. */
  arguments: string;
  /** The result that the model read. */
  output: string;
  /** Whether the tool failed. @defaultValue false */
  isError?: boolean;
}

/** One model response in an imported history. */
export interface HistoryOutput {
  role: "assistant";
  /** The response's text. @defaultValue none */
  content?: string;
  /** The tools that it called, each with its result. @defaultValue none */
  toolCalls?: readonly HistoryToolCall[];
}

/** An item of an imported history. A `TranscriptEntry` can also contain reasoning, sources and output files. */
export type HistoryEntry = HistoryInput | HistoryOutput | EntryInit;

type EntryInit = MessageInitShape<typeof TranscriptEntrySchema>;

/** Reads `history` into request form, and estimates its size in bytes. */
export async function readHistory(
  history: readonly HistoryEntry[],
): Promise<{ entries: EntryInit[]; byteCount: number }> {
  const entries = await Promise.all(history.map(readEntry));
  return { entries, byteCount: estimateBytes(entries) };
}

async function readEntry(item: HistoryEntry, index: number): Promise<EntryInit> {
  if ((item as EntryInit | undefined)?.entry) return item as EntryInit;
  const message = item as HistoryInput | HistoryOutput | undefined;
  if (message?.role === "assistant") return toStepEntry(message);
  if (message?.role !== "user" && message?.role !== "context")
    throw createInvalidRequestError(
      `history[${index}].role must be one of user, assistant, context, not ${JSON.stringify(message?.role)}.`,
    );
  // The default id is deterministic, so that a retry from another process sends the same request.
  const { role, id = `imported-${index}`, sender, metadata } = message;
  const { content } = await readParts(toParts(message.content)).catch((error) => {
    throw createInvalidRequestError(`history[${index}].content: ${error.message}`, error);
  });
  const mode = role === "context" ? Mode.CONTEXT : undefined;
  return { entry: { case: "message", value: { id, content, sender, metadata, mode } } };
}

function toStepEntry({ content, toolCalls = [] }: HistoryOutput): EntryInit {
  const parts = [
    ...(content ? [{ part: { case: "text", value: content } as const }] : []),
    ...toolCalls.map((value) => ({ part: { case: "toolCall", value } as const })),
  ];
  const results = toolCalls.map(({ id, output, isError }) => ({
    callId: id,
    output,
    outcome: isError ? ToolOutcome.ERROR : ToolOutcome.OK,
  }));
  return { entry: { case: "step", value: { parts, results } } };
}

function estimateBytes(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length;
  return Object.values(value ?? {}).reduce<number>((sum, child) => sum + estimateBytes(child), 0);
}
