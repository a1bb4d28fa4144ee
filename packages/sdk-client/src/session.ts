import {
  type ApprovalAnswer,
  type InputAnswer,
  QueueAction,
  QueuePolicy,
  type Session,
  SessionService,
} from "@midturn/protocol";
import { type Content, toParts } from "./content.js";
import { getMessage } from "./delivery.js";
import { createInvalidRequestError } from "./errors.js";
import { generateId } from "./ids.js";
import { sessionFeeds } from "./internals.js";
import { createMessageHandle } from "./message.js";
import type { PendingSend, SendOptions } from "./outbox.js";
import { fetchLastUserMessage, fetchMessageIfStored, getResendOptions } from "./regenerate.js";
import { parseEnumOption } from "./routing.js";
import { type ClientContext, createSessionFeed } from "./session-feed.js";
import type { SessionHandle } from "./session-handle.js";

const { method } = SessionService;

/** Creates a session handle. `setPinned` is called with whether it has unsent messages and must be retained. */
export function createSessionHandle(
  context: ClientContext,
  sessionId: string,
  setPinned: (pinned: boolean) => void,
): SessionHandle {
  const { rpc } = context;
  const feed = createSessionFeed(context, sessionId, setPinned);
  const { outbox, view, ownRevisions } = feed;

  function createHandle(id: string, revision: number, send: PendingSend | undefined) {
    return createMessageHandle(feed, { id, revision, send });
  }

  function enqueueSend(content: Content, options: SendOptions, sendMethod: PendingSend["method"]) {
    const observedMessage = options.id === undefined ? undefined : feed.findMessage(options.id);
    const send = outbox.add(
      toParts(content),
      { ...options, metadata: { ...options.metadata }, options: options.options && { ...options.options } },
      sendMethod,
      observedMessage,
    );
    return createHandle(send.entry.id, 1, send);
  }

  async function fetchRunningTurnId(signal: AbortSignal | undefined) {
    return (await rpc.call(method.getSession, { sessionId, pageSize: 1 }, { signal })).turn?.id;
  }

  async function resolveInput(
    answer: { inputId: string; json?: string; declined?: boolean; note?: string },
    signal: AbortSignal | undefined,
  ) {
    const callOptions = { signal, byteCount: answer.json?.length };
    return (await rpc.call(method.answerInput, { sessionId, ...answer }, callOptions)).answer as InputAnswer;
  }

  sessionFeeds.set(view, feed);
  return {
    id: sessionId,
    view,
    send: (content, options = {}) => enqueueSend(content, options, "sendMessage"),
    steer: (turnId, content, options) => enqueueSend(content, { ...options, mode: "steer", turnId }, "steer"),
    async regenerate(messageId, { signal, id, metadata, options } = {}) {
      // After an earlier call with this `id`, the latest message is no longer the one to replace.
      const earlierMessage =
        messageId === undefined && id !== undefined && (await fetchMessageIfStored(feed, id, signal));
      if (earlierMessage) return createHandle(earlierMessage.id, earlierMessage.revision, undefined);
      const message = await (messageId === undefined
        ? fetchLastUserMessage(feed, signal)
        : getMessage({ feed, id: messageId }, signal));
      const sendOptions = {
        ...getResendOptions(message),
        id,
        metadata: { ...message.metadata, ...metadata },
        options: { ...message.options, ...options },
      };
      return enqueueSend(message.content, sendOptions, "sendMessage");
    },
    message(message) {
      const { id, revision } =
        typeof message === "string" ? (feed.findMessage(message) ?? { id: message, revision: 1 }) : message;
      const send = outbox.find(id);
      return createHandle(id, revision, send?.observedMessage ? undefined : send);
    },
    async stop({ signal, graceful, ...options } = {}) {
      const queue = parseEnumOption<QueuePolicy>("queue", QueuePolicy, options.queue);
      const setUnsentTurnId = outbox.captureUnsent();
      const { connection, turn } = view.getSnapshot();
      const visibleTurnId = connection === "idle" ? undefined : turn?.id;
      const turnId = options.turnId ?? visibleTurnId ?? (await fetchRunningTurnId(signal));
      if (turnId === undefined) return undefined;
      if (queue !== QueuePolicy.CONTINUE && (!options.turnId || options.turnId === visibleTurnId))
        setUnsentTurnId(turnId);
      return rpc.call(method.stopTurn, { sessionId, turnId, queue, graceful }, { signal });
    },
    async updateQueue(actionName, { signal, requestId } = {}) {
      const action = parseEnumOption<QueueAction>("action", QueueAction, actionName);
      // The response to a duplicate request may contain revisions that other clients created since.
      let mayBeDuplicate = requestId !== undefined;
      const onRetry = () => {
        mayBeDuplicate = true;
      };
      const request = { sessionId, requestId: requestId ?? generateId(), action };
      const { messages } = await rpc.call(method.updateQueue, request, { signal, onRetry });
      if (!mayBeDuplicate && action !== QueueAction.CLEAR) {
        // Record the new revisions, so that this client's message handles do not report them as conflicts.
        for (const { id, revision } of messages) ownRevisions.add(`${revision} ${id}`);
      }
      return messages;
    },
    async answerApproval(approvalId, approved, { signal, note } = {}) {
      const request = { sessionId, approvalId, approved, note };
      return (await rpc.call(method.answerApproval, request, { signal })).answer as ApprovalAnswer;
    },
    answerInput: async (inputId, value, { signal } = {}) =>
      resolveInput({ inputId, json: serializeAnswer(value) }, signal),
    declineInput: (inputId, note, { signal } = {}) => resolveInput({ inputId, declined: true, note }, signal),
    async getFile(file, { signal } = {}) {
      const { id: fileId, size: byteCount } = typeof file === "string" ? { id: file, size: 0 } : file;
      return (await rpc.call(method.getFile, { sessionId, fileId }, { signal, byteCount })).data;
    },
    get: ({ signal, pageSize, pageToken } = {}) =>
      rpc.call(method.getSession, { sessionId, pageSize, pageToken }, { signal }),
    async update(metadata, { signal } = {}) {
      return (await rpc.call(method.updateSession, { sessionId, metadata }, { signal })).session as Session;
    },
    async delete({ signal } = {}) {
      await rpc.call(method.deleteSession, { sessionId }, { signal });
    },
    streamTurn(selector, { signal, cursor } = {}) {
      const target =
        "turnId" in selector
          ? ({ case: "turnId", value: selector.turnId } as const)
          : ({ case: "messageId", value: selector.messageId } as const);
      return rpc.stream(method.streamTurn, { sessionId, target, cursor }, { signal });
    },
  };
}

function serializeAnswer(value: unknown): string {
  try {
    const json: string | undefined = JSON.stringify(value);
    if (json === undefined) throw new TypeError(`its type is ${typeof value}`);
    return json;
  } catch (error) {
    throw createInvalidRequestError(`value cannot be encoded as JSON: ${(error as Error).message}`, error);
  }
}
