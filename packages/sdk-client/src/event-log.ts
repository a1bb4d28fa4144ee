import type { SessionEvent, UserMessage } from "@midturn/protocol";
import { createDeferred } from "./async.js";

/** A node in a linked list of event batches. Nodes that no reader references are garbage-collected. */
export interface EventNode {
  readonly events: readonly SessionEvent[];
  /** Resolves to undefined if the feed loaded a new snapshot or failed, so that events may be missing. */
  readonly next: Promise<EventNode | undefined>;
}

/** A change to a message, with its position in the linked list. */
export interface MessageUpdate {
  readonly message: UserMessage;
  readonly sequence: number;
  readonly node: EventNode;
}

/** Distributes a feed's events to message handles. An event notifies only the watchers of its message. */
export interface EventLog {
  /** Resolves once the feed has a snapshot. Rejects if the feed has failed. */
  waitUntilReady(): Promise<void>;
  /** Returns an empty node positioned after the latest event. */
  getTail(): EventNode;
  /** Calls `listener` on each change to message `id`, or without an argument if changes may have been missed. */
  watch(id: string, listener: (update?: MessageUpdate) => void): () => void;
  append(events: readonly SessionEvent[]): void;
  /** Notifies every watcher that it may have missed a change. */
  invalidateWatchers(): void;
  /** Makes `waitUntilReady` wait for the next snapshot. */
  suspend(): void;
  /** Records that the feed loaded a snapshot. */
  restart(): void;
  fail(error: unknown): void;
}

/** Creates an empty `EventLog`. */
export function createEventLog(): EventLog {
  const watchers = new Map<string, Set<(update?: MessageUpdate) => void>>();
  let tail = createDeferred<EventNode | undefined>();
  let snapshotLoaded = createDeferred();
  let isLoading = true;

  function invalidateWatchers() {
    for (const listeners of watchers.values()) for (const listener of listeners) listener();
  }

  function suspend() {
    if (!isLoading) snapshotLoaded = createDeferred();
    isLoading = true;
  }

  function resetList() {
    isLoading = false;
    tail.resolve(undefined);
    tail = createDeferred();
    invalidateWatchers();
  }

  return {
    waitUntilReady: () => snapshotLoaded.promise,
    getTail: () => ({ events: [], next: tail.promise }),
    watch(id, listener) {
      const listeners = watchers.get(id) ?? new Set();
      watchers.set(id, listeners.add(listener));
      return () => {
        if (listeners.delete(listener) && listeners.size === 0) watchers.delete(id);
      };
    },
    append(events) {
      if (events.length === 0) return;
      const previousTail = tail;
      tail = createDeferred();
      const node = { events, next: tail.promise };
      previousTail.resolve(node);
      for (const { event, sequence } of events) {
        const message = event.case === "queueStatus" && event.value.message;
        if (message)
          for (const listener of watchers.get(message.id) ?? []) listener({ message, sequence, node });
      }
    },
    invalidateWatchers,
    suspend,
    restart() {
      snapshotLoaded.resolve();
      resetList();
    },
    fail(error) {
      suspend();
      snapshotLoaded.reject(error);
      resetList();
    },
  };
}
