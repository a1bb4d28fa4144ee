import { Code } from "@connectrpc/connect";
import { MessageState, RefusalReason, StateReason, Timing, type UserMessage } from "@midturn/protocol";
import { type ChangeEvent, type KeyboardEvent, useMemo, useState } from "react";
import { createInvalidRequestError, MidturnError } from "../errors.js";
import { getResendOptions } from "../regenerate.js";
import type { SessionHandle } from "../session-handle.js";
import { prependComposerDraft } from "./composer-draft.js";
import { type Draft, isBlank, toDraft, toDraftParts } from "./draft.js";
import { type DraftStorage, type Edit, useDraftRecords } from "./draft-storage.js";
import { getResumePoint, isHeldSince } from "./held-since.js";
import { isComposing } from "./keys.js";
import type { PersistentOutbox } from "./persistent-outbox.js";
import { type StorageOptions, useStoredDrafts } from "./stored-drafts.js";

/** Edits of waiting and delivered messages. Its methods do not use `this` and never reject: failures set `error`. */
export interface Editor extends EditorActions {
  /** The open edits. An edit stays open until `cancel` or `moveToBox`, even if its message is dequeued. */
  readonly edits: readonly Edit[];
  /** The failure of the latest action. */
  readonly error: Error | undefined;
  /** Returns props for an edit's `textarea`. Enter saves and Escape cancels. */
  inputProps(edit: Edit): {
    readonly value: string;
    onChange(event: ChangeEvent<HTMLTextAreaElement>): void;
    onKeyDown(event: KeyboardEvent): void;
  };
}

interface EditorActions {
  /** Opens an edit. A waiting message is held, so that no turn takes it meanwhile. */
  start(message: UserMessage): Promise<void>;
  change(id: string, change: Partial<Draft>): void;
  /**
   * Saves the edit, and restores the message's previous state unless the turn was stopped, failed or rewound since.
   * If the message was delivered when the edit began, sends the edit in its place, which rewinds the conversation.
   */
  save(id: string): Promise<void>;
  /** Discards the edit, and restores the message's previous state as `save` does. */
  cancel(id: string): Promise<void>;
  /** Moves the edit into the composer's draft, for example when it is too late to save it. */
  moveToBox(id: string): void;
}

const { QUEUED, STEERING, HELD, DELIVERED } = MessageState;

/**
 * Manages edits of messages, stored like `useComposer`'s drafts. Editing a waiting message requires `queue_editing`,
 * and editing a delivered one requires `rewind`.
 */
export function useEditor(session: SessionHandle, options: StorageOptions = {}): Editor {
  const { storage, outbox } = useStoredDrafts(session, options);
  const edits = useDraftRecords(storage, "edit", session.id);
  const [failure, setFailure] = useState<{ session: SessionHandle; error?: Error }>();
  const actions = useMemo(
    () => createActions(session, storage, outbox, (error) => setFailure({ session, error })),
    [session, storage, outbox],
  );
  const error = failure?.session === session ? failure.error : undefined;

  return useMemo(
    () => ({
      ...actions,
      edits,
      error,
      inputProps: ({ id, text }) => ({
        value: text,
        onChange: ({ target }) => actions.change(id, { text: target.value }),
        onKeyDown(event) {
          if (isComposing(event)) return;
          if (event.key === "Escape") void actions.cancel(id);
          if (event.key !== "Enter" || event.shiftKey) return;
          event.preventDefault();
          void actions.save(id);
        },
      }),
    }),
    [actions, edits, error],
  );
}

function createActions(
  session: SessionHandle,
  storage: DraftStorage,
  outbox: PersistentOutbox,
  reportError: (error?: Error) => void,
): EditorActions {
  const findEdit = (id: string) => storage.find("edit", session.id, id);
  const closeEdit = (id: string) => storage.remove("edit", session.id, id);
  // Actions run sequentially, so that `save` cannot run before the hold request from `start` completes.
  let lastAction = Promise.resolve();

  function runAction(action: () => Promise<unknown>) {
    reportError();
    lastAction = lastAction.then(action).then(() => {}, reportError);
    return lastAction;
  }

  async function holdMessage(message: UserMessage) {
    try {
      await session.message(message).hold();
    } catch (error) {
      const edit = findEdit(message.id);
      if ((error as MidturnError).kind === "refused" && edit && isSameDraft(edit, edit.basis))
        closeEdit(message.id);
      throw error;
    }
  }

  async function restoreMessageState({ resume }: Edit, message: UserMessage) {
    if (!resume || message.state !== HELD || message.reason !== StateReason.HELD_BY_REQUEST) return;
    if (isHeldSince(resume, session.view.getSnapshot())) return;
    const timing = message.timing === Timing.NOW ? "now" : "next_step";
    const handle = session.message(message);
    await (resume.steeredTurnId
      ? handle.changeMode("steer", { turnId: resume.steeredTurnId, timing })
      : handle.release());
  }

  async function resendEdit(id: string) {
    await storage.files.load(findEdit(id)?.files ?? []);
    const edit = findEdit(id);
    if (!edit?.resend) return;
    if (isBlank(edit)) throw createInvalidRequestError("A message cannot be empty.");
    outbox.send(edit, edit.resend);
    closeEdit(id);
  }

  async function saveEdit(id: string) {
    const edit = findEdit(id);
    if (!edit) return;
    if (edit.resend) return outbox.runInOrder(() => resendEdit(id));
    const handle = session.message(id);
    const currentDraft = toDraft(await handle.get());
    if (!isSameDraft(currentDraft, edit.basis) && !isSameDraft(currentDraft, edit)) {
      storage.put("edit", { ...(findEdit(id) ?? edit), basis: currentDraft });
      throw new MidturnError("Someone else has edited this message. Save again to replace their version.", {
        kind: "refused",
        code: Code.Aborted,
        reason: RefusalReason.REVISION_CONFLICT,
      });
    }
    const savedMessage = await handle.edit(toDraftParts(edit, storage.files));
    const latestEdit = findEdit(id);
    // Keep the edit open if the user typed while the request was in flight.
    if (latestEdit && !isSameDraft(latestEdit, edit))
      return storage.put("edit", { ...latestEdit, basis: toDraft(savedMessage) });
    closeEdit(id);
    await restoreMessageState(edit, savedMessage);
  }

  return {
    async start(message) {
      const { id, state, turnId } = message;
      if (findEdit(id)) return;
      const isScheduled = state === QUEUED || state === STEERING;
      const resume = isScheduled
        ? { ...getResumePoint(session.view.getSnapshot()), steeredTurnId: turnId }
        : undefined;
      const resend = state === DELIVERED ? getResendOptions(message) : undefined;
      const basis = toDraft(message);
      storage.put("edit", { ...basis, sessionId: session.id, id, basis, resume, resend });
      await runAction(async () => resume && holdMessage(message));
    },
    change(id, change) {
      const edit = findEdit(id);
      if (edit) storage.put("edit", { ...edit, ...change });
    },
    save: (id) => runAction(() => saveEdit(id)),
    cancel(id) {
      const edit = findEdit(id);
      closeEdit(id);
      return runAction(
        async () => edit?.resume && restoreMessageState(edit, await session.message(id).get()),
      );
    },
    moveToBox(id) {
      const edit = findEdit(id);
      if (edit) prependComposerDraft(storage, session.id, edit);
      closeEdit(id);
      reportError();
    },
  };
}

function isSameDraft(a: Draft, b: Draft): boolean {
  const serializeFileIds = ({ files }: Draft) => JSON.stringify(files.map(({ id }) => id));
  return a.text === b.text && serializeFileIds(a) === serializeFileIds(b);
}
