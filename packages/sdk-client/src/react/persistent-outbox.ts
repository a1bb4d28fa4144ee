import { Code } from "@connectrpc/connect";
import { computeBackoffMs, RefusalReason } from "@midturn/protocol";
import pLimit from "p-limit";
import { getRetryAfterMs, isAuthenticationError, MidturnError } from "../errors.js";
import { sessionFeeds } from "../internals.js";
import type { OutboxEntry, SendOptions } from "../outbox.js";
import type { SessionFeed } from "../session-feed.js";
import type { SessionHandle } from "../session-handle.js";
import { type Draft, toDraftParts } from "./draft.js";
import { type DraftStorage, getNextOrder } from "./draft-storage.js";

/** Stores one session's sends until the host acknowledges them, and retries them in order. */
export interface PersistentOutbox {
  /** Runs tasks sequentially, so that sends keep their order while one is loading its files. */
  runInOrder<T>(task: () => Promise<T>): Promise<T>;
  /** Sends a draft whose files are loaded. */
  send(draft: Draft, options: SendOptions): void;
  /** Sends the stored messages that are not refused, in order and with their original ids. */
  resume(): Promise<void>;
  /** Stops transmitting every message, and keeps the stored records. */
  suspend(): void;
  /** Removes a message from storage, and stops retrying it. */
  remove(id: string): void;
}

/** Ensures that a storage's messages are sent only with the credentials of its sender. */
export interface SenderGuard {
  /** Rejects unless `headers` belong to the storage's sender. `isNew` is true for the first attempt of a new send. */
  verifyHeaders(headers: Headers, isNew: boolean): Promise<void>;
  /** Called when the user sends message `id`. */
  onSend(id: string): void;
}

const RETRY_BACKOFF = { initialDelayMs: 1_000, maxDelayMs: 5_000 };

/** Creates the `PersistentOutbox` for a session and a storage. Each pair must have only one. */
export function createPersistentOutbox(
  session: SessionHandle,
  storage: DraftStorage,
  guard?: SenderGuard,
): PersistentOutbox {
  const sessionId = session.id;
  const { outbox } = sessionFeeds.get(session.view) as SessionFeed;
  const runInOrder = pLimit(1);
  const trackedIds = new Set<string>();
  let unsubscribe: (() => void) | undefined;
  let retryTimer: ReturnType<typeof setTimeout> | undefined;
  let retryIndex = 0;
  let suspendCount = 0;

  function trackSend(id: string) {
    trackedIds.add(id);
    unsubscribe ??= session.view.subscribe(({ outbox, connection }) => {
      const entries = new Map(outbox.map((entry) => [entry.id, entry]));
      for (const id of [...trackedIds])
        if (trackedIds.has(id)) syncRecord(id, entries.get(id), connection === "live");
    });
  }

  function untrackSend(id: string) {
    trackedIds.delete(id);
    if (trackedIds.size > 0) return;
    unsubscribe?.();
    unsubscribe = undefined;
    retryIndex = 0;
  }

  function removeRecord(id: string) {
    untrackSend(id);
    storage.remove("unsent", sessionId, id);
  }

  function retryFailedSends() {
    clearTimeout(retryTimer);
    retryTimer = undefined;
    for (const id of [...trackedIds]) outbox.retry(id);
  }

  function syncRecord(id: string, entry: OutboxEntry | undefined, isLive: boolean) {
    const record = storage.find("unsent", sessionId, id);
    if (!entry || entry.status === "sent") return removeRecord(id);
    // A stop sets `turnId` on untransmitted sends, and a retry after a reload must send the same request.
    if (record && record.options.turnId !== entry.options.turnId)
      storage.put("unsent", { ...record, options: entry.options });
    const { status, error } = entry;
    if (status !== "failed" || !error) return;
    // An authentication error is not a refusal of the message, which is retried with the next credentials.
    if (error.kind === "refused" && !isAuthenticationError(error)) {
      untrackSend(id);
      // Ids are random, so a conflict means that another tab has sent this message.
      if (error.reason === RefusalReason.MESSAGE_CONFLICT) removeRecord(id);
      else if (record) storage.put("unsent", { ...record, refusal: error.message });
      outbox.dismiss(id);
    } else if (isLive && error.code !== Code.Internal) {
      retryTimer ??= setTimeout(
        retryFailedSends,
        Math.max(computeBackoffMs(retryIndex++, RETRY_BACKOFF), Math.min(getRetryAfterMs(error), 60_000)),
      );
    }
  }

  /** Sends a draft and returns its id. `order` is set for a message that is already stored. */
  function enqueueSend({ text, files }: Draft, options: SendOptions, order?: number): string {
    const { id } = session.send(toDraftParts({ text, files }, storage.files), options);
    const send = outbox.find(id);
    let attemptCount = 0;
    if (send && guard)
      send.precondition = (headers) =>
        guard.verifyHeaders(headers, order === undefined && attemptCount++ === 0);
    storage.put("unsent", { sessionId, id, text, files, options, order: order ?? getNextOrder(storage) });
    trackSend(id);
    return id;
  }

  async function resumeSends(expectedSuspendCount: number) {
    const listUntrackedRecords = () =>
      storage
        .list("unsent")
        .filter(
          (record) =>
            record.sessionId === sessionId && record.refusal === undefined && !trackedIds.has(record.id),
        );
    await storage.files.load(listUntrackedRecords().flatMap(({ files }) => files));
    if (suspendCount !== expectedSuspendCount) return;
    retryFailedSends();
    for (const record of listUntrackedRecords().sort((a, b) => a.order - b.order)) {
      try {
        enqueueSend(record, { ...record.options, id: record.id }, record.order);
      } catch (error) {
        storage.put("unsent", { ...record, refusal: (error as Error).message });
      }
    }
  }

  return {
    runInOrder,
    remove: removeRecord,
    send(draft, options) {
      retryFailedSends();
      const id = enqueueSend(draft, options);
      guard?.onSend(id);
    },
    resume: () => runInOrder(resumeSends, suspendCount),
    suspend() {
      suspendCount++;
      const ids = [...trackedIds];
      ids.forEach(untrackSend);
      const error = new MidturnError("The send was suspended because the sender changed.", {
        kind: "unknown",
        code: Code.Canceled,
      });
      for (const id of ids) outbox.abandon(id, error);
    },
  };
}
