// The fold of docs/spec/events.md, for the events that this host emits.
import { MessageState, SessionStatus } from "@midturn/protocol";

/** Applies one event to the state that `GetSession` returns (EVENT-2). */
export function foldEvent(state, { sequence, time, turnId, event: { case: kind, value } }) {
  const { session, turn } = state;
  // This host emits receipts before output, so a new entry is always appended at the end.
  const addEntry = (kind, value) =>
    state.transcript.push({ sequence, time, turnId, entry: { case: kind, value } });

  state.sequence = sequence;
  switch (kind) {
    case "queueStatus":
      state.queue = state.queue.filter(({ id }) => id !== value.message.id);
      if (value.position !== undefined) state.queue.splice(value.position, 0, value.message);
      if (value.message.state === MessageState.DELIVERED) addEntry("message", value.message);
      break;
    case "turnStarted":
      state.turn = { id: turnId, startTime: time, ...value };
      break;
    case "turnStopping":
      turn.stopping = value;
      break;
    case "turnEnded":
      addEntry("turnEnded", value);
      state.turn = undefined;
      break;
    case "stepStarted":
      turn.stepCount = value.number;
      turn.step = { number: value.number, parts: [] };
      break;
    case "textDelta":
      turn.step.parts[0] ??= { part: { case: "text", value: "" } };
      turn.step.parts[0].part.value += value.text;
      return;
    case "stepEnded": {
      const { outcome, finishReason, usage } = value;
      if (turn.step.parts.length > 0) addEntry("step", { ...turn.step, outcome, finishReason, usage });
      turn.step = undefined;
      break;
    }
  }

  session.updateTime = time;
  session.waitingCount = state.queue.filter(isWaiting).length;
  session.status = getSessionStatus(state.turn);
}

const isWaiting = ({ state }) => state === MessageState.QUEUED || state === MessageState.HELD;

function getSessionStatus(turn) {
  if (!turn) return SessionStatus.IDLE;
  return turn.stopping ? SessionStatus.STOPPING : SessionStatus.RUNNING;
}
