import { Code } from "@connectrpc/connect";
import { MessageState, SessionService, type UserMessage } from "@midturn/protocol";
import { createDeferred, raceWithSignal } from "./async.js";
import { MidturnError } from "./errors.js";
import type { MessageUpdate } from "./event-log.js";
import type { SessionFeed } from "./session-feed.js";

/** Identifies the message that a handle tracks. */
export interface TrackedMessage {
  readonly feed: SessionFeed;
  readonly id: string;
  /** Returns the acknowledgement, if this client sent the message. */
  getAcknowledgement(): Promise<UserMessage> | undefined;
}

/** A message that reached the expected state, and its `PROCESSING` update if the feed received it. */
export interface WaitResult {
  readonly message: UserMessage;
  readonly takenUpdate?: MessageUpdate;
}

const { HELD, FAILED, UNCONFIRMED, WITHDRAWN, PROCESSING, DELIVERED } = MessageState;
const isBlocked = ({ state }: UserMessage) => [HELD, FAILED, UNCONFIRMED, WITHDRAWN].includes(state);

/** Fetches the message with `GetMessage`. */
export async function getMessage(
  { feed, id }: Pick<TrackedMessage, "feed" | "id">,
  signal: AbortSignal | undefined,
): Promise<UserMessage> {
  const request = { sessionId: feed.sessionId, messageId: id };
  return (await feed.rpc.call(SessionService.method.getMessage, request, { signal })).message as UserMessage;
}

/** Waits until the message satisfies `isExpected`. Rejects if it is in a state that only a user can change. */
export async function waitForMessage(
  trackedMessage: TrackedMessage,
  isExpected: (message: UserMessage) => boolean,
  callerSignal: AbortSignal | undefined,
): Promise<WaitResult> {
  const { feed, id } = trackedMessage;
  const signal = feed.linkSignal(callerSignal);
  let latestMessage: UserMessage | undefined;
  let takenUpdate: MessageUpdate | undefined;
  let nextUpdate = createDeferred();
  const releaseFeed = feed.retain();
  const unwatch = feed.log.watch(id, (update) => {
    latestMessage = update?.message;
    if (latestMessage?.state === PROCESSING) takenUpdate ??= update;
    else if (latestMessage?.state !== DELIVERED) takenUpdate = undefined;
    nextUpdate.resolve();
  });

  try {
    const ack = await raceWithSignal(Promise.resolve(trackedMessage.getAcknowledgement()), signal);
    if (ack?.state === WITHDRAWN) throw createUndeliveredError(ack);
    for (;;) {
      await raceWithSignal(feed.log.waitUntilReady(), signal);
      nextUpdate = createDeferred();
      const { loadCount } = feed.view.getSnapshot();
      let message = latestMessage ?? feed.findMessage(id);
      const isEventPending = ack && ack.state !== DELIVERED && feed.outbox.find(id)?.entry.status === "sent";
      // The feed may not reflect the caller's latest `release()`, so confirm a blocked state with the host.
      if (message ? isBlocked(message) : !isEventPending) {
        message = await raceWithSignal(
          feed.rpc.runInBackground(() => getMessage(trackedMessage, signal)),
          signal,
        );
        // The response may predate a restore that a new snapshot already reflects.
        if (feed.view.getSnapshot().loadCount !== loadCount) continue;
        if (isBlocked(message)) throw createUndeliveredError(message);
      }
      if (message && isExpected(message)) {
        return {
          message,
          takenUpdate: takenUpdate?.message.turnId === message.turnId ? takenUpdate : undefined,
        };
      }
      await raceWithSignal(nextUpdate.promise, signal);
    }
  } finally {
    unwatch();
    releaseFeed();
  }
}

function createUndeliveredError(userMessage: UserMessage): MidturnError {
  const state = MessageState[userMessage.state].toLowerCase();
  const reason = userMessage.reason || state;
  const cause = userMessage.failure?.message || userMessage.reason;
  return new MidturnError(`The message is ${state}${cause ? `: ${cause}` : "."}`, {
    kind: "undelivered",
    code: Code.FailedPrecondition,
    reason,
    userMessage,
  });
}
