// The lifecycle of a turn. With no tools and no steering, a turn has exactly one step.
import { randomUUID } from "node:crypto";
import { MessageState, QueueGroup, QueuePolicy, StepOutcome, TurnEndReason } from "@midturn/protocol";
import { sender } from "./agent.js";
import { getOrThrow, refuseFeatures } from "./refusal.js";

const { QUEUED, HELD, PROCESSING, DELIVERED, FAILED } = MessageState;

/** Starts a turn if none is running and a message is waiting for one (ORDER-2). */
export function startTurnIfDue(session) {
  const queued = session.getMessagesInState(QUEUED);
  if (session.state.turn || queued.length === 0) return;

  // ORDER-3: the whole front group starts one turn. Any other message gets its own turn.
  const front = queued.filter(({ group }) => group === QueueGroup.FRONT);
  const opening = front.length > 0 ? front : [queued[0]];

  const turnId = randomUUID();
  session.emit("turnStarted", { sender, messageIds: opening.map(({ id }) => id) }, turnId);
  session.turns.set(turnId, session.state.turn);
  for (const message of opening) session.transitionMessage(message, PROCESSING, { turnId }); // EVENT-6, DELIVER-3
  session.emit("stepStarted", { number: 1 });

  session.modelAbortController = new AbortController();
  runStep(session, session.modelAbortController.signal).then(
    (stepResult) => endTurn(session, stepResult),
    (error) => endTurn(session, { error }),
  );
}

/** Requests that a turn stop. The turn ends when its aborted model request settles (STOP-1). */
export function stopTurn(session, request) {
  refuseFeatures(request.graceful ? ["graceful_stop"] : []);
  const turn = getOrThrow("turn", session.turns, request.turnId);
  const queue = request.queue || QueuePolicy.HOLD;
  const holds = queue === QueuePolicy.HOLD;

  let messages = [];
  const isStronger = !turn.stopping || (holds && turn.stopping.queue !== queue);
  if (!turn.ended && isStronger) {
    session.emit("turnStopping", { reason: TurnEndReason.STOPPED, queue }); // STOP-5
    if (holds) messages = holdQueue(session, "turn_stopped"); // STOP-3
    session.modelAbortController.abort(); // STOP-2
  }
  return { turn: structuredClone(turn), messages };
}

/** Streams the model's response, and returns its finish reason and usage. */
async function runStep(session, signal) {
  const taken = session.getMessagesInState(PROCESSING);
  const parts = await session.model(buildConversation(session.state.transcript, taken), signal);
  for await (const part of parts) {
    // DELIVER-4, DELIVER-8: the provider has started a successful response.
    for (const message of taken.splice(0))
      session.transitionMessage(message, DELIVERED, { turnId: message.turnId, step: 1 });
    if (part.finishReason) return part;
    session.emit("textDelta", part); // EVENT-8
  }
}

/** Builds the model's input: the transcript, then the taken messages (DELIVER-2, DELIVER-6). */
function buildConversation(transcript, taken) {
  const toModelMessage = (role, parts) => ({ role, texts: parts.map(({ part }) => part.value) });
  const history = transcript.flatMap(({ entry }) => {
    if (entry.case === "message") return toModelMessage("user", entry.value.content);
    return entry.case === "step" ? toModelMessage("assistant", entry.value.parts) : [];
  });
  return [...history, ...taken.map(({ content }) => toModelMessage("user", content))];
}

/** Atomically ends the step, updates its messages' states (EVENT-6), ends the turn and starts the next one. */
function endTurn(session, { error, finishReason, usage }) {
  const { turn } = session.state;
  // FAIL-1: a stopping turn ends with the stop's reason, regardless of any error.
  const failure = turn.stopping ? undefined : getFailure(error, finishReason);

  const outcome = error || turn.stopping ? StepOutcome.CUT : StepOutcome.FINISHED;
  session.emit("stepEnded", { number: 1, outcome, finishReason, usage }); // OUTPUT-4
  for (const message of session.getMessagesInState(PROCESSING)) {
    const { state, reason = "" } = getReturnState(turn, failure);
    const mayHaveBeenSeen = message.mayHaveBeenSeen || !error.status; // DELIVER-7
    session.transitionMessage(message, state, { reason, failure, mayHaveBeenSeen, group: QueueGroup.FRONT });
  }
  if (failure) holdQueue(session, "turn_failed"); // FAIL-2

  if (finishReason === "length" && !turn.stopping)
    session.emit("turnStopping", {
      reason: TurnEndReason.LIMIT,
      graceful: true,
      queue: QueuePolicy.CONTINUE,
    }); // OUTPUT-1

  const reason = turn.stopping?.reason ?? (failure ? TurnEndReason.FAILED : TurnEndReason.COMPLETED);
  turn.ended = { reason, failure, finishReason };
  session.emit("turnEnded", turn.ended);
  startTurnIfDue(session);
}

/** Returns the next state of a taken message whose turn ended without delivering it (DELIVER-7, FAIL-3). */
function getReturnState(turn, failure) {
  if (turn.stopping?.queue === QueuePolicy.HOLD) return { state: HELD, reason: "turn_stopped" };
  if (failure?.code === "provider_refused") return { state: FAILED, reason: "provider_refused" };
  return failure ? { state: HELD, reason: "turn_failed" } : { state: QUEUED };
}

function holdQueue(session, reason) {
  return session
    .getMessagesInState(QUEUED)
    .map((message) => session.transitionMessage(message, HELD, { reason }));
}

// The provider's error message is not forwarded, because it can contain an API key or user content (AUTH-8).
function getFailure(error, finishReason) {
  if (finishReason === "content_filter")
    return { code: "content_filtered", message: "The provider filtered the response." }; // OUTPUT-2
  if (!error) return undefined;
  const { status } = error;
  const retryable = !status || status === 408 || status === 429 || status >= 500;
  const message = status
    ? `The provider responded with status ${status}.`
    : "The provider returned no complete response.";
  return { code: retryable ? "provider_unavailable" : "provider_refused", message, retryable };
}
