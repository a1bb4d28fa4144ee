import { type MidturnError, toMidturnError } from "./errors.js";

/**
 * - `idle`: there is no subscriber, so the snapshot may be stale.
 * - `connecting`: loading a snapshot, or catching up from it.
 * - `live`: up to date.
 * - `reconnecting`: the connection failed and is being retried.
 * - `failed`: a permanent error occurred. `reconnect` or a new subscriber retries.
 */
export type ConnectionStatus = "idle" | "connecting" | "live" | "reconnecting" | "failed";

/** The connection state of a live view. */
export interface Connection {
  readonly connection: ConnectionStatus;
  /** The cause of the status `reconnecting` or `failed`. */
  readonly error: MidturnError | undefined;
}

/** A value that is synchronized with the host while it has a subscriber. Its methods do not use `this`. */
export interface Live<T> {
  /** Returns the current value. It is immutable, and keeps its identity until it changes. */
  getSnapshot(): T;
  /** Calls `listener` after each change. Returns a function that unsubscribes. */
  subscribe(listener: (snapshot: T) => void): () => void;
  /** Reloads from a new snapshot, for example after a new sign-in. Does nothing while `idle`. */
  reconnect(): void;
}

/** A `Live` value with the methods that update it. */
export interface LiveSource<T> {
  readonly live: Live<T & Connection>;
  getStatus(): Connection;
  /** Keeps the value synchronized until the returned function is called. */
  retain(): () => void;
  /** Notifies subscribers that the value has changed. */
  notifyChange(): void;
  /** Sets the status. Notifies subscribers if it differs or if `changed` is true. */
  setStatus(connection: ConnectionStatus, error?: MidturnError, changed?: boolean): void;
}

/** Options for `createLiveSource`. */
export interface LiveOptions<T> {
  /** Builds the value. Called lazily, when the value is read after a change. */
  buildSnapshot(): T;
  /** Synchronizes with the host until `signal` aborts. A rejection is a permanent failure. */
  synchronize(signal: AbortSignal): Promise<void>;
  onListenerError(error: unknown): void;
}

/** A set of listeners in which an exception affects neither the other listeners nor the emitter. */
export interface Listeners<T> {
  add(listener: (value: T) => void): () => void;
  emit(getValue: () => T): void;
}

/** Creates an empty listener set. `onError` receives exceptions thrown by listeners. */
export function createListeners<T>(onError: (error: unknown) => void): Listeners<T> {
  const entries = new Set<{ listener(value: T): void }>();
  return {
    add(listener) {
      const entry = { listener };
      entries.add(entry);
      return () => void entries.delete(entry);
    },
    emit(getValue) {
      for (const entry of [...entries]) {
        try {
          if (entries.has(entry)) entry.listener(getValue());
        } catch (error) {
          onError(error);
        }
      }
    },
  };
}

/** Creates a value that is synchronized with the host only while it is retained. */
export function createLiveSource<T>({
  buildSnapshot,
  synchronize,
  onListenerError,
}: LiveOptions<T>): LiveSource<T> {
  const listeners = createListeners<T & Connection>(onListenerError);
  const references = new Set<object>();
  let status: Connection = { connection: "idle", error: undefined };
  let snapshot: (T & Connection) | undefined;
  let syncController: AbortController | undefined;

  function getSnapshot() {
    snapshot ??= { ...buildSnapshot(), ...status };
    return snapshot;
  }

  function notifyChange() {
    snapshot = undefined;
    listeners.emit(getSnapshot);
  }

  function setStatus(connection: ConnectionStatus, error?: MidturnError, hasChanged = false) {
    if (!hasChanged && connection === status.connection && error === status.error) return;
    status = { connection, error };
    notifyChange();
  }

  function startSynchronization() {
    syncController?.abort();
    syncController = new AbortController();
    const { signal } = syncController;
    synchronize(signal).catch((error) => signal.aborted || setStatus("failed", toMidturnError(error)));
    setStatus("connecting");
  }

  function stopIfUnreferenced() {
    if (references.size > 0) return;
    syncController?.abort();
    setStatus("idle");
  }

  function retain() {
    const reference = {};
    references.add(reference);
    if (status.connection === "idle" || status.connection === "failed") startSynchronization();
    return () => {
      // Defer the stop, so that a remounted component or a script's next call reuses the stream.
      if (references.delete(reference) && references.size === 0) setTimeout(stopIfUnreferenced);
    };
  }

  return {
    live: {
      getSnapshot,
      subscribe(listener) {
        const releaseReference = retain();
        const removeListener = listeners.add(listener);
        return () => {
          removeListener();
          releaseReference();
        };
      },
      reconnect() {
        if (references.size > 0) startSynchronization();
      },
    },
    getStatus: () => status,
    retain,
    notifyChange,
    setStatus,
  };
}
