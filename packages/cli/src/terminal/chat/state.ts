import {
  type Client,
  type ContentPart,
  type FilePart,
  isChangeable,
  type MessageHandle,
  type MidStreamBehavior,
  type OutboxEntry,
  type Part,
  type SessionHandle,
  type UserMessage,
} from "@midturn/sdk-client";
import type { Tone } from "@midturn/sdk-client/labels";
import type { SendingOptions } from "../sending.js";
import type { Editor } from "./editor.js";

/** A file attached to the draft. */
export interface DraftFile extends Pick<FilePart, "name" | "mediaType" | "size"> {
  readonly part: Part;
}

/** The editor's text and the attached files. */
export interface Draft {
  readonly text: string;
  readonly files: readonly DraftFile[];
}

/** A waiting or delivered message that is being edited. */
export interface MessageEdit {
  /** The message before it was held. */
  readonly message: UserMessage;
  readonly handle: MessageHandle;
  /** The draft to restore when the edit ends. */
  readonly previousDraft: Draft;
  /** The chat's `queueHoldCount` when the edit started. */
  readonly queueHoldCount: number;
}

/** A message that can still be changed: one in the host's queue, or one in the outbox. */
export type WaitingMessage = {
  readonly number: number;
  readonly id: string;
  readonly content: ContentPart[];
} & (
  | { readonly message: UserMessage; readonly outboxEntry?: undefined }
  | { readonly message?: undefined; readonly outboxEntry: OutboxEntry }
);

/** The chat's state, apart from the session view. */
export interface ChatState {
  readonly client: Client;
  readonly session: SessionHandle;
  readonly editor: Editor;
  /** The mode that Enter sends with, overriding the agent's setting. */
  readonly mode: SendingOptions["mode"];
  /** The message options that every send uses. */
  options: Record<string, string>;
  files: readonly DraftFile[];
  edit?: MessageEdit;
  notification?: { readonly text: string; readonly tone: Tone };
  /** The panel that replaces the conversation. */
  panel?: "help" | "list";
  behavior?: MidStreamBehavior;
  /** The approval that was displayed when the user started typing. */
  approvalId?: string;
  /** The input request that was displayed when the user started typing. */
  inputId?: string;
  /** The values entered so far for an input request with several fields. */
  form?: { readonly inputId: string; readonly values: readonly unknown[] };
  needsTitle: boolean;
  /** The number of stops, failures and rewinds that may have held the queue. */
  queueHoldCount: number;
  /** By message id, the number of the last step that started before the running turn took the message. */
  readonly takenAfterStep: Map<string, number>;
  /** By message id, the number that commands use to refer to the message. */
  readonly messageNumbers: Map<string, number>;
  /** Edits that the host has not confirmed yet. */
  readonly pendingEdits: Set<Draft>;
  /** In-flight calls to the host. */
  readonly pendingCalls: Set<Promise<unknown>>;
  requestRender(): void;
  quit(): void;
}

/**
 * Lists the waiting messages in order. Each keeps its number while it waits, and no number is reused while
 * a command is being typed, so a queue change cannot redirect the command to another message.
 */
export function listWaitingMessages({ session, editor, messageNumbers }: ChatState): WaitingMessage[] {
  const { queue, outbox } = session.view.getSnapshot();
  const messages = [
    ...queue.filter(isChangeable).map((message) => ({ id: message.id, content: message.content, message })),
    ...outbox.map((outboxEntry) => ({ id: outboxEntry.id, content: outboxEntry.content, outboxEntry })),
  ];
  const ids = new Set(messages.map(({ id }) => id));
  if (!editor.getText().startsWith("/"))
    for (const id of messageNumbers.keys()) if (!ids.has(id)) messageNumbers.delete(id);
  let lastNumber = Math.max(0, ...messageNumbers.values());
  for (const id of ids) if (!messageNumbers.has(id)) messageNumbers.set(id, ++lastNumber);
  return messages.map((item) => ({ ...item, number: messageNumbers.get(item.id) as number }));
}

/** Displays `text` until the next input. */
export function showNotification(chat: ChatState, text: string, tone: Tone = "attention"): void {
  chat.notification = { text, tone };
  chat.requestRender();
}

/** Tracks `call` without blocking input, and displays its error if it rejects. */
export function runInBackground(chat: ChatState, call: Promise<unknown>): void {
  const settled = call
    .catch((error: Error) => showNotification(chat, error.message, "error"))
    .finally(() => {
      chat.pendingCalls.delete(settled);
      chat.requestRender();
    });
  chat.pendingCalls.add(settled);
}

/** Loads a draft into the editor, and returns the previous one. */
export function swapDraft(chat: ChatState, { text, files }: Draft = { text: "", files: [] }): Draft {
  const previous = { text: chat.editor.getText(), files: chat.files };
  chat.editor.setText(text);
  chat.files = files;
  return previous;
}

/** Converts message content to a draft. `parts` are the corresponding parts to resend, by default `content`. */
export function toDraft(content: readonly ContentPart[], parts: readonly Part[] = content): Draft {
  return {
    text: content.flatMap(({ part }) => (part.case === "text" ? part.value : [])).join("\n\n"),
    files: content.flatMap(({ part }, index) =>
      part.case === "file" ? { ...part.value, part: parts[index] as Part } : [],
    ),
  };
}

/** Converts a draft to message parts. */
export function toParts({ text, files }: Draft): Part[] {
  return [...(text.trim() ? [text] : []), ...files.map(({ part }) => part)];
}
