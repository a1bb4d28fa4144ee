import {
  Feature,
  hasFeature,
  isChangeable,
  MessageState,
  MidturnError,
  Mode,
  RefusalReason,
  Timing,
  type UserMessage,
} from "@midturn/sdk-client";
import { UserError } from "../../user-error.js";
import {
  type ChatState,
  type Draft,
  type MessageEdit,
  showNotification,
  swapDraft,
  toDraft,
  toParts,
  type WaitingMessage,
} from "./state.js";

const isScheduled = ({ state }: UserMessage) =>
  state === MessageState.QUEUED || state === MessageState.STEERING;

/** Loads a waiting message into the editor, and holds it on the host so that the old text is not delivered. */
export async function startEdit(
  chat: ChatState,
  { number, message, outboxEntry }: WaitingMessage,
): Promise<void> {
  if (outboxEntry) {
    if (outboxEntry.error?.kind !== "refused")
      throw new UserError(`The host may already have message ${number}. Edit it after the host responds.`);
    chat.session.message(outboxEntry.id).dismiss();
    return restoreDraft(chat, toDraft(outboxEntry.content, outboxEntry.parts));
  }
  const draft = toDraft(message.content);
  const edit = openEdit(chat, message, draft);
  try {
    if (isScheduled(message)) await edit.handle.hold();
  } catch (error) {
    // If the outcome is unknown, the message may be held. Ending the edit releases it.
    if (chat.edit === edit && (error as MidturnError).kind === "refused") {
      const currentInput = endEdit(chat, edit);
      if (currentInput.text !== draft.text) restoreDraft(chat, currentInput);
    }
    throw error;
  }
}

/** Loads a delivered message into the editor. `offsetFromEnd` is 1 for the latest. Saving rewinds to it. */
export function startRewind(chat: ChatState, offsetFromEnd: number): void {
  const { transcript, capabilities } = chat.session.view.getSnapshot();
  if (!capabilities || !hasFeature(capabilities, Feature.REWIND))
    throw new UserError("This agent cannot rewind a conversation.");
  const messages = transcript.flatMap(({ entry }) =>
    entry.case === "message" && entry.value.mode !== Mode.CONTEXT ? entry.value : [],
  );
  const message = messages[messages.length - offsetFromEnd];
  if (!message)
    throw new UserError(`There is no such message: ${messages.length} delivered messages are loaded.`);
  openEdit(chat, message, toDraft(message.content));
}

function openEdit(chat: ChatState, message: UserMessage, draft: Draft): MessageEdit {
  const handle = chat.session.message(message);
  chat.edit = { message, handle, queueHoldCount: chat.queueHoldCount, previousDraft: swapDraft(chat, draft) };
  return chat.edit;
}

/** Saves the editor's content to the message and releases it, or replaces a delivered one. On failure, restores the text to the editor. */
export async function saveEdit(chat: ChatState, edit: MessageEdit): Promise<void> {
  if (!chat.editor.getText().trim() && chat.files.length === 0)
    throw new UserError(
      "A message cannot be empty. Esc cancels the edit, and /remove withdraws the message.",
    );
  const draft = endEdit(chat, edit);
  const { id, state, metadata, options } = edit.message;
  if (state === MessageState.DELIVERED) {
    const message = chat.session.send(toParts(draft), {
      replaces: id,
      metadata,
      options: { ...options, ...chat.options },
    });
    // The queue panel displays a failed send from the outbox.
    await message.acknowledged().catch(() => {});
    return;
  }
  chat.pendingEdits.add(draft);
  try {
    await edit.handle.edit(toParts(draft));
  } catch (error) {
    return recoverFailedSave(chat, edit, draft, error as Error);
  } finally {
    chat.pendingEdits.delete(draft);
  }
  await releaseAfterEdit(chat, edit);
}

/** Discards the edit, and releases the message. */
export async function cancelEdit(chat: ChatState, edit: MessageEdit): Promise<void> {
  endEdit(chat, edit);
  await releaseAfterEdit(chat, edit);
}

function endEdit(chat: ChatState, { previousDraft }: MessageEdit): Draft {
  chat.editor.addToHistory(chat.editor.getText());
  chat.edit = undefined;
  return swapDraft(chat, previousDraft);
}

async function releaseAfterEdit(
  chat: ChatState,
  { message, handle, queueHoldCount }: MessageEdit,
): Promise<void> {
  if (!isScheduled(message)) return;
  // The stop, failure or rewind would also have held this message.
  if (chat.queueHoldCount !== queueHoldCount)
    return showNotification(chat, "It stays held, because the turn was stopped, failed or rewound.");
  if (message.state === MessageState.QUEUED) await handle.release();
  else {
    const timing = message.timing === Timing.NOW ? "now" : "next_step";
    await handle.changeMode("steer", { timing, turnId: message.turnId });
  }
}

function recoverFailedSave(chat: ChatState, edit: MessageEdit, draft: Draft, error: Error): void {
  const { reason, userMessage: latestMessage } = error instanceof MidturnError ? error : ({} as MidturnError);
  if (chat.edit || (latestMessage && !isChangeable(latestMessage))) {
    restoreDraft(chat, draft);
    showNotification(chat, `Not saved: ${error.message} Your text is back in the input.`, "error");
    return;
  }
  const conflict = reason === RefusalReason.REVISION_CONFLICT && latestMessage;
  const handle = conflict ? chat.session.message(latestMessage) : edit.handle;
  chat.edit = { ...edit, handle, previousDraft: swapDraft(chat, draft) };
  const description = conflict
    ? "Another client changed this message. Enter overwrites that version."
    : error.message;
  showNotification(chat, `Not saved: ${description}`, "error");
}

function restoreDraft(chat: ChatState, { text, files }: Draft): void {
  const currentInput = chat.editor.getText();
  // Escape a leading slash, so that restored text is not parsed as a command.
  const escapedText = currentInput || chat.edit ? text : text.replace(/^(?=\/+[a-z]+(\s|$))/, "/");
  swapDraft(chat, {
    text: [currentInput, escapedText].filter(Boolean).join("\n"),
    files: [...chat.files, ...files],
  });
}
