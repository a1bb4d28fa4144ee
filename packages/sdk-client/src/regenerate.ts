import { Code } from "@connectrpc/connect";
import { MessageState, Mode, RefusalReason, SessionService, type UserMessage } from "@midturn/protocol";
import { getMessage } from "./delivery.js";
import { MidturnError } from "./errors.js";
import type { SendOptions } from "./outbox.js";
import type { SessionFeed } from "./session-feed.js";
import { getDeliveredMessages } from "./transcript.js";

/** Returns the options of a send that replaces `message`. A context message keeps its mode, so the host refuses it. */
export function getResendOptions({ id, mode, metadata, options }: UserMessage): SendOptions {
  return { replaces: id, mode: mode === Mode.CONTEXT ? "context" : undefined, metadata, options };
}

/** Fetches message `id`. Returns undefined if the session has no such message. */
export function fetchMessageIfStored(
  feed: SessionFeed,
  id: string,
  signal: AbortSignal | undefined,
): Promise<UserMessage | undefined> {
  return getMessage({ feed, id }, signal).catch((error: MidturnError) => {
    if (error.reason !== RefusalReason.MESSAGE_NOT_FOUND) throw error;
    return undefined;
  });
}

/** Fetches the latest delivered message that is not a context message. */
export async function fetchLastUserMessage(
  { rpc, sessionId }: SessionFeed,
  signal: AbortSignal | undefined,
): Promise<UserMessage> {
  const isFromUser = ({ mode }: UserMessage) => mode !== Mode.CONTEXT;
  let pageToken = "";
  do {
    const page = await rpc.call(SessionService.method.getSession, { sessionId, pageToken }, { signal });
    // Replacing the preceding delivered message would also remove an answer that the caller expects to keep.
    const takenMessage = page.queue.filter(isFromUser).find(({ state }) => state === MessageState.PROCESSING);
    if (takenMessage)
      throw new MidturnError(`Cannot regenerate: message "${takenMessage.id}" is not delivered yet.`, {
        kind: "refused",
        code: Code.FailedPrecondition,
        reason: RefusalReason.SESSION_BUSY,
      });
    const message = getDeliveredMessages(page.transcript).findLast(isFromUser);
    if (message) return message;
    pageToken = page.nextPageToken;
  } while (pageToken);
  throw new MidturnError("Cannot regenerate: the session has no delivered message.", {
    kind: "refused",
    code: Code.NotFound,
    reason: RefusalReason.MESSAGE_NOT_FOUND,
  });
}
