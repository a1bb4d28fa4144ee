// `SendMessage` and `Steer`: deduplicate, resolve, route and store.
import { isDeepStrictEqual } from "node:util";
import { Fallback, MessageState, Mode, QueueGroup, QueuePolicy, Timing } from "@midturn/protocol";
import { sender } from "./agent.js";
import { createRefusal, getOrThrow, refuseFeatures } from "./refusal.js";

/** Stores a new message. `messageId` is the idempotency key, so a retry changes nothing. */
export function admitMessage(session, request) {
  const { messageId, content, metadata, mode: requestedMode, turnId } = request;
  const fallback = request.fallback || Fallback.QUEUE;
  const normalizedRequest = {
    content,
    metadata,
    requestedMode,
    turnId,
    fallback,
    timing: request.timing || Timing.NEXT_STEP,
  };

  if (session.messages.has(messageId)) {
    // An id that was withdrawn before it arrived has no original request, so any request is a retry (CHANGE-8).
    const originalRequest = session.sendRequests.get(messageId);
    if (!originalRequest || isDeepStrictEqual(originalRequest, normalizedRequest)) return; // ADMIT-2
    throw createRefusal(
      "message_conflict",
      `message_id "${messageId}" was already used for a different message.`,
    ); // ADMIT-3
  }

  refuseFeatures([
    ...(requestedMode === Mode.INTERRUPT || fallback === Fallback.INTERRUPT ? ["interrupt"] : []),
    ...(content.some(({ part }) => part.case === "file") ? ["files"] : []),
    ...(requestedMode === Mode.COLLECT ? ["collect"] : []),
    ...(requestedMode === Mode.CONTEXT ? ["context_messages"] : []),
    ...(request.replacesMessageId ? ["rewind"] : []),
    ...(Object.keys(request.options).length > 0 ? ["message_options"] : []),
  ]);

  const mode = requestedMode || Mode.QUEUE; // ADMIT-4
  const targetTurn = turnId ? getOrThrow("turn", session.turns, turnId) : undefined;
  const outcome = routeMessage({ mode, fallback }, targetTurn, session.state.turn);
  session.sendRequests.set(messageId, normalizedRequest);
  session.putMessage({
    id: messageId,
    content,
    metadata,
    sender,
    createTime: Date.now(),
    revision: 1,
    requestedMode,
    mode,
    fallback,
    timing: Timing.NEXT_STEP, // CAP-4
    group: mode === Mode.STEER ? QueueGroup.FRONT : QueueGroup.BACK,
    ...outcome,
  });
}

/** The routing table (ADMIT-5), without the rows for interrupts, other senders and steering. */
function routeMessage({ mode, fallback }, targetTurn, runningTurn) {
  const isSteer = mode === Mode.STEER;

  // Row 1
  if (mode === Mode.IF_IDLE && runningTurn) throw createRefusal("session_busy", "A turn is running.");

  // Row 2
  const reason = targetTurn && getHoldReason(targetTurn);
  if (reason) return { state: MessageState.HELD, reason, fallbackReason: isSteer ? "turn_ended" : "" };

  // Rows 3 and 4
  if (!isSteer || (!targetTurn && (!runningTurn || runningTurn.stopping)))
    return { state: MessageState.QUEUED };

  // Rows 5 and 8, then FALLBACK-2
  const fallbackReason = targetTurn?.ended || targetTurn?.stopping ? "turn_ended" : "steering_unsupported";
  if (fallback === Fallback.FAIL)
    return { state: MessageState.FAILED, reason: fallbackReason, fallbackReason };
  return { state: MessageState.QUEUED, fallbackReason };
}

function getHoldReason(turn) {
  if (turn.stopping?.queue === QueuePolicy.HOLD) return "turn_stopped"; // STOP-4
  if (turn.ended?.failure) return "turn_failed"; // FAIL-2
}
