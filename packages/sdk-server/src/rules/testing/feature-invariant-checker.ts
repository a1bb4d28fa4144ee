import { deepStrictEqual, ok } from "node:assert";
import { Fallback, isContextMessage, MessageState, Mode, StepOutcome } from "@midturn/protocol";
import { maxDebounceFactor } from "../turn-start.js";

const { QUEUED, STEERING, HELD, PROCESSING } = MessageState;
const getEventValues = (events, eventCase) =>
  events.filter(({ event }) => event.case === eventCase).map(({ event }) => event.value);
const getChangedMessages = (events, state) =>
  getEventValues(events, "queueStatus")
    .map(({ message }) => message)
    .filter((message) => message.state === state);
const getQueuedUserMessages = ({ queue }) =>
  queue.filter((message) => message.state === QUEUED && !isContextMessage(message));

/** Checks the invariants of rewind, context messages, bursts, options, input requests, agent turns and `steer`. */
export class FeatureInvariantChecker {
  /** The ids of the messages that a rewind removed. */
  removedIds = new Set();
  #optionsById = new Map();
  #callIdsByOpenInput = new Map();
  #unconsumedAnswers = new Map();
  #isTurnRequested = false;
  #isRequestDue = false;
  #hasToolCall = false;

  constructor(public outcomes) {}

  check(transition) {
    this.#checkRewind(transition);
    this.#checkContext(transition);
    this.#checkBursts(transition);
    this.#checkOptions(transition);
    this.#checkInputs(transition);
    this.#checkAgentTurns(transition);
    this.#checkPermissions(transition);
  }

  #checkRewind({ command, events, before, after, previousView, view }) {
    const [rewound] = getEventValues(events, "rewound");
    if (!rewound)
      return ok(!command.replacesMessageId || events.length === 0, "a replacement removed nothing");
    const index = previousView.transcript.findIndex(
      ({ entry }) => entry.value.id === command.replacesMessageId,
    );
    ok(index >= 0, "a message outside the transcript was replaced");
    const keptEntries = previousView.transcript.slice(0, index);
    deepStrictEqual(
      view.transcript.filter(({ sequence }) => sequence <= before.sequence),
      keptEntries,
    );
    const replacedEntry = previousView.transcript[index];
    for (const { sequence, turnId, entry } of view.transcript) {
      const precedesReplacedEntry =
        turnId === replacedEntry.turnId && entry.value.number < replacedEntry.entry.value.step;
      ok(sequence <= before.sequence || precedesReplacedEntry, "an entry of the stopped turn survived");
    }
    for (const { entry } of previousView.transcript.slice(index)) {
      if (entry.case === "message") this.removedIds.add(entry.value.id);
      this.outcomes.add(`removed ${entry.case}`);
    }
    for (const { entry } of view.transcript) {
      const { lastEntrySequence } = entry.value;
      ok(
        !lastEntrySequence || view.transcript.some(({ sequence }) => sequence === lastEntrySequence),
        "a summary covers a removed entry",
      );
    }
    ok(!before.turn || after.turn?.id !== before.turn.id, "a turn continued after a rewind");
    const runnableMessages = view.queue.filter(
      (message) => [QUEUED, STEERING, PROCESSING].includes(message.state) && !isContextMessage(message),
    );
    deepStrictEqual(
      runnableMessages.map(({ id }) => id),
      [command.messageId],
    );
    deepStrictEqual(after.rewindSequence, events.find(({ event }) => event.case === "rewound").sequence);
    this.outcomes.add(`rewound ${before.turn?.stopping ? "stopping" : before.turn ? "running" : "idle"}`);
  }

  #checkContext({ command, events, before, after }) {
    const takenMessages = getChangedMessages(events, PROCESSING);
    ok(!getChangedMessages(events, STEERING).some(isContextMessage), "a context message is STEERING");
    for (const { reason } of getChangedMessages(events, HELD).filter(isContextMessage))
      deepStrictEqual(reason, "held_by_request");
    if (command.type === "send" && command.routing.mode === Mode.CONTEXT)
      ok(events.length <= 1, "a context message affected a turn");
    if (getEventValues(events, "turnStarted").length > 0) {
      ok(
        !after.queue.some((message) => isContextMessage(message) && message.state === QUEUED),
        "a new turn omitted a context message",
      );
    } else if (takenMessages.length > 0 && takenMessages.every(isContextMessage)) {
      ok(
        command.type === "take" && (before.turn.step ? this.#hasToolCall : this.#isRequestDue),
        "a context message extended a turn",
      );
      this.outcomes.add("context taken alone");
    }
    for (const { event } of events) {
      if (event.case === "turnStarted") this.#isRequestDue = false;
      if (event.case === "stepStarted") this.#hasToolCall = false;
      if (event.case === "toolCall") this.#hasToolCall = true;
      if (event.case === "stepEnded")
        this.#isRequestDue = this.#hasToolCall || event.value.outcome === StepOutcome.ABANDONED;
    }
  }

  #checkBursts({ events, after, capabilities: { collectDebounceMs } }) {
    if (after.wakeTime) {
      const burst = getQueuedUserMessages(after);
      ok(
        !after.turn && burst.length > 0 && burst.every(({ mode }) => mode === Mode.COLLECT),
        "a delay has no burst",
      );
      ok(after.wakeTime > Date.now(), "a burst is overdue");
      for (const { createTime } of burst)
        ok(after.wakeTime <= createTime + maxDebounceFactor * collectDebounceMs, "a delay exceeds its bound");
      this.outcomes.add("burst delayed");
    }
    if (getEventValues(events, "turnStarted").length === 0) return;
    const openingMessages = after.turn.messageIds.map((id) =>
      after.queue.find((message) => message.id === id),
    );
    ok(!openingMessages.some(isContextMessage), "a context message opened a turn");
    if (openingMessages.every(({ sender }) => sender === after.turn.sender)) return;
    for (const { sender, mode } of openingMessages)
      ok(sender === after.turn.sender || mode === Mode.COLLECT, "another sender's message joined a turn");
    this.outcomes.add("burst with two senders");
  }

  #checkOptions({ command, events, after }) {
    for (const { message } of getEventValues(events, "queueStatus")) {
      if (!this.#optionsById.has(message.id))
        this.#optionsById.set(message.id, {
          model: command.type === "send" ? (command.options?.model ?? "small") : "small",
        });
      deepStrictEqual(message.options, this.#optionsById.get(message.id));
    }
    for (const message of after.queue) {
      if ([STEERING, PROCESSING].includes(message.state) && !isContextMessage(message))
        deepStrictEqual(message.options, after.turn.options);
    }
  }

  #checkInputs({ command, events, consumedAnswer, before, after, view, capabilities }) {
    const openInputs = this.#callIdsByOpenInput;
    if (command.type === "take" && events.length > 0)
      ok(openInputs.size === 0, "a steer was taken during an input request");
    for (const { event } of events) {
      if (event.case === "inputRequested") openInputs.set(event.value.id, event.value.call.id);
      if (event.case === "toolResult")
        ok(![...openInputs.values()].includes(event.value.callId), "a call ended with an open request");
      if (event.case !== "inputResolved") continue;
      const { inputId, cancelled } = event.value;
      ok(openInputs.delete(inputId), "an input request was resolved twice");
      deepStrictEqual(cancelled, command.type !== "answerInput");
      if (!cancelled) this.#unconsumedAnswers.set(inputId, event.value);
      this.outcomes.add(cancelled ? "input cancelled" : "input answered");
    }
    if (command.type === "consumeInput") {
      deepStrictEqual(consumedAnswer, this.#unconsumedAnswers.get(consumedAnswer.inputId));
      this.#unconsumedAnswers.delete(consumedAnswer.inputId);
      this.outcomes.add("input consumed");
    }
    deepStrictEqual(view.session.awaitingInput, openInputs.size > 0);
    ok(
      openInputs.size === 0 || !after.turn.stopping || after.turn.stopping.graceful,
      "a hard stop left a request open",
    );
    if (command.type === "adopt" && before.turn?.inputRequests.length && after.turn?.id === before.turn.id) {
      ok(capabilities.features.includes("resumes_turns"));
      deepStrictEqual(after.turn.inputRequests, before.turn.inputRequests);
      this.outcomes.add("input resumed");
    }
  }

  #checkAgentTurns({ command, events, after }) {
    if (command.type === "requestTurn") this.#isTurnRequested = true;
    ok(after.turn || after.wakeTime || !after.turnRequest, "an idle session has a turn request");
    if (getEventValues(events, "rewound").length > 0) this.#isTurnRequested = false;
    if (!getEventValues(events, "turnStarted").some(({ messageIds }) => messageIds.length === 0)) return;
    ok(this.#isTurnRequested, "an agent turn started without a request");
    deepStrictEqual(getQueuedUserMessages(after), [], "an agent turn overtook a message");
    this.#isTurnRequested = false;
    this.outcomes.add("agent turn");
  }

  #checkPermissions({ command: { caller, type }, events, before }) {
    if (type !== "send" && type !== "stop" && type !== "answerInput") return;
    if (caller.mayControl || !before.turn || before.turn.sender === caller.sender) return;
    for (const eventCase of ["turnStopping", "rewound", "inputResolved"])
      deepStrictEqual(getEventValues(events, eventCase), [], "a turn was controlled without permission");
    for (const { fallback } of getChangedMessages(events, STEERING)) {
      ok(caller.maySteer && fallback !== Fallback.INTERRUPT, "a steer exceeds its sender's permission");
      this.outcomes.add("steered without control");
    }
  }
}
