import { type UseChatHelpers, type UseChatOptions, useChat } from "@ai-sdk/react";
import type { TranscriptEntry, UserMessage } from "@midturn/protocol";
import type { ChatInit, ChatRequestOptions, UIMessage } from "ai";
import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import type { Client } from "../client.js";
import { generateId } from "../ids.js";
import { describeMessage, describeOutboxEntry, describeTurnEnd, type StatusLabel } from "../labels/index.js";
import type { MessageHandle } from "../message.js";
import { usePageVisible } from "../react/live.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import { getOpeningMessages, isWaitingForUser, openSession } from "../updates/index.js";
import { type ChatActions, createChatActions } from "./chat-actions.js";
import { synchronizeChat } from "./chat-sync.js";
import { importUIMessages } from "./import-messages.js";
import { createChatTransport } from "./transport.js";

/** The options of `useChat`, with a client in place of the transport. */
export type MidturnChatOptions<Message extends UIMessage = UIMessage> = Omit<
  ChatInit<Message>,
  "transport" | "sendAutomaticallyWhen" | "experimental_queue"
> &
  Pick<UseChatOptions<Message>, "throttle"> & {
    readonly client: Client;
    /** The agent of a new session. @defaultValue the host's first agent */
    readonly agentId?: string | undefined;
  };

/** A message that is not in the conversation yet: it is being sent, waiting, held or failed. */
export interface QueuedMessage {
  readonly id: string;
  /** The text parts of `content`. */
  readonly text: string;
  readonly content: UserMessage["content"];
  readonly status: StatusLabel;
  /** The handle to edit, move, hold, release, withdraw or retry the message. */
  readonly handle: MessageHandle;
}

/** The result of `useMidturnChat`. */
export interface MidturnChat<Message extends UIMessage = UIMessage>
  extends Omit<
    UseChatHelpers<Message>,
    "setMessages" | "resumeStream" | "addToolResult" | `experimental_${string}`
  > {
  /** Like `sendMessage`, but steers the running turn regardless of the agent's `midStreamBehavior`. */
  steer(
    message: Parameters<UseChatHelpers<Message>["sendMessage"]>[0],
    options?: ChatRequestOptions,
  ): Promise<void>;
  /** The host's queue, followed by this client's unacknowledged sends. */
  readonly queue: readonly QueuedMessage[];
  /** The session, for every other call, such as `updateQueue`. */
  readonly session: SessionHandle;
  /** The session's state, such as its `capabilities`, `inputRequests` and `connection`. */
  readonly snapshot: SessionSnapshot;
}

const subscribeToNothing = () => () => {};

/**
 * `useChat` on a Midturn session, with steering and the host's queue. The chat id is the session id. If the session does
 * not exist, it is created, with `messages` as its history.
 *
 * @example
 * ```ts
 * const { messages, sendMessage, steer, queue } = useMidturnChat({ client, id: chatId });
 * ```
 */
export function useMidturnChat<Message extends UIMessage = UIMessage>(
  options: MidturnChatOptions<Message>,
): MidturnChat<Message> {
  const { client, agentId, ...chatOptions } = options;
  const [defaultId] = useState(generateId);
  const id = options.id ?? defaultId;
  const transport = useMemo(() => createChatTransport<Message>({ client, stopOnAbort: false }), [client]);
  const [handledInputIds] = useState(() => new Set<unknown>());
  const chat = useChat<Message>({
    ...chatOptions,
    id,
    transport,
    // Each resume replays the turn's open input requests, and a tool must run once.
    onToolCall(event) {
      const { inputId } = (event.toolCall as { toolMetadata?: { inputId?: string } }).toolMetadata ?? {};
      if (handledInputIds.has(inputId)) return undefined;
      handledInputIds.add(inputId);
      return options.onToolCall?.(event);
    },
  });
  const { setMessages, resumeStream, stop: stopStream } = chat;
  const [failure, setFailure] = useState<{ id: string; error: Error }>();
  const [openedSession, setOpenedSession] = useState<SessionHandle>();
  const session = client.session(id);

  // `messages` and `agentId` apply only to a new session.
  const ensureSession = useMemo(() => {
    let sessionPromise: Promise<SessionHandle> | undefined;
    const getOptions = async () => ({ agentId, history: await importUIMessages(options.messages ?? []) });
    return () =>
      (sessionPromise ??= openSession(client, id, getOptions).catch((error) => {
        sessionPromise = undefined;
        throw error;
      }));
  }, [client, id]);

  const isVisible = usePageVisible();
  const [syncAttemptCount, setSyncAttemptCount] = useState(0);
  // Incrementing `syncAttemptCount` restarts the synchronization after a failure.
  useEffect(() => {
    if (!isVisible) return;
    const controller = new AbortController();
    const syncedChat = {
      resumeStream,
      handledInputIds,
      setMessages: (messages: UIMessage[]) => setMessages(messages as Message[]),
    };
    ensureSession()
      .then((opened) => {
        setOpenedSession(opened);
        return synchronizeChat(opened, syncedChat, controller.signal);
      })
      .catch((error) => controller.signal.aborted || setFailure({ id, error }));
    return () => {
      controller.abort();
      void stopStream();
    };
  }, [id, ensureSession, isVisible, syncAttemptCount, resumeStream, setMessages, stopStream]);

  const { view } = session;
  const subscribe = isVisible && openedSession === session ? view.subscribe : subscribeToNothing;
  const snapshot = useSyncExternalStore(subscribe, view.getSnapshot, view.getSnapshot);
  const lastEntry = snapshot.turn ? undefined : snapshot.transcript.at(-1);
  const [dismissedTurnId, setDismissedTurnId] = useState<string>();
  const turnError = useMemo(() => getTurnError(lastEntry), [lastEntry]);
  const actionError = failure?.id === id ? failure.error : undefined;
  const error = actionError ?? (lastEntry?.turnId === dismissedTurnId ? undefined : turnError);

  function clearError(): void {
    if (failure) setSyncAttemptCount(syncAttemptCount + 1);
    setFailure(undefined);
    setDismissedTurnId(lastEntry?.turnId);
  }

  // As in `useChat`, a failed action sets `error` and does not reject.
  async function runAction(action: (opened: SessionHandle) => Promise<unknown>): Promise<void> {
    clearError();
    try {
      // If the session cannot be opened, the action fails too, and a failed send stays in the queue.
      await ensureSession().catch(() => {});
      await action(session);
    } catch (cause) {
      setFailure({ id, error: cause as Error });
      options.onError?.(cause as Error);
    }
  }

  const isBusy = snapshot.turn
    ? !isWaitingForUser(snapshot)
    : snapshot.outbox.some(({ status }) => status !== "failed");
  const idleStatus = error ? "error" : "ready";
  return {
    ...(createChatActions(chat.messages, runAction) as ChatActions &
      Pick<MidturnChat<Message>, keyof ChatActions>),
    id,
    messages: chat.messages,
    status: chat.status === "streaming" ? "streaming" : isBusy ? "submitted" : idleStatus,
    error,
    clearError,
    queue: getQueuedMessages(session, snapshot),
    session,
    snapshot,
  };
}

function getTurnError(lastEntry: TranscriptEntry | undefined): Error | undefined {
  if (lastEntry?.entry.case !== "turnEnded") return undefined;
  const { tone, text } = describeTurnEnd(lastEntry.entry.value);
  return tone === "error" ? new Error(text) : undefined;
}

function getQueuedMessages(session: SessionHandle, snapshot: SessionSnapshot): QueuedMessage[] {
  const { queue, outbox, turn } = snapshot;
  const openingMessages = getOpeningMessages(snapshot);
  const toQueuedMessage = ({ id, content }: Pick<UserMessage, "id" | "content">, status: StatusLabel) => {
    const text = content.flatMap(({ part }) => (part.case === "text" ? part.value : [])).join("\n\n");
    return { id, text, content, status, handle: session.message(id) };
  };
  return [
    ...queue
      .filter((message) => !openingMessages.includes(message))
      .map((message) => toQueuedMessage(message, describeMessage(message, turn))),
    ...outbox.map((entry) => toQueuedMessage(entry, describeOutboxEntry(entry))),
  ];
}
