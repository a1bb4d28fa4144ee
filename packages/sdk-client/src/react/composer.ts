import {
  type ChangeEvent,
  type ClipboardEvent,
  type KeyboardEvent,
  useEffect,
  useMemo,
  useState,
  useSyncExternalStore,
} from "react";
import type { SendOptions } from "../outbox.js";
import type { SessionHandle, StopOptions } from "../session-handle.js";
import {
  EMPTY_DRAFT,
  prependComposerDraft,
  readComposerDraft,
  writeComposerDraft,
} from "./composer-draft.js";
import { createDraftFile, type Draft, isBlank } from "./draft.js";
import { type ComposerDraft, type DraftStorage, type Unsent, useDraftRecords } from "./draft-storage.js";
import { getRoutingForKey, isComposing } from "./keys.js";
import type { PersistentOutbox } from "./persistent-outbox.js";
import { type StorageOptions, useStoredDrafts } from "./stored-drafts.js";

/** The state of a message input. Its methods do not use `this` and never reject: failures set `error`. */
export interface Composer extends Draft, ComposerActions {
  /** Whether there is nothing to send. */
  readonly isBlank: boolean;
  /** The message options chosen with `setOption`. They are stored with the draft, and apply to every later send. */
  readonly options: Readonly<Record<string, string>>;
  /** The refused messages, oldest first. Each remains until `retry`, `restore` or `discard`. */
  readonly refused: readonly Unsent[];
  /** The failure of the latest action, or the reason why the draft cannot be persisted. */
  readonly error: Error | undefined;
  /**
   * Props for a `textarea`. Enter follows the agent's setting, Alt+Enter queues, Ctrl+Enter steers,
   * Ctrl+Shift+Enter interrupts, Escape in an empty input stops the turn, and pasted files are attached.
   */
  readonly inputProps: {
    readonly value: string;
    onChange(event: ChangeEvent<HTMLTextAreaElement>): void;
    onKeyDown(event: KeyboardEvent): void;
    onPaste(event: ClipboardEvent): void;
  };
}

interface ComposerActions {
  setText(text: string): void;
  /** Chooses a value for one of `capabilities.options`. Undefined selects the agent's default. */
  setOption(name: string, value: string | undefined): void;
  /** Attaches files, except those with an unsupported media type or over `maxFileBytes`. */
  attach(files: ArrayLike<File>): Promise<void>;
  detach(fileId: string): void;
  /** Sends the draft with the chosen options, and clears its text and files. An interrupt targets the turn in the view. */
  send(options?: Omit<SendOptions, "id">): Promise<void>;
  /** Stops the running turn. */
  stop(options?: StopOptions): Promise<void>;
  /** Sends a refused or failed message again, with the same id. */
  retry(id: string): Promise<void>;
  /** Moves a refused message and its options back into the draft. The send option `replaces` is dropped. */
  restore(id: string): void;
  /** Deletes a refused message, or withdraws one that is in the session's `outbox`. */
  discard(id: string): Promise<void>;
}

const NO_OPTIONS = {};
const STORAGE_UNAVAILABLE = new Error(
  "The browser's storage is full or disabled, so a reload would lose the draft.",
);
const UNKNOWN_SENDER = new Error("The host has not identified the sender, so a reload would lose the draft.");

/**
 * Manages a session's message input. Drafts, attachments and unsent messages are stored per host and sender,
 * survive a reload, and are shared between tabs.
 *
 * @example
 * ```tsx
 * const composer = useComposer(session);
 * return <textarea {...composer.inputProps} />;
 * ```
 */
export function useComposer(session: SessionHandle, options: StorageOptions = {}): Composer {
  const { storage, outbox, isSenderUnknown } = useStoredDrafts(session, options);
  const [draft = EMPTY_DRAFT] = useDraftRecords(storage, "box", session.id);
  const unsentRecords = useDraftRecords(storage, "unsent", session.id);
  const isStorageFull = useSyncExternalStore(storage.subscribe, storage.isFull, () => false);
  const [failure, setFailure] = useState<{ session: SessionHandle; error?: Error }>();
  const actions = useMemo(
    () => createActions(session, storage, outbox, (error) => setFailure({ session, error })),
    [session, storage, outbox],
  );
  useEffect(() => void outbox.resume(), [outbox]);
  const isUnsaved = isSenderUnknown && (!isBlank(draft) || unsentRecords.length > 0);
  const storageError = isStorageFull ? STORAGE_UNAVAILABLE : isUnsaved ? UNKNOWN_SENDER : undefined;

  return {
    ...actions,
    text: draft.text,
    files: draft.files,
    options: draft.options ?? NO_OPTIONS,
    isBlank: isBlank(draft),
    refused: unsentRecords.filter(({ refusal }) => refusal !== undefined).sort((a, b) => a.order - b.order),
    error: (failure?.session === session && failure.error) || storageError,
    inputProps: {
      value: draft.text,
      onChange: ({ target }) => actions.setText(target.value),
      onKeyDown(event) {
        if (isComposing(event)) return;
        if (event.key === "Escape" && !event.repeat && isBlank(draft)) void actions.stop();
        const routing = getRoutingForKey(event);
        if (!routing) return;
        event.preventDefault();
        void actions.send(routing);
      },
      onPaste(event) {
        const { files, types } = event.clipboardData;
        // Office applications put an image of the copied text on the clipboard along with the text.
        if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
        event.preventDefault();
        void actions.attach(files);
      },
    },
  };
}

function createActions(
  session: SessionHandle,
  storage: DraftStorage,
  outbox: PersistentOutbox,
  reportError: (error?: Error) => void,
): ComposerActions {
  const getDraft = () => readComposerDraft(storage, session.id);
  const updateDraft = (change: Partial<ComposerDraft>) => writeComposerDraft(storage, session.id, change);

  async function runAction(action: () => Promise<unknown>) {
    reportError();
    await action().catch(reportError);
  }

  function findRefusedRecord(id: string) {
    const record = storage.find("unsent", session.id, id);
    return record?.refusal === undefined ? undefined : record;
  }

  async function attachFile(file: File) {
    const draftFile = createDraftFile(file, getDraft().files, session.view.getSnapshot().capabilities);
    const fileWrite = storage.files.put(draftFile.id, file).catch(() => reportError(STORAGE_UNAVAILABLE));
    updateDraft({ files: [...getDraft().files, draftFile] });
    await fileWrite;
  }

  async function sendDraft(options: SendOptions) {
    await storage.files.load(getDraft().files);
    if (isBlank(getDraft())) return;
    const { turn, capabilities } = session.view.getSnapshot();
    // Without `turnId`, a delayed interrupt could end a turn that started after the user sent it.
    const interruptTarget = options.mode === "interrupt" && turn && !turn.stopping ? { turnId: turn.id } : {};
    // An option that the agent no longer declares has no picker, so the user could not clear it.
    const chosenOptions = Object.entries(getDraft().options ?? {}).filter(
      ([name]) => capabilities?.options.some((option) => option.name === name) ?? true,
    );
    outbox.send(getDraft(), {
      ...interruptTarget,
      ...options,
      options: { ...Object.fromEntries(chosenOptions), ...options.options },
    });
    updateDraft(EMPTY_DRAFT);
  }

  async function retrySend(id: string) {
    const record = findRefusedRecord(id);
    if (!record) return session.message(id).retry();
    await storage.files.load(record.files);
    outbox.send(record, { ...record.options, id });
  }

  return {
    setText: (text) => updateDraft({ text }),
    setOption(name, value) {
      const { [name]: _, ...otherOptions } = getDraft().options ?? {};
      updateDraft({ options: value === undefined ? otherOptions : { ...otherOptions, [name]: value } });
    },
    attach: (files) => runAction(() => Promise.all(Array.from(files, attachFile))),
    detach: (fileId) => updateDraft({ files: getDraft().files.filter(({ id }) => id !== fileId) }),
    send: (options = {}) => runAction(() => outbox.runInOrder(() => sendDraft(options))),
    stop: (options) => runAction(() => session.stop(options)),
    retry: (id) => runAction(() => outbox.runInOrder(() => retrySend(id))),
    restore(id) {
      const record = findRefusedRecord(id);
      if (!record) return;
      prependComposerDraft(storage, session.id, { ...record, options: record.options.options });
      outbox.remove(id);
    },
    discard: (id) =>
      runAction(async () => {
        const wasRefused = findRefusedRecord(id);
        outbox.remove(id);
        if (!wasRefused) await session.message(id).withdraw();
      }),
  };
}
