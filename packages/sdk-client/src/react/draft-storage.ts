import { useMemo, useSyncExternalStore } from "react";
import type { SendOptions } from "../outbox.js";
import type { Draft } from "./draft.js";
import { createFileStore, type FileStore } from "./file-store.js";

/** A stored draft. */
interface DraftRecord extends Draft {
  readonly sessionId: string;
  /** The message id, or empty for the composer's draft. */
  readonly id: string;
}

/** The composer's draft. */
export interface ComposerDraft extends Draft {
  /** The selected message options. Unset in records from version 0.1.0. */
  readonly options?: Readonly<Record<string, string>>;
}

/** A message that the host has not acknowledged. */
export interface Unsent extends DraftRecord {
  readonly options: SendOptions;
  /** The sort key. It increases with each send. */
  readonly order: number;
  /** The error message, if the message was refused. A refused message is sent again only by `retry`. */
  readonly refusal?: string;
}

/** An open edit of a waiting or delivered message. */
export interface Edit extends DraftRecord {
  /** The message's content when the edit began, used to detect a concurrent edit. */
  readonly basis: Draft;
  /** The state to restore when the edit closes. Unset if the edit did not have to hold the message. */
  readonly resume?: {
    /** The sequence of the last transcript entry when the edit began, or 0. */
    readonly sequence: number;
    /** That entry's turn id. A restore from backup can reuse a sequence, but not a turn id. */
    readonly entryTurnId?: string;
    readonly steeredTurnId: string;
  };
  /** Set for a delivered message: the options of the send that replaces it when the edit is saved. */
  readonly resend?: SendOptions;
}

// The property names are part of the localStorage keys. `box` is the composer's draft.
interface RecordsByKind {
  box: DraftRecord & ComposerDraft;
  unsent: Unsent;
  edit: Edit;
}

type RecordKind = keyof RecordsByKind;

/** Every kind of record. */
export const RECORD_KINDS: readonly RecordKind[] = ["box", "unsent", "edit"];

/** Drafts, edits and unsent messages. Each record has its own localStorage key, so that tabs can share them. */
export interface DraftStorage {
  readonly files: FileStore;
  /** Returns the same array until a record of `kind` changes. */
  list<K extends RecordKind>(kind: K): readonly RecordsByKind[K][];
  find<K extends RecordKind>(kind: K, sessionId: string, id: string): RecordsByKind[K] | undefined;
  put<K extends RecordKind>(kind: K, record: RecordsByKind[K]): void;
  /** Removes a record and, unless `keepFiles` is set, the files that no other record references. */
  remove(kind: RecordKind, sessionId: string, id: string, options?: { keepFiles?: boolean }): void;
  /** Whether the latest write of any record failed, so that a reload would lose it. */
  isFull(): boolean;
  subscribe(listener: () => void): () => void;
}

const storagesByName = new Map<string | null, DraftStorage>();
const EMPTY_ARRAY: readonly never[] = [];

/** Returns the page's single storage for `name`. `files` defaults to a database with the same name. */
export function getDraftStorage(name: string | null, files?: FileStore): DraftStorage {
  const storage = storagesByName.get(name) ?? createDraftStorage(name, files ?? createFileStore(name));
  storagesByName.set(name, storage);
  return storage;
}

/** Subscribes to one session's records of one kind. */
export function useDraftRecords<K extends RecordKind>(
  storage: DraftStorage,
  kind: K,
  sessionId: string,
): readonly RecordsByKind[K][] {
  const listRecords = () => storage.list(kind);
  const records = useSyncExternalStore(storage.subscribe, listRecords, () => EMPTY_ARRAY);
  return useMemo(() => records.filter((record) => record.sessionId === sessionId), [records, sessionId]);
}

/** Returns the `order` for a message appended to `storage`. */
export function getNextOrder(storage: DraftStorage): number {
  return 1 + Math.max(0, ...storage.list("unsent").map(({ order }) => order));
}

/** Creates a storage whose localStorage keys start with `name`. With null, records are kept in memory only. */
export function createDraftStorage(name: string | null, files: FileStore): DraftStorage {
  const prefix = `${encodeURIComponent(name ?? "")}:`;
  const getKey = (kind: RecordKind, sessionId: string, id: string) =>
    `${prefix}${kind}:${JSON.stringify([sessionId, id])}`;
  const records = new Map<string, DraftRecord>();
  const listsByKind = new Map<string, DraftRecord[]>();
  const listeners = new Set<() => void>();
  const unsavedKeys = new Set<string>();

  function cacheRecord(key: string, record: DraftRecord | undefined) {
    if (record) records.set(key, record);
    else records.delete(key);
    listsByKind.delete(key.split(":")[1] ?? "");
    for (const listener of listeners) listener();
  }

  function loadRecord(key: string | null) {
    if (key?.startsWith(prefix)) cacheRecord(key, parseRecord(localStorage.getItem(key)));
  }

  function saveRecord(key: string, record: DraftRecord | undefined, keepFiles = false) {
    const previousFiles = records.get(key)?.files ?? EMPTY_ARRAY;
    try {
      unsavedKeys.delete(key);
      if (name !== null && record) localStorage.setItem(key, JSON.stringify(record));
      else if (name !== null) localStorage.removeItem(key);
    } catch {
      if (record) unsavedKeys.add(key);
    }
    cacheRecord(key, record);
    if (keepFiles) return;
    for (const { id } of previousFiles) {
      const isInUse = [...records.values()].some((other) => other.files.some((file) => file.id === id));
      if (!isInUse) files.delete(id).catch(() => {});
    }
  }

  try {
    if (name !== null) {
      window.addEventListener("storage", ({ key }) => loadRecord(key));
      Object.keys(localStorage).forEach(loadRecord);
    }
  } catch {
    // A server has no window, and a browser may disable storage. `isFull` reports it after the first write.
  }

  return {
    files,
    list<K extends RecordKind>(kind: K) {
      const isOfKind = ([key]: [string, DraftRecord]) => key.startsWith(`${prefix}${kind}:`);
      const list = listsByKind.get(kind) ?? [...records].filter(isOfKind).map(([, record]) => record);
      listsByKind.set(kind, list);
      return list as RecordsByKind[K][];
    },
    find: <K extends RecordKind>(kind: K, sessionId: string, id: string) =>
      records.get(getKey(kind, sessionId, id)) as RecordsByKind[K] | undefined,
    put: (kind, record) => saveRecord(getKey(kind, record.sessionId, record.id), record),
    remove: (kind, sessionId, id, options) =>
      saveRecord(getKey(kind, sessionId, id), undefined, options?.keepFiles),
    isFull: () => unsavedKeys.size > 0,
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

function parseRecord(json: string | null): DraftRecord | undefined {
  try {
    const record = JSON.parse(json ?? "");
    return typeof record.text === "string" && Array.isArray(record.files) ? record : undefined;
  } catch {
    return undefined;
  }
}
