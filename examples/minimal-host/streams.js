// `StreamSessions` and `StreamTurn`. A reader is only an offset into a log, so it cannot block a turn (STREAM-8).
import { codeToString } from "@connectrpc/connect/protocol-connect";
import { MessageState } from "@midturn/protocol";
import { capabilities } from "./agent.js";
import { getOrThrow } from "./refusal.js";

// STREAM-4: the declared interval is the maximum time between frames, so send heartbeats at half of it.
const getNextHeartbeatTime = () => performance.now() + capabilities.heartbeatIntervalMs / 2;

/** Streams every event of several sessions (STREAM-1). */
export async function* streamSessions(getSession, request, signal) {
  const readers = [];
  for (const { sessionId, cursor } of request.sessions) {
    try {
      const session = getSession({ sessionId });
      readers.push({ session, offset: session.resolveCursor(cursor) });
    } catch ({ code, reason, rawMessage }) {
      yield { sessionId, error: { code: codeToString(code), reason, message: rawMessage } }; // STREAM-5
    }
  }
  if (readers.length === 0) return;

  for (const reader of readers) yield readFrame(reader); // STREAM-2
  while (!signal.aborted) {
    await waitForEvents(readers, getNextHeartbeatTime(), signal);
    const behind = readers.filter(isBehind);
    for (const reader of behind.length > 0 ? behind : [readers[0]]) yield readFrame(reader);
  }
}

/** Streams one turn, or follows one message to the turn that delivers it. */
export async function* streamTurn(session, { target, cursor }, signal) {
  const follow = target.case === "turnId" ? followTurn : followMessage;
  const reader = { session, offset: session.resolveCursor(cursor) };
  let heartbeatTime = 0; // STREAM-2: the first frame is due now.
  while (!signal.aborted) {
    const { includesEvent, hasEnded } = follow(session, target.value);
    const frame = readFrame(reader, includesEvent);
    if (frame.events.length > 0 || hasEnded || performance.now() >= heartbeatTime) {
      yield frame;
      heartbeatTime = getNextHeartbeatTime();
    }
    if (hasEnded) return;
    await waitForEvents([reader], heartbeatTime, signal);
  }
}

// STREAM-6
function followTurn(session, id) {
  return {
    includesEvent: ({ turnId }) => turnId === id,
    hasEnded: Boolean(getOrThrow("turn", session.turns, id).ended),
  };
}

// STREAM-7: the message's current state determines which events are sent and when the stream ends.
function followMessage(session, id) {
  const { state, turnId } = getOrThrow("message", session.messages, id);
  const turn = turnId ? followTurn(session, turnId) : undefined;
  return {
    includesEvent: (event) => event.event.value.message?.id === id || turn?.includesEvent(event),
    hasEnded: turn ? turn.hasEnded : state !== MessageState.QUEUED,
  };
}

/** Returns a frame with all of the reader's unread events, and advances the reader to the end of the log. */
function readFrame(reader, includesEvent = () => true) {
  const { session, offset } = reader;
  reader.offset = session.log.length;
  const events = session.log.slice(offset).filter(includesEvent);
  return { sessionId: session.state.session.id, events, cursor: session.cursor, caughtUp: true };
}

const isBehind = ({ session, offset }) => offset < session.log.length;

/** Waits until a reader has unread events, `deadline` is reached or `signal` aborts. */
async function waitForEvents(readers, deadline, signal) {
  if (signal.aborted || readers.some(isBehind)) return;
  let wake;
  const woken = new Promise((resolve) => {
    wake = resolve;
  });
  const timer = setTimeout(wake, Math.max(0, deadline - performance.now()));
  signal.addEventListener("abort", wake);
  for (const { session } of readers) session.listeners.add(wake);
  await woken;
  clearTimeout(timer);
  signal.removeEventListener("abort", wake);
  for (const { session } of readers) session.listeners.delete(wake);
}
