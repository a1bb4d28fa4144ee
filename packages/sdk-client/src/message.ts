import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  MessageState,
  type SessionEvent,
  SessionService,
  type UpdateMessageRequestSchema,
  type UserMessage,
} from "@midturn/protocol";
import pLimit from "p-limit";
import {
  type AnswerOptions,
  type AnswerResult,
  readAnswer,
  streamAnswerText,
  type TextOptions,
} from "./answer.js";
import { raceWithSignal } from "./async.js";
import { type Content, readParts, toParts } from "./content.js";
import { getMessage, type TrackedMessage, waitForMessage } from "./delivery.js";
import type { MidturnError } from "./errors.js";
import { generateId } from "./ids.js";
import type { CallOptions } from "./options.js";
import type { PendingSend } from "./outbox.js";
import { type ModeName, type Routing, toRoutingFields } from "./routing.js";
import type { SessionFeed } from "./session-feed.js";
import { streamTurnEvents } from "./turn-events.js";

/** Options for changing a message. */
export interface ChangeOptions extends CallOptions {
  /** The revision that the change is based on. @defaultValue the latest revision known to this handle */
  revision?: number;
  /** The idempotency key, for retrying the change from another process. @defaultValue a random id */
  requestId?: string;
}

/** A handle for one message. It makes no call until it is used. Its promises reject with a `MidturnError`. */
export interface MessageHandle {
  readonly id: string;
  /** Resolves once the host has stored the message. */
  acknowledged(options?: CallOptions): Promise<UserMessage>;
  /** Resolves once the message is `DELIVERED`. Rejects if it is `HELD`, `FAILED`, `UNCONFIRMED` or `WITHDRAWN`. */
  delivered(options?: CallOptions): Promise<UserMessage>;
  /** Streams events from the message's `PROCESSING` update through `turnEnded`. Throws as `delivered` does. */
  events(options?: CallOptions): AsyncGenerator<SessionEvent, void>;
  /** Streams the answer's text. Also throws, after the last text, if the turn does not complete. */
  text(options?: TextOptions): AsyncGenerator<string, void>;
  /** Returns the complete answer, excluding discarded text. Rejects when `text` would throw. */
  answer(options?: AnswerOptions): Promise<string>;
  /** Returns the answer, even if incomplete, with its `TurnResult` fields. Rejects as `delivered` does. */
  result(options?: CallOptions): Promise<AnswerResult>;
  /** Fetches the message's current state. Later changes are based on its revision. */
  get(options?: CallOptions): Promise<UserMessage>;
  /** Replaces the message's content. */
  edit(content: Content, options?: ChangeOptions): Promise<UserMessage>;
  /** Moves the message before `beforeId` in its queue group, or to the end if `beforeId` is undefined. */
  move(beforeId: string | undefined, options?: ChangeOptions): Promise<UserMessage>;
  /** Reroutes the message with another `mode`. `"steer"` and `"interrupt"` send it immediately. */
  changeMode(mode: ModeName, options?: ChangeOptions & Omit<Routing, "mode">): Promise<UserMessage>;
  /** Prevents turns from taking the message until it is released. */
  hold(options?: ChangeOptions): Promise<UserMessage>;
  /** Queues a `HELD`, `FAILED` or `UNCONFIRMED` message again. */
  release(options?: ChangeOptions): Promise<UserMessage>;
  /** Withdraws the message, even if unacknowledged, bypassing pending sends. Rejects with `too_late` once taken. */
  withdraw(options?: CallOptions): Promise<UserMessage>;
  /** Resends the message with the same id, if its outbox entry is `failed`. */
  retry(): void;
  /** Removes the message's outbox entry if it is `failed`. Unlike `withdraw`, this does not call the host. */
  dismiss(): void;
}

/** The initial state of a message handle. */
export interface MessageHandleInit {
  readonly id: string;
  readonly revision: number;
  readonly send: PendingSend | undefined;
}

type Change = NonNullable<MessageInitShape<typeof UpdateMessageRequestSchema>["change"]>;

const { updateMessage, withdrawMessage } = SessionService.method;

/** Creates a message handle. */
export function createMessageHandle(feed: SessionFeed, init: MessageHandleInit): MessageHandle {
  const { rpc, sessionId, outbox } = feed;
  const { id, send } = init;
  const trackedMessage: TrackedMessage = { feed, id, getAcknowledgement: () => send?.ack.promise };
  const runInOrder = pLimit(1);
  let knownRevision = init.revision;

  function applyChange(
    options: ChangeOptions = {},
    prepareChange: () => Promise<[Change, byteCount?: number]>,
  ) {
    const { signal, requestId = generateId() } = options;
    const performChange = async () => {
      await raceWithSignal(Promise.resolve(trackedMessage.getAcknowledgement()), signal);
      const [change, byteCount] = await prepareChange();
      const baseRevision = options.revision ?? knownRevision;
      let revision = baseRevision;
      while (feed.ownRevisions.has(`${revision + 1} ${id}`)) revision++;
      const callUpdate = () =>
        rpc.call(
          updateMessage,
          { sessionId, messageId: id, requestId, revision, change },
          { signal, byteCount },
        );
      const response = await callUpdate().catch((error: MidturnError) => {
        // The host never reached the skipped revisions, so it was restored from a backup.
        if (revision === baseRevision || error.userMessage?.revision !== baseRevision) throw error;
        feed.ownRevisions.clear();
        revision = baseRevision;
        return callUpdate();
      });
      const message = response.message as UserMessage;
      // A duplicate request returns the current message, which may include other clients' changes.
      knownRevision = Math.max(knownRevision, Math.min(message.revision, revision + 1));
      return message;
    };
    return raceWithSignal(runInOrder(performChange), signal);
  }

  return {
    id,
    acknowledged: ({ signal } = {}) =>
      raceWithSignal(trackedMessage.getAcknowledgement() ?? getMessage(trackedMessage, signal), signal),
    async delivered({ signal } = {}) {
      return (await waitForMessage(trackedMessage, ({ state }) => state === MessageState.DELIVERED, signal))
        .message;
    },
    async *events({ signal } = {}) {
      for await (const events of streamTurnEvents(trackedMessage, signal))
        if (events !== "restart") yield* events;
    },
    text: (options = {}) => streamAnswerText(trackedMessage, options),
    answer: async (options = {}) => (await readAnswer(trackedMessage, options)).text,
    result: (options = {}) => readAnswer(trackedMessage, options, true),
    async get({ signal } = {}) {
      // Ignore a failed send: after an unknown outcome, `get` is how a caller checks whether it was stored.
      await raceWithSignal(Promise.allSettled([trackedMessage.getAcknowledgement()]), signal);
      const revisionBefore = knownRevision;
      const message = await getMessage(trackedMessage, signal);
      // The revision decreases after a restore. Keep the higher one only if a change completed meanwhile.
      knownRevision =
        knownRevision === revisionBefore ? message.revision : Math.max(knownRevision, message.revision);
      return message;
    },
    edit(content, options) {
      const parts = toParts(content);
      return applyChange(options, async () => {
        const { content, byteCount } = await readParts(parts);
        return [{ case: "edit", value: { content } }, byteCount];
      });
    },
    move: (beforeMessageId, options) =>
      applyChange(options, async () => [{ case: "move", value: { beforeMessageId } }]),
    changeMode: (mode, options) =>
      applyChange(options, async () => [
        { case: "changeMode", value: toRoutingFields({ ...options, mode }) },
      ]),
    hold: (options) => applyChange(options, async () => [{ case: "hold", value: {} }]),
    release: (options) => applyChange(options, async () => [{ case: "release", value: {} }]),
    withdraw({ signal } = {}) {
      const withdrawal = rpc
        .call(withdrawMessage, { sessionId, messageId: id })
        .then(({ message }) => message as UserMessage);
      outbox.cancel(id, withdrawal);
      return raceWithSignal(withdrawal, signal);
    },
    retry: () => outbox.retry(id),
    dismiss: () => outbox.dismiss(id),
  };
}
