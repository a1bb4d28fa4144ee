import type {
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4Prompt,
  LanguageModelV4TextPart,
  LanguageModelV4ToolResultPart,
} from "@ai-sdk/provider";
import {
  type FilePart,
  getMediaTypeEssence,
  getToolCalls,
  matchesMediaType,
  type Step,
  StepOutcome,
  ToolOutcome,
  type ToolResult,
  type UserMessage,
} from "@midturn/protocol";
import type { HistoryEntry, TurnContext } from "../harness.js";
import { formatTextAttachment, textMediaTypes } from "../text-attachment.js";
import { createAttributor, listMessages } from "./attribution.js";
import { readContext } from "./context.js";
import { omitFilteredTurns } from "./prompt-filter.js";
import type { AssistantContent } from "./prompt-parts.js";
import { type ModelToolCall, replacementSuffix, toToolCallPart } from "./tool-call.js";

const imageMediaTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** The attachment types that all three built-in providers accept. */
export const defaultMediaTypes: readonly string[] = [
  ...imageMediaTypes,
  "application/pdf",
  ...textMediaTypes,
];

const summaryPreamble = "This is a summary of the earlier conversation, which it replaces:";

/** Replaces the missing opening message of an agent turn, because a request cannot end with an assistant message. */
const agentTurnPlaceholder =
  "[No user wrote this. A background task that one of your tools started has requested this turn.]";

/** Precedes an imported history that starts with a step. Some providers require a user message first. */
const conversationStartPlaceholder = "[The conversation starts here.]";

/** Options for converting a transcript to a prompt. */
export interface PromptOptions {
  /** The system prompt. @defaultValue none */
  readonly instructions?: string | undefined;
}

/** Converts the compacted transcript, followed by `pendingMessages`, to a prompt. User messages are never merged. */
export async function buildPrompt(
  turn: TurnContext,
  pendingMessages: readonly UserMessage[] = [],
  { instructions }: PromptOptions = {},
): Promise<LanguageModelV4Prompt> {
  const { entries } = await readContext(turn);
  const isAgentTurn = turn.input.length === 0 && pendingMessages.length === 0;
  const prompt = await convertEntries(turn, entries, { pendingMessages, isAgentTurn });
  // Providers reject a trailing assistant message, which remains if the steer that aborted it was withdrawn.
  while (prompt.at(-1)?.role === "assistant") prompt.pop();
  return instructions ? [{ role: "system", content: instructions }, ...prompt] : prompt;
}

/** Converts `entries`, followed by `pendingMessages`, to prompt messages with sender attribution. */
export async function convertEntries(
  turn: TurnContext,
  entries: readonly HistoryEntry[],
  {
    pendingMessages = [],
    isAgentTurn = false,
  }: { pendingMessages?: readonly UserMessage[]; isAgentTurn?: boolean } = {},
): Promise<LanguageModelV4Prompt> {
  const attributeMessage = await createAttributor(turn, entries, [
    ...listMessages(entries),
    ...pendingMessages,
  ]);
  const prompt: LanguageModelV4Prompt = [];
  let isTurnStart = true;
  for (const item of omitFilteredTurns(entries)) {
    if (typeof item === "string") {
      prompt.push(toSyntheticUserMessage(item));
      continue;
    }
    const { entry, providerData } = item;
    if (entry.case === "message") prompt.push(await toUserMessage(turn, await attributeMessage(entry.value)));
    else if (entry.case === "step") {
      const messages = await toStepMessages(turn, entry.value, providerData);
      if (messages.length === 0) continue;
      if (isTurnStart)
        prompt.push(
          toSyntheticUserMessage(prompt.length > 0 ? agentTurnPlaceholder : conversationStartPlaceholder),
        );
      prompt.push(...messages);
    } else if (entry.case === "contextCompacted" && entry.value.summary)
      prompt.push(toSyntheticUserMessage(`${summaryPreamble}\n\n${entry.value.summary}`));
    isTurnStart = entry.case === "turnEnded";
  }
  if (isAgentTurn && isTurnStart) prompt.push(toSyntheticUserMessage(agentTurnPlaceholder));
  for (const message of pendingMessages)
    prompt.push(await toUserMessage(turn, await attributeMessage(message)));
  return prompt;
}

/** Converts a user message to a prompt message, and loads its attachments. `getMessageId` returns its id. */
export async function toUserMessage(
  turn: TurnContext,
  message: UserMessage,
): Promise<LanguageModelV4Message> {
  const parts = message.content.map(({ part }) =>
    part.case === "file" ? loadFilePart(turn, part.value) : toTextPart(part.value ?? ""),
  );
  const providerOptions = { midturn: { messageId: message.id } };
  return { role: "user", content: await Promise.all(parts), providerOptions };
}

/** Returns whether the transcript needs a model request: this turn has no entries, or ends with a message, tool results or a `CUT` step. */
export async function needsModelResponse(turn: TurnContext): Promise<boolean> {
  let lastEntry: HistoryEntry["entry"] | undefined;
  for await (const { entry } of turn.history({ skipSummarized: true })) {
    if (entry.case !== "contextCompacted") lastEntry = entry;
  }
  if (lastEntry?.case !== "step") return true;
  return lastEntry.value.outcome === StepOutcome.CUT || lastEntry.value.results.length > 0;
}

async function toStepMessages(
  turn: TurnContext,
  step: Step,
  providerData: string,
): Promise<LanguageModelV4Message[]> {
  const calls = getToolCalls(step).filter(isFromModel);
  const parts = parseProviderData(providerData, calls) ?? toAssistantContent(step);
  // Providers reject blank text, and a message that contains only reasoning.
  const content = parts.filter((part) => part.type !== "text" || part.text.trim());
  if (content.every(({ type }) => type === "reasoning")) return [];

  const results = await Promise.all(calls.map((call) => toResultPart(turn, call, findResult(step, call.id))));
  return [
    { role: "assistant", content },
    ...(results.length > 0 ? [{ role: "tool", content: results } as const] : []),
  ];
}

/** @returns `undefined` unless the data is prompt parts with the step's `calls`. Another harness may have stored it. */
function parseProviderData(
  providerData: string,
  calls: readonly ModelToolCall[],
): AssistantContent | undefined {
  if (!providerData.startsWith("[{")) return undefined;
  try {
    const parts: AssistantContent = JSON.parse(providerData);
    const callCount = parts.filter(({ type }) => type === "tool-call").length;
    const isValid =
      parts.every((part) =>
        part.type === "text" || part.type === "reasoning"
          ? typeof part.text === "string"
          : part.type === "tool-call",
      ) && callCount === calls.length;
    if (!isValid) return undefined;
    // Storage replaces a lone surrogate in a call's id, but not in this JSON text.
    const remainingCalls = calls.values();
    return parts.map((part) =>
      part.type === "tool-call" ? { ...part, toolCallId: remainingCalls.next().value?.id ?? "" } : part,
    );
  } catch {
    return undefined;
  }
}

async function toResultPart(
  turn: TurnContext,
  { id: toolCallId, name: toolName }: ModelToolCall,
  result: ToolResult | undefined,
): Promise<LanguageModelV4ToolResultPart> {
  const { outcome, output: value = "", files = [] } = result ?? {};
  const isError = outcome !== ToolOutcome.OK;
  const part = { type: "tool-result", toolCallId, toolName } as const;
  // The output text lists every file, including those that are not sent to the model.
  const images = files.filter(({ mediaType }) => matchesMediaType(imageMediaTypes, mediaType));
  if (images.length === 0) return { ...part, output: { type: isError ? "error-text" : "text", value } };
  const imageParts = await Promise.all(images.map((image) => loadFilePart(turn, image)));
  return {
    ...part,
    output: { type: "content", value: [toTextPart(value), ...imageParts] },
    providerOptions: { midturn: { isError } },
  };
}

function toAssistantContent({ parts }: Step): AssistantContent {
  return parts.flatMap(({ part }): AssistantContent => {
    if (part.case === "text" || part.case === "reasoning") return [{ type: part.case, text: part.value }];
    return part.case === "toolCall" && isFromModel(part.value) ? [toToolCallPart(part.value)] : [];
  });
}

function isFromModel(call: { id: string }): boolean {
  return !call.id.endsWith(replacementSuffix);
}

/** For a call that a hook rewrote, the model receives the result of the replacement call. */
function findResult(step: Step, id: string): ToolResult | undefined {
  const result = step.results.find(({ callId }) => callId === id);
  return result && (findResult(step, id + replacementSuffix) ?? result);
}

function toSyntheticUserMessage(text: string): LanguageModelV4Message {
  return { role: "user", content: [toTextPart(text)] };
}

function toTextPart(text: string): LanguageModelV4TextPart {
  return { type: "text", text };
}

async function loadFilePart(
  turn: TurnContext,
  file: FilePart,
): Promise<LanguageModelV4TextPart | LanguageModelV4FilePart> {
  // In a container, a tool result of the current run has its bytes and no id.
  const data = file.data.length > 0 ? file.data : await turn.file(file.id);
  // Some providers reject a text file as a file part. All accept it as a text part.
  if (matchesMediaType(textMediaTypes, file.mediaType)) return toTextPart(formatTextAttachment(file, data));
  const mediaType = getMediaTypeEssence(file.mediaType);
  return { type: "file", mediaType, filename: file.name || undefined, data: { type: "data", data } };
}
