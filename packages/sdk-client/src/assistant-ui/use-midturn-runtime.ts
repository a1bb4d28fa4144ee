import {
  type AppendMessage,
  type AssistantRuntime,
  type ThreadMessageLike,
  useExternalStoreRuntime,
} from "@assistant-ui/react";
import { Feature, type FilePart, hasFeature, RefusalReason } from "@midturn/protocol";
import { useCallback, useEffect, useMemo, useState } from "react";
import type { Client } from "../client.js";
import { generateId } from "../ids.js";
import { useSession } from "../react/live.js";
import type { ModeName } from "../routing.js";
import type { SessionHandle } from "../session-handle.js";
import { findInputRequest, isWaitingForUser, loadDataUrl, resendMessage } from "../updates/index.js";
import { createAttachmentAdapter, type FileUrlGetter, toContent } from "./content.js";
import { createQueueAdapter } from "./queue-adapter.js";
import { useThreadList } from "./thread-list.js";
import { createMessageConverter } from "./thread-messages.js";

/** Options for `useMidturnRuntime`. */
export interface MidturnRuntimeOptions {
  readonly client: Client;
  /** The agent of new threads. @defaultValue the host's first agent */
  readonly agentId?: string | undefined;
  /** The session to open first. @defaultValue a new thread */
  readonly initialThreadId?: string | undefined;
  /** Called when the user switches threads, for example to update the page's URL. */
  readonly onThreadChange?: ((threadId: string) => void) | undefined;
  /** The options of each message, such as `model`. @defaultValue the agent's defaults */
  readonly options?: Record<string, string> | undefined;
  /** Receives the errors of actions, which assistant-ui has no way to show. @defaultValue `console.error` */
  readonly onError?: ((error: Error) => void) | undefined;
}

const maxTitleLength = 60;
const convertMessage = (message: ThreadMessageLike) => message;

/**
 * Creates an assistant-ui runtime whose threads are Midturn sessions. A thread's first message creates its session.
 *
 * @example
 * ```tsx
 * <AssistantRuntimeProvider runtime={useMidturnRuntime({ client })}>{children}</AssistantRuntimeProvider>
 * ```
 */
export function useMidturnRuntime(runtimeOptions: MidturnRuntimeOptions): AssistantRuntime {
  const { client, agentId, options, onThreadChange, onError = console.error } = runtimeOptions;
  const [threadId, setThreadId] = useState(() => runtimeOptions.initialThreadId ?? generateId());
  const session = client.session(threadId);
  const snapshot = useSession(session);
  const threadList = useThreadList(client, threadId, (id) => {
    setThreadId(id);
    onThreadChange?.(id);
  });
  const isListed = threadList.threads?.some(({ id }) => id === threadId);
  const isSessionMissing = snapshot.error?.reason === RefusalReason.SESSION_NOT_FOUND;
  // Reconnect once the session list shows that this or another tab has created the session.
  useEffect(
    () => void (isListed && isSessionMissing && session.view.reconnect()),
    [isListed, isSessionMissing, session],
  );

  const getFileUrl = useFileUrls(session);
  const convertSnapshot = useMemo(() => createMessageConverter(getFileUrl), [getFileUrl]);
  const messages = useMemo(() => convertSnapshot(snapshot), [convertSnapshot, snapshot]);
  const capabilitiesPromise = useMemo(
    () => client.getCapabilities({ agentId }).catch(() => undefined),
    [client, agentId],
  );
  const [defaultMediaTypes, setDefaultMediaTypes] = useState<readonly string[]>([]);
  useEffect(
    () =>
      void capabilitiesPromise.then((loadedCapabilities) =>
        setDefaultMediaTypes(loadedCapabilities?.mediaTypes ?? []),
      ),
    [capabilitiesPromise],
  );
  const mediaTypes = snapshot.capabilities?.mediaTypes ?? defaultMediaTypes;
  const attachments = useMemo(
    () => (mediaTypes.length > 0 ? createAttachmentAdapter(mediaTypes) : undefined),
    [mediaTypes],
  );

  const runAction = (action: (handle: SessionHandle) => Promise<unknown>) =>
    action(session).then(() => {}, onError);
  const sessionCreation = useMemo<{ promise?: Promise<unknown> }>(() => ({}), [session]);
  const sendMessage = (message: AppendMessage, mode: ModeName | undefined) =>
    runAction(async () => {
      const content = toContent(message);
      if (!snapshot.session) {
        const title =
          content
            .find((part) => typeof part === "string")
            ?.slice(0, maxTitleLength)
            .toWellFormed() ?? "";
        // If `createSession` fails, the send also fails, and remains visible in the queue.
        sessionCreation.promise ??= client
          .createSession({ id: threadId, agentId, metadata: { title } })
          .catch((error) => {
            sessionCreation.promise = undefined;
            onError(error);
          });
      }
      await sessionCreation.promise;
      if (isSessionMissing) session.view.reconnect();
      await session.send(content, { mode, options }).acknowledged();
    });
  const answerInput = (toolCallId: string, value: unknown, isError = false) =>
    runAction(async () => {
      const request = findInputRequest(session.view.getSnapshot(), toolCallId);
      if (request)
        await (isError
          ? session.declineInput(request.id, String(value))
          : session.answerInput(request.id, value));
    });
  const rewindHandlers = snapshot.capabilities &&
    hasFeature(snapshot.capabilities, Feature.REWIND) && {
      onEdit: (message: AppendMessage) =>
        message.sourceId
          ? runAction(async () =>
              (
                await resendMessage(session, message.sourceId as string, toContent(message), options)
              ).acknowledged(),
            )
          : sendMessage(message, undefined),
      onReload: (parentId: string | null) =>
        runAction(async () => (await session.regenerate(parentId ?? undefined, { options })).acknowledged()),
    };

  return useExternalStoreRuntime({
    messages,
    convertMessage,
    isRunning: snapshot.turn !== undefined && !isWaitingForUser(snapshot),
    isLoading: snapshot.connection === "connecting" && !snapshot.session,
    hasEarlier: snapshot.hasOlder,
    onLoadEarlier: session.view.loadOlder,
    onNew: (message) => sendMessage(message, undefined),
    queue: createQueueAdapter({ snapshot, getFileUrl, sendMessage, runAction }),
    ...rewindHandlers,
    onCancel: () => runAction(() => session.stop()),
    onRespondToToolApproval: ({ approvalId, approved, reason: note }) =>
      runAction(() => session.answerApproval(approvalId, approved, { note })),
    onAddToolResult: ({ toolCallId, result, isError }) => answerInput(toolCallId, result, isError),
    onResumeToolCall: ({ toolCallId, payload }) => void answerInput(toolCallId, payload),
    adapters: { attachments, threadList },
  });
}

/** Returns a getter that downloads each file once. Its identity changes when a download finishes. */
function useFileUrls(session: SessionHandle): FileUrlGetter {
  const urls = useMemo(() => new Map<string, string>(), [session]);
  const [loadedCount, setLoadedCount] = useState(0);
  return useCallback(
    (file: FilePart) =>
      urls.getOrInsertComputed(file.id, () => {
        // A file in the outbox has no id yet. If a download fails, the file keeps its name and has no content.
        if (file.id)
          loadDataUrl(session, file).then(
            (url) => {
              urls.set(file.id, url);
              setLoadedCount((count) => count + 1);
            },
            () => urls.delete(file.id),
          );
        return `data:${file.mediaType};base64,`;
      }),
    [session, urls, loadedCount],
  );
}
