import type { AbstractChat, UIMessage } from "ai";
import type { SessionHandle } from "../session-handle.js";
import { isWaitingForUser, watchSnapshots } from "../updates/index.js";
import { convertSnapshot } from "./ui-messages.js";

/** The part of `useChat`'s result that the synchronization drives. */
export interface SyncedChat extends Pick<AbstractChat<UIMessage>, "resumeStream"> {
  setMessages(messages: UIMessage[]): void;
  /** The input requests that `onToolCall` has received. */
  readonly handledInputIds: ReadonlySet<unknown>;
}

/**
 * Keeps the messages of `chat` equal to the session's conversation until `signal` aborts. Running turns are streamed
 * through `resumeStream`, so that the chat's callbacks fire for them.
 *
 * @throws The view's error if its connection fails.
 */
export async function synchronizeChat(
  session: SessionHandle,
  chat: SyncedChat,
  signal: AbortSignal,
): Promise<void> {
  let cache = new Map<string, UIMessage[]>();
  let cacheKey = "";
  let convertedSequence: number | undefined;

  for await (const snapshot of watchSnapshots(session, signal)) {
    // A reload or an older page can change a turn that has ended.
    const key = `${snapshot.loadCount} ${snapshot.transcript[0]?.sequence}`;
    if (key === cacheKey && snapshot.sequence === convertedSequence) continue;
    if (key !== cacheKey) cache = new Map();
    [cacheKey, convertedSequence] = [key, snapshot.sequence];

    const messages = await convertSnapshot(session, snapshot, cache);
    if (signal.aborted) return;
    chat.setMessages(messages);
    const hasNewRequest = snapshot.inputRequests.some(({ id }) => !chat.handledInputIds.has(id));
    if (snapshot.turn && (hasNewRequest || !isWaitingForUser(snapshot))) await chat.resumeStream();
  }
}
