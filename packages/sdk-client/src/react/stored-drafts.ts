import { useMemo, useSyncExternalStore } from "react";
import type { Client } from "../client.js";
import { clientRpcs, sessionFeeds } from "../internals.js";
import { retryWithBackoff } from "../reconnect.js";
import type { Rpc } from "../rpc.js";
import type { SessionFeed } from "../session-feed.js";
import type { SessionHandle } from "../session-handle.js";
import { getDraftScope, getPersistentOutbox, getSenderStorage, getUnscopedStorage } from "./draft-scope.js";
import { type DraftStorage, getDraftStorage, RECORD_KINDS } from "./draft-storage.js";
import { migrateUnscopedDrafts, moveDrafts } from "./move-drafts.js";
import type { PersistentOutbox } from "./persistent-outbox.js";
import { readCachedIdentities, type SenderIdentity } from "./sender-tracker.js";

/** Selects where drafts, edits and unsent messages are stored. */
export interface StorageOptions {
  /**
   * The localStorage key prefix and IndexedDB database name. A custom name is used as is, so it must be unique
   * per host and user. With `null`, nothing is persisted.
   *
   * @defaultValue a name derived from the host's URL and the sender that the host reports
   */
  storageKey?: string | null;
}

/** The storage and outbox that a hook currently uses. */
interface StoredDrafts {
  readonly storage: DraftStorage;
  readonly outbox: PersistentOutbox;
  /** Whether `storage` is in memory because identifying the sender failed. */
  readonly isSenderUnknown: boolean;
}

interface ExternalStore<T> {
  getSnapshot(): T;
  subscribe(listener: () => void): () => void;
}

/** Returns the storage for `options`. By default it follows the sender, and is in memory until that is known. */
export function useStoredDrafts(session: SessionHandle, { storageKey }: StorageOptions): StoredDrafts {
  const { subscribe, getSnapshot } = useMemo(
    () => (storageKey === undefined ? createSenderStore(session) : createFixedStore(session, storageKey)),
    [session, storageKey],
  );
  return useSyncExternalStore(subscribe, getSnapshot, getSnapshot);
}

/**
 * Sends the current sender's stored unsent messages, in every session. `useComposer` does this only for its own
 * session. Without a `storageKey`, it first waits until the host identifies the sender, and sends nothing if the
 * host refuses the credentials.
 */
export async function resumeUnsent(client: Client, { storageKey }: StorageOptions = {}): Promise<void> {
  const rpc = clientRpcs.get(client.sessionList) as Rpc;
  const scope = storageKey === undefined ? getDraftScope(rpc) : undefined;
  let storage = getDraftStorage(storageKey ?? null);
  if (scope) {
    const identifySender = async () => scope.tracker.identifySender(await rpc.getHeaders(), false);
    const identity = await retryWithBackoff(rpc, undefined, identifySender).catch(() => undefined);
    if (!identity) return;
    storage = scope.getStorage(identity);
  }
  const getOutbox = scope?.getOutbox ?? getPersistentOutbox;
  const sessionIds = new Set(storage.list("unsent").map(({ sessionId }) => sessionId));
  await Promise.all([...sessionIds].map((id) => getOutbox(client.session(id), storage).resume()));
}

/**
 * Deletes a session's stored draft, edits and unsent messages, for example after deleting the session. Without a
 * `storageKey`, it deletes those of the sender that was last identified in this tab.
 */
export function forgetDrafts(sessionId: string, { storageKey }: StorageOptions = {}): void {
  const storages =
    storageKey === undefined
      ? [
          getUnscopedStorage(),
          ...readCachedIdentities().flatMap((identity) => getSenderStorage(identity) ?? []),
        ]
      : [getDraftStorage(storageKey)];
  for (const storage of storages) {
    for (const kind of RECORD_KINDS) {
      for (const record of storage.list(kind))
        if (record.sessionId === sessionId) storage.remove(kind, sessionId, record.id);
    }
  }
}

function createFixedStore(session: SessionHandle, storageKey: string | null): ExternalStore<StoredDrafts> {
  const storage = getDraftStorage(storageKey);
  const snapshot = { storage, outbox: getPersistentOutbox(session, storage), isSenderUnknown: false };
  return { getSnapshot: () => snapshot, subscribe: () => () => {} };
}

/** Each store starts on the memory storage, so that a new component never renders the previous sender's drafts. */
function createSenderStore(session: SessionHandle): ExternalStore<StoredDrafts> {
  const { tracker, memoryStorage, getStorage, getOutbox } = getDraftScope(
    (sessionFeeds.get(session.view) as SessionFeed).rpc,
  );
  let snapshot = {
    storage: memoryStorage,
    outbox: getOutbox(session, memoryStorage),
    isSenderUnknown: false,
  };
  let previousIdentity: SenderIdentity | undefined;

  return {
    getSnapshot: () => snapshot,
    subscribe(listener) {
      function selectStorage(storage: DraftStorage) {
        const isSenderUnknown = storage === memoryStorage;
        if (storage === snapshot.storage && isSenderUnknown === snapshot.isSenderUnknown) return;
        snapshot = { storage, outbox: getOutbox(session, storage), isSenderUnknown };
        listener();
      }

      const unsubscribe = tracker.subscribe((identity) => {
        const storage = getStorage(identity);
        // The token changed before the host had identified it, so the drafts on screen may be another sender's.
        if (previousIdentity && !previousIdentity.senderKey)
          moveDrafts(snapshot.storage, storage, { sessionId: session.id, isUnverified: true });
        previousIdentity = identity;
        selectStorage(storage);
        // After a failure, the next identification retries the migration.
        if (storage !== memoryStorage)
          migrateUnscopedDrafts(getUnscopedStorage(), storage, session, identity.sender).catch(() => {});
      });

      let refreshController: AbortController | undefined;
      function refreshSender() {
        refreshController?.abort();
        refreshController = new AbortController();
        void tracker.refreshIdentity(refreshController.signal, snapshot.storage === memoryStorage, () =>
          selectStorage(snapshot.storage),
        );
      }
      refreshSender();
      // The user may have signed in as another user in another tab.
      addEventListener("focus", refreshSender);
      return () => {
        removeEventListener("focus", refreshSender);
        refreshController?.abort();
        unsubscribe();
      };
    },
  };
}
