import { create } from "@bufbuild/protobuf";
import type { RefusalReason } from "@midturn/protocol";
import {
  type SessionCursor,
  type StreamSessionsResponse,
  StreamSessionsResponseSchema,
} from "@midturn/protocol";
import { getRefusalReason } from "../refusal.js";
import type { SessionState } from "../rules/state.js";
import type { Sessions } from "../session/sessions.js";
import { toFrameFields } from "../store/encoded-events.js";
import { LogSubscription, maxStreamBufferBytes } from "./log-subscription.js";
import type { PermissionCheck } from "./permission-checks.js";
import { ReadyQueue, type StreamOptions } from "./ready-queue.js";

/** The parameters of a `StreamSessions` call. */
export interface SessionsQuery {
  readonly tenant: string;
  readonly cursors: readonly SessionCursor[];
  /** Returns the session's state. Rejects with a refusal if the caller may not read it. */
  open(sessionId: string): Promise<{ state: SessionState; recheck: PermissionCheck | undefined }>;
  /** Returns the wire form of the error code for a refusal reason. */
  getErrorCode(reason: RefusalReason): string;
}

/** Yields the frames of `StreamSessions`. Sessions are served round-robin, so that a busy one starves no other. */
export async function* generateSessionFrames(
  sessions: Sessions,
  { tenant, cursors, open, getErrorCode }: SessionsQuery,
  options: StreamOptions,
): AsyncIterable<StreamSessionsResponse> {
  const readyQueue = new ReadyQueue<LogSubscription>(options);
  const subscriptions = new Set<LogSubscription>();

  function createErrorFrame(subscription: LogSubscription, error: unknown): StreamSessionsResponse {
    const reason = getRefusalReason(error);
    // A host failure ends the whole stream, so that the client retries it.
    if (!reason || reason === "unavailable") throw error;
    subscription.close();
    subscriptions.delete(subscription);
    const { sessionId } = subscription.key;
    return create(StreamSessionsResponseSchema, {
      sessionId,
      error: { code: getErrorCode(reason), reason, message: (error as Error).message },
    });
  }

  async function readFrame(subscription: LogSubscription): Promise<StreamSessionsResponse> {
    const encoded = options.isBinary && subscription.readEncoded();
    const [events, $unknown] = encoded ? [[], toFrameFields(await encoded)] : [await subscription.read(), []];
    const { key, cursor, caughtUp } = subscription;
    if (!caughtUp) readyQueue.add(subscription);
    return {
      $typeName: "midturn.v1.StreamSessionsResponse",
      sessionId: key.sessionId,
      events,
      cursor,
      caughtUp,
      $unknown,
    };
  }

  try {
    for (const { sessionId, cursor } of cursors) {
      const subscription = new LogSubscription(
        sessions,
        { tenant, sessionId },
        maxStreamBufferBytes / cursors.length,
      );
      subscriptions.add(subscription);
      try {
        const { state, recheck } = await open(sessionId);
        await subscription.subscribe(state, cursor, () => readyQueue.add(subscription));
        // A reader with no cursor reads the raw log, so it has no snapshot for a rewind to invalidate.
        if (cursor) subscription.expireOnRewind(state);
        subscription.watchPermission(recheck, options.reauthorizeMs, () => readyQueue.add(subscription));
        readyQueue.add(subscription);
      } catch (error) {
        yield createErrorFrame(subscription, error);
      }
    }

    while (subscriptions.size > 0) {
      const [anySubscription] = subscriptions;
      const subscription = (await readyQueue.next()) ?? anySubscription;
      if (!subscription || !subscriptions.has(subscription)) continue;
      const frame = await readFrame(subscription).catch((error) => createErrorFrame(subscription, error));
      readyQueue.resetHeartbeat();
      yield frame;
    }
  } finally {
    readyQueue.close();
    for (const subscription of subscriptions) subscription.close();
  }
}
