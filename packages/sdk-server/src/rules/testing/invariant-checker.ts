import { deepStrictEqual, ok } from "node:assert";
import {
  isContextMessage,
  isFinal,
  isWaiting,
  MessageState,
  Mode,
  QueueAction,
  QueuePolicy,
  TurnEndReason,
} from "@midturn/protocol";

const { QUEUED, STEERING, HELD, PROCESSING, DELIVERED, UNCONFIRMED, FAILED, WITHDRAWN } = MessageState;
const isBlocked = (message) => [HELD, FAILED, UNCONFIRMED].includes(message.state);
const isSteerOrInterrupt = (message) => message.mode === Mode.STEER || message.mode === Mode.INTERRUPT;
const isRunnable = (message) => [QUEUED, STEERING].includes(message.state) && !isContextMessage(message);
const outputEventCases = [
  "source",
  "file",
  "data",
  "toolProgress",
  "inputRequested",
  "textDelta",
  "reasoningDelta",
  "toolCall",
  "toolResult",
  "approvalRequested",
];

/** Checks the protocol's invariants, using only the commands and the events. */
export class InvariantChecker {
  messages = new Map();
  /** Message ids in send order. A mode change moves an id to the end. */
  sendOrder = [];
  movedIds = new Set();
  /** Pairs whose later message ran while the earlier one was blocked on user action. */
  allowedReorderings = new Set();
  sequence = 0;
  turn = undefined;
  openCalls = undefined;

  constructor(public outcomes) {}

  check({ command, events, before, after, view, removedIds }) {
    if (events.length > 0 && command.change?.case === "move") this.movedIds.add(command.messageId);
    if (events.length > 0 && command.change?.case === "changeMode") {
      this.sendOrder = [...this.sendOrder.filter((id) => id !== command.messageId), command.messageId];
    }
    for (const event of events) this.#checkEvent(event, command);
    this.#checkMessageLocations(view, removedIds);
    this.#checkOrder(view, removedIds);

    ok(view.turn || after.wakeTime || !view.queue.some(isRunnable), "an idle session has a runnable message");
    if (command.type === "stop" && before.turn?.id === command.turnId)
      this.#checkStop(command, before, after);
    if (command.type === "stop" && before.turn?.id !== command.turnId)
      deepStrictEqual(events, [], "a late stop had an effect");
    if (command.type === "take" && events.length > 0) {
      ok(!after.queue.some(({ state }) => state === STEERING), "a take omitted a waiting steer");
      ok(before.turn.approvals.length === 0, "a steer was taken during an open approval");
    }
  }

  #checkEvent({ sequence, turnId, event }, command) {
    deepStrictEqual(sequence, ++this.sequence);
    if (event.case === "turnStarted") {
      ok(!this.turn, "two turns at once");
      this.turn = { id: turnId };
    }
    deepStrictEqual(turnId, this.turn?.id ?? "");
    ok(!outputEventCases.includes(event.case) || this.openCalls, "output outside a step");

    if (event.case === "queueStatus") this.#checkStatus(event.value.message, command);
    if (event.case === "turnStopping") this.turn.stopping = event.value;
    if (event.case === "stepStarted") {
      ok(!this.openCalls, "two steps at once");
      this.openCalls = new Set();
    }
    if (event.case === "toolProgress") ok(this.openCalls.has(event.value.callId), "progress of no open call");
    if (event.case === "toolCall") this.openCalls.add(event.value.id);
    if (event.case === "toolResult")
      ok(this.openCalls.delete(event.value.callId), "a result with no open call");
    if (event.case === "stepEnded") {
      deepStrictEqual(this.openCalls, new Set(), "a call has no result");
      this.openCalls = undefined;
    }
    if (event.case === "turnEnded") {
      ok(!this.openCalls, "a turn ended inside a step");
      if (this.turn.stopping) deepStrictEqual(event.value.reason, this.turn.stopping.reason);
      if (event.value.reason === TurnEndReason.FAILED) {
        ok(![...this.messages.values()].some(isRunnable), "a failed turn left the queue running");
      }
      this.outcomes.add(`ended ${TurnEndReason[event.value.reason]}`);
      this.turn = undefined;
    }
  }

  #checkStatus(message, command) {
    const previousMessage = this.messages.get(message.id);
    const isRequested =
      command.messageId === message.id ||
      command.type === "updateQueue" ||
      (command.type === "requestTurn" && !previousMessage);
    if (!previousMessage) this.sendOrder.push(message.id);
    ok(!previousMessage || !isFinal(previousMessage), "a final state changed");
    ok(
      !previousMessage || !isBlocked(previousMessage) || isRequested,
      "a blocked message changed without a client request",
    );
    ok(!previousMessage?.mayHaveBeenSeen || message.mayHaveBeenSeen, "may_have_been_seen was cleared");
    ok(isRequested || message.revision === previousMessage.revision, "the host incremented a revision");
    ok(
      isRequested || JSON.stringify(message.content) === JSON.stringify(previousMessage.content),
      "content changed without a client request",
    );
    if (message.state === WITHDRAWN) ok(command.type === "withdraw" || command.action === QueueAction.CLEAR);
    if (message.state === DELIVERED) deepStrictEqual(previousMessage.state, PROCESSING);
    if (message.state === PROCESSING) ok(!this.turn.stopping, "a stopping turn took a message");
    if (previousMessage?.state === PROCESSING && isRunnable(message)) {
      ok(this.turn.stopping?.queue !== QueuePolicy.HOLD, "a stop let a returned message run");
    }
    this.messages.set(message.id, message);
    this.outcomes.add(`state ${MessageState[message.state]} ${message.reason}`.trim());
    if (message.fallbackReason) this.outcomes.add(`fell back ${message.fallbackReason}`);
  }

  #checkMessageLocations({ queue, transcript, turn, session }, removedIds) {
    const deliveredMessages = transcript
      .filter(({ entry }) => entry.case === "message")
      .map(({ entry }) => entry.value);
    const withdrawnMessages = [...this.messages.values()].filter(({ state }) => state === WITHDRAWN);
    const foundIds = [...queue, ...deliveredMessages, ...withdrawnMessages]
      .map(({ id }) => id)
      .concat(...removedIds);
    deepStrictEqual(
      foundIds.sort(),
      [...this.sendOrder].sort(),
      "each message is in exactly one of the queue, the transcript, the withdrawn set and the removed set",
    );
    deepStrictEqual(session.waitingCount, queue.filter(isWaiting).length);
    for (const { state, turnId } of queue) {
      if (state === STEERING || state === PROCESSING)
        deepStrictEqual(turnId, turn?.id, "a message is left in an ended turn");
      ok(state !== STEERING || !turn.stopping, "a steer waits for a turn that is stopping");
    }
  }

  // A steer or an interrupt may precede its sender's earlier queued messages. Context messages are ordered only
  // among themselves. No other reordering is allowed.
  #checkOrder({ transcript }, removedIds) {
    const indexes = new Map(transcript.map(({ entry }, index) => [entry.value.id, index]));
    const sentMessages = this.sendOrder
      .filter((id) => !this.movedIds.has(id) && !removedIds.has(id))
      .map((id) => this.messages.get(id));
    for (const [index, earlier] of sentMessages.entries()) {
      for (const later of sentMessages.slice(index + 1)) {
        if (later.sender !== earlier.sender || earlier.state === WITHDRAWN) continue;
        if (isContextMessage(earlier) !== isContextMessage(later)) continue;
        const pair = `${earlier.id} ${later.id}`;
        if (isBlocked(earlier) && !isBlocked(later)) this.allowedReorderings.add(pair);
        if (
          later.state !== DELIVERED ||
          this.allowedReorderings.has(pair) ||
          (isSteerOrInterrupt(later) && !isSteerOrInterrupt(earlier))
        )
          continue;
        ok(indexes.get(earlier.id) < indexes.get(later.id), `${later.id} overtook ${earlier.id}`);
      }
    }
  }

  #checkStop(command, before, after) {
    // A turn that no host runs ends immediately.
    if (after.turn?.id !== before.turn.id) return ok(!before.run.host);
    const { stopping } = after.turn;
    ok(stopping && (command.graceful || !stopping.graceful), "the stop is weaker than requested");
    if (command.queue === QueuePolicy.CONTINUE) return;
    deepStrictEqual(stopping.queue, QueuePolicy.HOLD);
    if (before.turn.stopping?.queue === QueuePolicy.HOLD) return;
    ok(!after.queue.some(isRunnable), "a stop left a message runnable");
  }
}
