import { type ContentPart, MessageState, SessionService, type UserMessage } from "@midturn/protocol";
import { createDeferred, raceWithSignal } from "./async.js";
import { type Part, readParts, toStoredPart } from "./content.js";
import {
  isAuthenticationError,
  isRateLimitError,
  type MidturnError,
  reclassifyAfterUnknownOutcome,
  toMidturnError,
  toUnknownOutcome,
} from "./errors.js";
import { generateId } from "./ids.js";
import { type Routing, toRoutingFields } from "./routing.js";
import type { Rpc } from "./rpc.js";

/** Options for sending a message. */
export interface SendOptions extends Routing {
  /** The message id, which is also the idempotency key of the send. @defaultValue a random id */
  id?: string;
  /** Application-defined labels. They are not sent to the model. */
  metadata?: Record<string, string>;
  /** A choice for any of `capabilities.options`, such as `model`. @defaultValue each option's first choice */
  options?: Record<string, string>;
  /**
   * The id of a delivered message to remove from the conversation, with all that follows it. The running turn is
   * stopped, and waiting messages are held. Requires the `rewind` feature.
   */
  replaces?: string;
}

/** A send that is not yet in the view's `queue` or `transcript`. */
export interface OutboxEntry {
  readonly id: string;
  /** The parts in the form of a stored message, so that one component can render both. */
  readonly content: ContentPart[];
  /** The parts as passed to `send`, including the files' bytes. */
  readonly parts: readonly Part[];
  /** With `parts` and `id`, the arguments needed to retry the send, for example after a reload. */
  readonly options: SendOptions;
  /** `sent` means acknowledged, with its event pending. `failed` remains until a retry or a dismissal. */
  readonly status: "sending" | "sent" | "failed";
  /** The cause of the failure or, while `sending`, of the current retry. */
  readonly error: MidturnError | undefined;
}

/** The state of one send. Message handles retain it after its entry is removed from the outbox. */
export interface PendingSend {
  entry: OutboxEntry;
  /** Replaced when a failed send is retried. */
  ack: PromiseWithResolvers<UserMessage>;
  readonly method: "sendMessage" | "steer";
  /** Whether the host may have stored the message: an attempt has started, or the caller supplied the id. */
  mayBeStored: boolean;
  /** Whether an attempt by this client had an unknown outcome. */
  hasUnknownOutcome?: boolean;
  /** The stored message, once the view contains it. */
  observedMessage?: UserMessage;
  abortController?: AbortController;
  /** Runs before each attempt, with the attempt's headers. A rejection fails the attempt. */
  precondition?(headers: Headers): Promise<void>;
}

/** One session's pending sends. They are transmitted one at a time, in order. */
export interface Outbox {
  getEntries(): readonly OutboxEntry[];
  find(id: string): PendingSend | undefined;
  add(
    parts: Part[],
    options: SendOptions,
    method: PendingSend["method"],
    observedMessage?: UserMessage,
  ): PendingSend;
  retry(id: string): void;
  dismiss(id: string): void;
  /** Aborts and removes a send, without calling the host. Its acknowledgement rejects with `error`. */
  abandon(id: string, error: MidturnError): void;
  /** Stops transmitting a message, and settles its send with the result of `withdrawal`. */
  cancel(id: string, withdrawal: Promise<UserMessage>): void;
  /** Returns a function that sets `turnId` on the sends queued so far, so that a stop of that turn holds them. */
  captureUnsent(): (turnId: string) => void;
  /** Records that the view contains `message`. The caller notifies subscribers. */
  observeMessage(message: UserMessage): void;
  /** Like `observeMessage`, for all `messages` of a new snapshot. Discards earlier observations. */
  observeSnapshot(messages: readonly UserMessage[]): void;
  /** Returns a function that removes the sends acknowledged so far. The caller notifies subscribers. */
  captureAcknowledged(): (() => void) | undefined;
}

/** Options for `createOutbox`. */
export interface OutboxOptions {
  rpc: Rpc;
  sessionId: string;
  /** Whether the session is streamed, so that an event will replace an acknowledged send. */
  isWatched(): boolean;
  /** Called with whether the outbox has entries. */
  setPinned(pinned: boolean): void;
  onChange(): void;
}

/** Creates an empty `Outbox`. */
export function createOutbox({ rpc, sessionId, isWatched, setPinned, onChange }: OutboxOptions): Outbox {
  const sends = new Map<string, PendingSend>();
  // The sends to transmit, in order. A refused send is removed; one that may still succeed keeps its position.
  const sendQueue = new Set<PendingSend>();
  let isPaused = false;
  let isDraining = false;
  let entries: OutboxEntry[] | undefined;

  function updateEntry(send: PendingSend, change: Partial<OutboxEntry>) {
    send.entry = { ...send.entry, ...change };
    entries = undefined;
  }

  function removeSend(send: PendingSend) {
    sendQueue.delete(send);
    if (sends.get(send.entry.id) === send) sends.delete(send.entry.id);
    entries = undefined;
    setPinned(sends.size > 0);
  }

  function resetFailedSend(send: PendingSend) {
    if (send.entry.status !== "failed") return;
    send.ack = createDeferred();
    updateEntry(send, { status: "sending", error: undefined });
  }

  function acknowledgeSend(send: PendingSend, message: UserMessage) {
    resetFailedSend(send);
    send.ack.resolve(message);
    sendQueue.delete(send);
    updateEntry(send, { status: "sent", error: undefined });
    if (send.observedMessage || !isWatched() || message.state === MessageState.WITHDRAWN) removeSend(send);
  }

  function failSend(send: PendingSend, error: MidturnError) {
    send.ack.reject(error);
    updateEntry(send, { status: "failed", error });
  }

  async function transmitSend(send: PendingSend, signal: AbortSignal): Promise<UserMessage> {
    const { content, byteCount } = await raceWithSignal(readParts(send.entry.parts), signal);
    const { id, options } = send.entry;
    const request = {
      sessionId,
      messageId: id,
      content,
      metadata: options.metadata,
      options: options.options,
      replacesMessageId: options.replaces,
      ...toRoutingFields(options),
    };
    const onRetry = (error: MidturnError) => {
      updateEntry(send, { error });
      onChange();
    };
    send.mayBeStored = true;
    const { sendMessage, steer } = SessionService.method;
    const { mode: _mode, replacesMessageId: _replacesMessageId, ...steerRequest } = request;
    const callOptions = {
      signal,
      byteCount,
      onRetry,
      precondition: (headers: Headers) => send.precondition?.(headers),
    };
    const { message } = await (send.method === "steer"
      ? rpc.call(steer, steerRequest, callOptions)
      : rpc.call(sendMessage, request, callOptions));
    return message as UserMessage;
  }

  function onFailure(send: PendingSend, cause: unknown) {
    const error = send.hasUnknownOutcome
      ? reclassifyAfterUnknownOutcome(toMidturnError(cause))
      : toMidturnError(cause);
    if (error.kind === "refused" && !isRateLimitError(error)) {
      // An authentication error is independent of the message. If the next attempt had a valid token, a queued
      // send would be stored out of order, so fail every queued send.
      for (const refusedSend of isAuthenticationError(error) ? [...sendQueue] : [send]) {
        sendQueue.delete(refusedSend);
        failSend(refusedSend, error);
      }
    } else if (send.observedMessage) acknowledgeSend(send, send.observedMessage);
    else {
      // The message is stored already, or will be when the queue resumes. Fail every queued send, to preserve
      // order and reject their `ack` promises.
      send.hasUnknownOutcome ||= error.kind === "unknown";
      isPaused = true;
      const unknownError = toUnknownOutcome(error);
      for (const queuedSend of sendQueue) failSend(queuedSend, unknownError);
    }
  }

  async function drainQueue() {
    if (isPaused) for (const send of sendQueue) resetFailedSend(send);
    isPaused = false;
    if (isDraining) return;
    isDraining = true;
    for (let [send] = sendQueue; send && !isPaused; [send] = sendQueue) {
      send.abortController = new AbortController();
      const { signal } = send.abortController;
      try {
        const message = await transmitSend(send, signal);
        if (!signal.aborted) acknowledgeSend(send, message);
      } catch (cause) {
        if (!signal.aborted) onFailure(send, cause);
      }
      onChange();
    }
    isDraining = false;
  }

  function enqueueSend(send: PendingSend) {
    resetFailedSend(send);
    if (!sendQueue.has(send)) sends.delete(send.entry.id);
    sends.set(send.entry.id, send);
    sendQueue.add(send);
    entries = undefined;
    setPinned(true);
    void drainQueue();
    onChange();
  }

  function observeMessage(message: UserMessage) {
    const send = sends.get(message.id);
    if (!send) return;
    send.observedMessage = message;
    entries = undefined;
    const { status, error } = send.entry;
    if (status === "sent") removeSend(send);
    else if (status === "failed" && error?.kind === "unknown") acknowledgeSend(send, message);
  }

  return {
    getEntries() {
      entries ??= [...sends.values()]
        .filter(({ observedMessage, entry }) => !observedMessage || entry.status === "failed")
        .map(({ entry }) => entry);
      return entries;
    },
    find: (id) => sends.get(id),
    add(parts, options, method, observedMessage) {
      const id = options.id ?? generateId();
      const content = parts.map(toStoredPart);
      const entry = { id, content, parts, options, status: "sending", error: undefined } as const;
      const send: PendingSend = {
        entry,
        ack: createDeferred(),
        method,
        mayBeStored: options.id !== undefined,
        observedMessage,
      };
      const existingSend = sends.get(id);
      if (existingSend?.entry.status === "failed") {
        enqueueSend(Object.assign(existingSend, send));
        return existingSend;
      }
      // Only the host can distinguish a duplicate from a conflict, so send it after the original.
      if (existingSend?.entry.status === "sending")
        existingSend.ack.promise.then(() => enqueueSend(send), send.ack.reject);
      else enqueueSend(send);
      return send;
    },
    retry(id) {
      const send = sends.get(id);
      if (send?.entry.status === "failed") enqueueSend(send);
    },
    dismiss(id) {
      const send = sends.get(id);
      if (send?.entry.status !== "failed") return;
      removeSend(send);
      onChange();
    },
    abandon(id, error) {
      const send = sends.get(id);
      if (!send) return;
      send.abortController?.abort();
      send.ack.reject(error);
      removeSend(send);
      onChange();
    },
    cancel(id, withdrawal) {
      const send = sends.get(id);
      if (!send) return;
      const { status, error } = send.entry;
      send.abortController?.abort();
      sendQueue.delete(send);
      if (!send.mayBeStored || error?.kind === "refused") removeSend(send);
      const onRefusal = (cause: MidturnError) => {
        if (cause.userMessage) acknowledgeSend(send, cause.userMessage);
        else if (status !== "sent") failSend(send, cause);
      };
      withdrawal.then((message) => acknowledgeSend(send, message), onRefusal).then(onChange);
      onChange();
    },
    captureUnsent() {
      const unsentSends = [...sendQueue];
      return (turnId) => {
        for (const send of unsentSends) {
          const { options } = send.entry;
          // A rewind discards the stopped turn, and a context message starts none, so neither is held.
          if (options.replaces || options.mode === "context") continue;
          // A request that may have reached the host must be retried unchanged.
          if (!send.mayBeStored && !options.turnId) updateEntry(send, { options: { ...options, turnId } });
        }
        onChange();
      };
    },
    observeMessage,
    observeSnapshot(messages) {
      for (const send of sends.values()) {
        if (send.observedMessage) entries = undefined;
        send.observedMessage = undefined;
      }
      for (const message of messages) observeMessage(message);
    },
    captureAcknowledged() {
      const acknowledgedSends = [...sends.values()].filter(({ entry }) => entry.status === "sent");
      return acknowledgedSends.length > 0 ? () => acknowledgedSends.forEach(removeSend) : undefined;
    },
  };
}
