import { create } from "@bufbuild/protobuf";
import { Code } from "@connectrpc/connect";
import {
  MessageState,
  type SessionEvent,
  type StreamTurnRequest,
  type StreamTurnResponse,
  StreamTurnResponseSchema,
} from "@midturn/protocol";
import { createRefusal } from "./refusals.js";
import type { ScriptedSession } from "./session.js";
import type { StreamOptions } from "./stream.js";

const { HELD, FAILED, UNCONFIRMED, WITHDRAWN, DELIVERED } = MessageState;

/** Implements `StreamTurn` for clients that track a message with it. No conformance case injects faults into it. */
export async function* streamTurnFrames(
  { target, cursor }: StreamTurnRequest,
  session: ScriptedSession,
  { trace, heartbeatIntervalMs, signal }: Pick<StreamOptions, "trace" | "heartbeatIntervalMs" | "signal">,
): AsyncGenerator<StreamTurnResponse, void> {
  const startSequence = session.resolveCursor(cursor);
  if (startSequence === undefined) throw createRefusal(Code.OutOfRange, "cursor_expired");
  const targetsMessage = target.case === "messageId";
  if (targetsMessage && !session.messages.has(target.value))
    throw createRefusal(Code.NotFound, "message_not_found");

  signal.addEventListener("abort", () => trace.notify());
  for (let sentSequence = startSequence; !signal.aborted;) {
    const message = targetsMessage ? session.messages.get(target.value) : undefined;
    const turnId = targetsMessage ? message?.turnId : target.value;
    const includesEvent = ({ event, turnId: eventTurnId }: SessionEvent) =>
      (eventTurnId !== "" && eventTurnId === turnId) ||
      (targetsMessage && event.case === "queueStatus" && event.value.message?.id === target.value);
    const events = session.events.slice(sentSequence).filter(includesEvent);
    sentSequence = session.events.length;
    const hasEnded =
      message && message.state !== DELIVERED
        ? [HELD, FAILED, UNCONFIRMED, WITHDRAWN].includes(message.state)
        : session.state.turn?.id !== turnId;
    yield create(StreamTurnResponseSchema, {
      sessionId: session.id,
      events,
      cursor: session.issueCursor(sentSequence),
      caughtUp: true,
    });
    if (hasEnded) return;
    await trace.tryWaitUntil(
      0.8 * heartbeatIntervalMs,
      () => signal.aborted || session.events.length > sentSequence,
    );
  }
}
