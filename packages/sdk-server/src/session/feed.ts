import type { SessionEvent } from "@midturn/protocol";
import type { CommitNotification } from "../store/store.js";

/** The events that one commit appended to a log. */
export interface AppendedEvents {
  readonly events: readonly SessionEvent[];
  /** The last event before the commit. */
  readonly predecessor: SessionEvent | undefined;
}

/** Receives a session's position after a commit. `appended` is set if this host made the commit. */
export type CommitListener = (notification: CommitNotification, appended: AppendedEvents | undefined) => void;

/** Publishes commits to open streams. A session can have subscribers without being loaded. */
export class CommitFeed {
  readonly #listenersByLog = new Map<string, Set<CommitListener>>();
  readonly #listenersByTenant = new Map<string, Set<CommitListener>>();

  /** Subscribes to one session's commits. Returns a function that unsubscribes. */
  subscribeToLog(logId: string, listener: CommitListener): () => void {
    return addListener(this.#listenersByLog, logId, listener);
  }

  /** Subscribes to every head change in one tenant. Returns a function that unsubscribes. */
  subscribeToTenant(tenant: string, listener: CommitListener): () => void {
    return addListener(this.#listenersByTenant, tenant, listener);
  }

  publish(notification: CommitNotification, appended?: AppendedEvents): void {
    for (const listener of this.#listenersByLog.get(notification.logId) ?? [])
      listener(notification, appended);
    if (!notification.headChanged) return;
    for (const listener of this.#listenersByTenant.get(notification.tenant) ?? [])
      listener(notification, appended);
  }
}

function addListener(
  topics: Map<string, Set<CommitListener>>,
  topic: string,
  listener: CommitListener,
): () => void {
  const listeners = topics.get(topic) ?? new Set();
  topics.set(topic, listeners.add(listener));
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) topics.delete(topic);
  };
}
