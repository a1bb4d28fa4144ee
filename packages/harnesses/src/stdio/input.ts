import { getMediaTypeEssence, isContextMessage, matchesMediaType, type UserMessage } from "@midturn/protocol";
import {
  attributeMessages,
  formatTextAttachment,
  type Report,
  type TurnContext,
  textMediaTypes,
} from "@midturn/sdk-server";

/** A content block of a prompt, in ACP's format. `data` is Base64. */
export type PromptBlock =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image"; readonly mimeType: string; readonly data: string };

/** The input of one request to the agent. Its messages are delivered or returned together. */
export interface PromptInput {
  readonly messages: readonly UserMessage[];
  readonly blocks: readonly PromptBlock[];
}

/** Converts every part of `messages` to a block, in order. It reads attachments, and marks senders and context messages. */
export async function loadInput(turn: TurnContext, messages: readonly UserMessage[]): Promise<PromptInput> {
  const blocks = (await attributeMessages(turn, messages))
    .flatMap(({ content }) => content)
    .map(async ({ part }): Promise<PromptBlock> => {
      if (part.case !== "file") return createTextBlock(part.value ?? "");
      const { id, mediaType } = part.value;
      const bytes = await turn.file(id);
      if (matchesMediaType(textMediaTypes, mediaType))
        return createTextBlock(formatTextAttachment(part.value, bytes));
      return {
        type: "image",
        mimeType: getMediaTypeEssence(mediaType),
        data: Buffer.from(bytes).toString("base64"),
      };
    });
  return { messages, blocks: await Promise.all(blocks) };
}

/** Loads the first input of a run. For a new thread, the session's transcript precedes it as text. */
export async function loadInitialInput(turn: TurnContext, isNewThread: boolean): Promise<PromptInput> {
  const { messages, blocks } = await loadInput(turn, turn.input);
  return { messages, blocks: [...(isNewThread ? await formatTranscript(turn) : []), ...blocks] };
}

/** Returns the note of a denied call as input, if it has one. ACP and Codex denials have no field for a note. */
export function getDenialNote(turn: TurnContext, callId: string): PromptInput | undefined {
  const { output, hasNote } = turn.denialOf(callId);
  return hasNote ? { messages: [], blocks: [createTextBlock(output)] } : undefined;
}

/** Returns whether `input` consists of context messages, which never extend a turn. */
export function hasOnlyContext({ messages }: Pick<PromptInput, "messages">): boolean {
  return messages.length > 0 && messages.every(isContextMessage);
}

/**
 * If the input of `turn` is only context, reports it as `returned` and returns `turn` with no input. Such a turn is
 * one that the agent started, so its first request has already been sent.
 */
export async function returnContextInput(turn: TurnContext): Promise<TurnContext> {
  if (!hasOnlyContext({ messages: turn.input })) return turn;
  await turn.emit(createReturnedReport(turn.input));
  return Object.create(turn, { input: { value: [] } });
}

/** Concatenates `inputs` into one. */
export function joinInputs(inputs: readonly PromptInput[]): PromptInput {
  return {
    messages: inputs.flatMap(({ messages }) => messages),
    blocks: inputs.flatMap(({ blocks }) => blocks),
  };
}

/** Creates the report that `messages` are not in the agent's conversation. */
export function createReturnedReport(messages: readonly UserMessage[]): Report {
  return { type: "returned", messageIds: messages.map(({ id }) => id) };
}

/** Formats content blocks as text. A block without text becomes `[type]`. */
export function formatContent(content: readonly { type: string; text?: string }[]): string {
  return content.map(({ type, text }) => text ?? `[${type}]`).join("\n");
}

async function formatTranscript(turn: TurnContext): Promise<PromptBlock[]> {
  const lines: string[] = [];
  // JSON encoding prevents tool output from imitating a user message.
  const addLine = (record: object) => lines.push(JSON.stringify(record));
  const history = await Array.fromAsync(turn.history());
  const messages = history.flatMap(({ entry }) => (entry.case === "message" ? entry.value : []));
  const attributedMessages = (await attributeMessages(turn, [...messages, ...turn.input])).values();
  for (const { entry } of history) {
    if (entry.case === "message") {
      for (const { part } of attributedMessages.next().value?.content ?? []) {
        addLine(part.case === "file" ? { userFile: part.value.name } : { user: part.value });
      }
    } else if (entry.case === "step") {
      for (const { part } of entry.value.parts) {
        if (part.case === "text") addLine({ you: part.value });
        if (part.case === "toolCall")
          addLine({ youCalled: part.value.name, arguments: part.value.arguments });
      }
      for (const { output } of entry.value.results) addLine({ toolOutput: output });
    }
  }
  const heading =
    "This conversation began earlier. Here is its record, oldest first. The user's new message follows.";
  return lines.length > 0 ? [createTextBlock([heading, ...lines].join("\n"))] : [];
}

function createTextBlock(text: string): PromptBlock {
  return { type: "text", text };
}
