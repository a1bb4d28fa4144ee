import { Code } from "@connectrpc/connect";
import { MidturnError } from "../errors.js";
import type { Rpc } from "../rpc.js";
import type { SessionHandle } from "../session-handle.js";
import { createDraftStorage, type DraftStorage, getDraftStorage } from "./draft-storage.js";
import { moveDrafts, UNVERIFIED_SENDER } from "./move-drafts.js";
import { createPersistentOutbox, type PersistentOutbox, type SenderGuard } from "./persistent-outbox.js";
import { createSenderTracker, type SenderIdentity, type SenderTracker } from "./sender-tracker.js";

/** Selects one client's storage by sender, and transmits only the messages of the current sender. */
export interface DraftScope {
  readonly tracker: SenderTracker;
  /** Holds drafts in memory until the sender is known. */
  readonly memoryStorage: DraftStorage;
  getStorage(identity: SenderIdentity): DraftStorage;
  getOutbox(session: SessionHandle, storage: DraftStorage): PersistentOutbox;
}

const DEFAULT_NAME = "midturn";
const scopes = new WeakMap<Rpc, DraftScope>();
const outboxes = new WeakMap<SessionHandle, Map<DraftStorage, PersistentOutbox>>();

/** Returns the storage in which version 0.1.0 kept every host's and sender's drafts. */
export function getUnscopedStorage(): DraftStorage {
  return getDraftStorage(DEFAULT_NAME);
}

/**
 * Returns the storage for an identity, or undefined if it has no key. All of these storages share one file
 * database, so that records can move between them: a file is reachable only by the random id in its record.
 */
export function getSenderStorage({ senderKey, credentialKey }: SenderIdentity): DraftStorage | undefined {
  const key = senderKey ?? credentialKey;
  return key === undefined ? undefined : getDraftStorage(`${DEFAULT_NAME}${key}`, getUnscopedStorage().files);
}

/** Returns the single outbox for a session and a storage. `guard` is used when it is created. */
export function getPersistentOutbox(
  session: SessionHandle,
  storage: DraftStorage,
  guard?: SenderGuard,
): PersistentOutbox {
  const outboxesByStorage = outboxes.get(session) ?? new Map<DraftStorage, PersistentOutbox>();
  const outbox = outboxesByStorage.get(storage) ?? createPersistentOutbox(session, storage, guard);
  outboxes.set(session, outboxesByStorage.set(storage, outbox));
  return outbox;
}

/** Returns the single `DraftScope` of a client. */
export function getDraftScope(rpc: Rpc): DraftScope {
  const scope = scopes.get(rpc) ?? createDraftScope(rpc);
  scopes.set(rpc, scope);
  return scope;
}

function createDraftScope(rpc: Rpc): DraftScope {
  const tracker = createSenderTracker(rpc);
  const memoryStorage = createDraftStorage(null, getUnscopedStorage().files);
  const storages = new Set<DraftStorage>();
  const sessions = new Map<string, WeakRef<SessionHandle>>();
  const getStorage = (identity: SenderIdentity) => getSenderStorage(identity) ?? memoryStorage;

  function createGuard(sessionId: string, storage: DraftStorage): SenderGuard {
    /** Whether `identity` is the storage's sender, or the sender that its records move to. */
    const isOwner = (identity: SenderIdentity) =>
      [memoryStorage, getStorage(identity), getStorage({ credentialKey: identity.credentialKey })].includes(
        storage,
      );
    return {
      async verifyHeaders(headers, isNew) {
        // The client cannot detect a cookie change, so every retry without a token verifies the sender with the host.
        const trustCache = headers.has("authorization") || (isNew && storage !== memoryStorage);
        const identity = await tracker.identifySender(headers, trustCache);
        if (getStorage(identity) === storage) return;
        switchStorage(identity);
        throw new MidturnError("The credentials belong to another sender.", {
          kind: "unknown",
          code: Code.Aborted,
        });
      },
      async onSend(id) {
        // If the credentials changed before this send, either sender may have typed it.
        const identity = await rpc
          .getHeaders()
          .then((headers) => tracker.identifySender(headers, true))
          .catch(() => undefined);
        const record = storage.find("unsent", sessionId, id);
        if (identity && record && !isOwner(identity))
          storage.put("unsent", { ...record, refusal: UNVERIFIED_SENDER });
      },
    };
  }

  function getOutbox(session: SessionHandle, storage: DraftStorage): PersistentOutbox {
    storages.add(storage);
    sessions.set(session.id, new WeakRef(session));
    return getPersistentOutbox(session, storage, createGuard(session.id, storage));
  }

  function switchStorage(identity: SenderIdentity) {
    const targetStorage = getStorage(identity);
    const liveSessions = [...sessions.values()].flatMap((reference) => reference.deref() ?? []);
    for (const session of liveSessions) {
      for (const [storage, outbox] of outboxes.get(session) ?? []) {
        if (storage !== targetStorage && storages.has(storage)) outbox.suspend();
      }
    }
    if (identity.credentialKey)
      moveDrafts(getStorage({ credentialKey: identity.credentialKey }), targetStorage);
    moveDrafts(memoryStorage, targetStorage);
    for (const session of liveSessions) void getOutbox(session, targetStorage).resume();
  }

  tracker.subscribe(switchStorage);
  return { tracker, memoryStorage, getStorage, getOutbox };
}
