import { create } from "@bufbuild/protobuf";
import { type StreamTurnRequest, type StreamTurnResponse, StreamTurnResponseSchema } from "@midturn/protocol";
import type { SessionState } from "../rules/state.js";
import type { Sessions } from "../session/sessions.js";
import type { SessionKey } from "../store/store.js";
import { LogSubscription, maxStreamBufferBytes } from "./log-subscription.js";
import type { PermissionCheck } from "./permission-checks.js";
import { ReadyQueue, type StreamOptions } from "./ready-queue.js";
import { selectMessage, selectTurn } from "./turn-selection.js";

/** The parameters of a `StreamTurn` call, for a session that the caller may read. */
export interface TurnQuery extends Pick<StreamTurnRequest, "target" | "cursor"> {
  readonly key: SessionKey;
  readonly state: SessionState;
  readonly recheck: PermissionCheck | undefined;
}

/** Yields the frames of `StreamTurn`. */
export async function* generateTurnFrames(
  sessions: Sessions,
  { key, state: initialState, target, cursor, recheck }: TurnQuery,
  options: StreamOptions,
): AsyncIterable<StreamTurnResponse> {
  const subscription = new LogSubscription(sessions, key, maxStreamBufferBytes);
  const readyQueue = new ReadyQueue<LogSubscription>(options);
  try {
    await subscription.subscribe(initialState, cursor, () => readyQueue.add(subscription));
    subscription.watchPermission(recheck, options.reauthorizeMs, () => readyQueue.add(subscription));
    const select = target.case === "messageId" ? selectMessage : selectTurn;
    const selection = await sessions.submit(key, (batch) => select(batch, target.value ?? ""));
    await subscription.skipTo(selection.startSequence - 1);

    for (let hasSentCaughtUp = false; ;) {
      const logEvents = selection.isComplete(subscription.sequence) ? [] : await subscription.read();
      const events = selection.filter(logEvents);
      const isComplete = selection.isComplete(subscription.sequence);
      const caughtUp = isComplete || subscription.caughtUp;
      if (events.length > 0 || isComplete || readyQueue.isHeartbeatDue || (caughtUp && !hasSentCaughtUp)) {
        hasSentCaughtUp = caughtUp;
        readyQueue.resetHeartbeat();
        yield create(StreamTurnResponseSchema, {
          sessionId: key.sessionId,
          events,
          cursor: subscription.cursor,
          caughtUp,
        });
      }
      if (isComplete) return;
      if (!subscription.caughtUp) readyQueue.add(subscription);
      await readyQueue.next();
    }
  } finally {
    readyQueue.close();
    subscription.close();
  }
}
