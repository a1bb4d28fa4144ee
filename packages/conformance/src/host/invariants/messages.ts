import { isDeepStrictEqual } from "node:util";
import {
  Fallback,
  MessageState,
  Mode,
  QueuePolicy,
  TurnEndReason,
  type UserMessage,
  UserMessageSchema,
} from "@midturn/protocol";
import { describeEvent, formatProto } from "../kit/describe.js";
import type { StateName } from "../kit/expect.js";
import { findCausingUpdate, hasCause, isClientInitiated } from "./causes.js";
import {
  type AssertRule,
  createAssert,
  isContextMessage,
  isInState,
  type MessageChange,
  type Trace,
} from "./trace.js";

/** The state diagram in docs/spec/messages.md, split into host-initiated and client-initiated transitions. */
const transitions: Partial<Record<StateName, { byHost: StateName[]; byClient: StateName[] }>> = {
  QUEUED: { byHost: ["PROCESSING", "HELD"], byClient: ["QUEUED", "HELD", "WITHDRAWN"] },
  STEERING: {
    byHost: ["PROCESSING", "QUEUED", "FAILED", "HELD"],
    byClient: ["STEERING", "QUEUED", "FAILED", "HELD", "WITHDRAWN"],
  },
  PROCESSING: { byHost: ["DELIVERED", "QUEUED", "HELD", "FAILED", "UNCONFIRMED"], byClient: [] },
  HELD: { byHost: [], byClient: ["HELD", "QUEUED", "WITHDRAWN"] },
  FAILED: { byHost: [], byClient: ["FAILED", "QUEUED", "HELD", "WITHDRAWN"] },
  UNCONFIRMED: { byHost: [], byClient: ["UNCONFIRMED", "QUEUED", "HELD", "WITHDRAWN"] },
};

/** Creates an assertion function whose failure report includes the event and the full message of `change`. */
export function createChangeAssert({ event, message, previous }: MessageChange): AssertRule {
  const previousStateText = previous
    ? `, after ${MessageState[previous.state]} at revision ${previous.revision}`
    : "";
  return createAssert(
    () => `${describeEvent(event)}${previousStateText}: ${formatProto(UserMessageSchema, message)}`,
  );
}

/**
 * Checks that each message follows the state diagram, that each transition has a cause, and that immutable
 * fields are preserved.
 */
export function checkMessages(trace: Trace): void {
  for (const change of trace.changes) {
    const assertRule = createChangeAssert(change);
    checkFields(assertRule, change);
    if (!change.previous) continue;
    checkTransition(assertRule, trace, change, change.previous);
    if (!isClientInitiated(change)) checkHostTransition(assertRule, trace, change, change.previous);
  }
}

function checkFields(assertRule: AssertRule, { message, event, position, after }: MessageChange): void {
  const hasTurn = isInState(message, "STEERING", "PROCESSING", "DELIVERED", "UNCONFIRMED");
  assertRule(
    "DELIVER-1",
    !!message.turnId === hasTurn,
    hasTurn ? "a turn_id in this state" : "no turn_id in this state",
  );
  const hasReason = isInState(message, "HELD", "UNCONFIRMED", "FAILED");
  assertRule(
    "DELIVER-1",
    !!message.reason === hasReason,
    hasReason ? "a reason in this state" : "no reason in this state",
  );
  if (isInState(message, "STEERING", "PROCESSING", "DELIVERED"))
    assertRule(
      "STEER-1 DELIVER-5",
      message.turnId === event.turnId,
      "the running turn as the message's turn_id",
    );
  if (isInState(message, "DELIVERED"))
    assertRule("DELIVER-5", message.step >= 1, "a step on a DELIVERED message");
  if (isInState(message, "UNCONFIRMED"))
    assertRule(
      "DELIVER-7",
      message.reason === "no_receipt" && message.mayHaveBeenSeen,
      "no_receipt and may_have_been_seen",
    );
  if (isInState(message, "DELIVERED", "WITHDRAWN"))
    assertRule("EVENT-3", position === undefined, "no position in a final state");
  else
    assertRule(
      "EVENT-3",
      position !== undefined && position < after.queue.length,
      "a position within the queue",
    );
  for (const { part } of message.content)
    if (part.case === "file")
      assertRule("FILE-1", part.value.id && part.value.data.length === 0, "an id and no data in a file part");
}

function checkTransition(
  assertRule: AssertRule,
  trace: Trace,
  change: MessageChange,
  previous: UserMessage,
): void {
  const { message, event } = change;
  const previousState = MessageState[previous.state] as StateName;
  const allowedTransitions = transitions[previousState];
  assertRule("DELIVER-1", allowedTransitions, `no event about a message that is ${previousState}`);
  const isReadmitted = !!findCausingUpdate(trace, change, "changeMode");
  if (isClientInitiated(change)) {
    assertRule(
      "CHANGE-3",
      message.revision === previous.revision + 1 && hasCause(trace, change),
      "the revision to increase by 1, and only for a client-initiated change",
    );
    assertRule(
      "CHANGE-1 DELIVER-1",
      previousState !== "PROCESSING",
      "no client-initiated change to a PROCESSING message",
    );
    assertRule(
      "DELIVER-1",
      isReadmitted || isInState(message, ...(allowedTransitions?.byClient ?? [])),
      "a transition that the state diagram allows",
    );
    assertRule("EVENT-4", event.actor, "the caller as the actor of a client-initiated change");
  } else {
    assertRule(
      "DELIVER-1 CHANGE-3",
      isInState(message, ...(allowedTransitions?.byHost ?? [])),
      "an allowed host-initiated transition, or an incremented revision",
    );
  }

  const isUnchanged = (...fields: (keyof UserMessage)[]) =>
    fields.every((field) => isDeepStrictEqual(message[field], previous[field]));
  assertRule(
    "EVENT-3",
    isUnchanged("metadata", "sender", "createTime"),
    "the message to keep its metadata, sender and create_time",
  );
  assertRule("OPTION-2", isUnchanged("options"), "the message to keep its options");
  if (!findCausingUpdate(trace, change, "edit") && !isInState(message, "WITHDRAWN"))
    assertRule("EVENT-3 DELIVER-2", isUnchanged("content"), "the content to change only by an edit");
  if (!isReadmitted)
    assertRule(
      "ADMIT-4 FALLBACK-2",
      isUnchanged("mode", "requestedMode", "timing", "fallback"),
      "the mode, timing and fallback to change only by change_mode",
    );
  assertRule(
    "DELIVER-7",
    message.mayHaveBeenSeen || !previous.mayHaveBeenSeen,
    "may_have_been_seen never to be cleared",
  );
}

function checkHostTransition(
  assertRule: AssertRule,
  { log, isComplete }: Trace,
  { message, event, before }: MessageChange,
  previous: UserMessage,
): void {
  const turn = { id: event.turnId };
  const endReason = log.getEvents("turnEnded", turn)[0]?.value.reason;
  const hasHoldPolicy = before.turn?.stopping?.queue === QueuePolicy.HOLD;
  if (isContextMessage(message)) {
    assertRule("CONTEXT-4", !isInState(message, "HELD"), "a context message to be held only by a client");
    return;
  }
  if (previous.fallbackReason)
    assertRule("FALLBACK-2", message.fallbackReason, "the message to keep its fallback_reason");
  if (isInState(previous, "QUEUED") && isInState(message, "PROCESSING"))
    assertRule(
      "ADMIT-7 ORDER-3",
      before.turn?.messageIds.includes(message.id) && !before.turn.stepCount,
      "a QUEUED message to become PROCESSING only as a turn's opening message",
    );

  if (isInState(message, "HELD")) {
    const isValidByReason: Record<string, boolean> = {
      turn_stopped:
        endReason === undefined ||
        log.getEvents("turnStopping", turn).some(({ value }) => value.queue === QueuePolicy.HOLD),
      turn_failed: endReason === undefined || endReason === TurnEndReason.FAILED,
      turn_lost: endReason === undefined || endReason === TurnEndReason.LOST,
      rewound: log.getEvents("rewound").some(({ sequence }) => sequence > event.sequence) || !isComplete,
      held_by_request: false,
    };
    assertRule(
      "STOP-3 FAIL-2 CHANGE-3",
      isValidByReason[message.reason] ?? true,
      "a HELD message's reason to match the cause of the hold",
    );
    if (message.reason === "turn_stopped" && isInState(previous, "STEERING"))
      assertRule(
        "STOP-3",
        message.fallbackReason === "turn_ended",
        "fallback_reason turn_ended on a steer held by a stop",
      );
  }
  if (hasHoldPolicy && isInState(previous, "PROCESSING"))
    assertRule(
      "STOP-3 DELIVER-7",
      isInState(message, "DELIVERED", "UNCONFIRMED") || message.reason === "turn_stopped",
      "a message returned by a stopped turn to be HELD with reason turn_stopped",
    );

  const wasSteering =
    isInState(previous, "STEERING") ||
    (isInState(previous, "PROCESSING") && !before.turn?.messageIds.includes(message.id));
  const hasMessageFailure = isInState(previous, "PROCESSING") && message.failure !== undefined;
  if (wasSteering && isInState(message, "QUEUED", "FAILED") && !hasMessageFailure) {
    const shouldFail = message.fallback === Fallback.FAIL;
    assertRule(
      "FALLBACK-1",
      message.mode === Mode.STEER && message.fallbackReason,
      "a fallback_reason on a steer that falls back",
    );
    assertRule(
      "FALLBACK-2",
      isInState(message, shouldFail ? "FAILED" : "QUEUED"),
      "the state specified by the steer's fallback field",
    );
    if (shouldFail)
      assertRule("FALLBACK-2", message.reason === message.fallbackReason, "reason to equal fallback_reason");
    if (before.turn?.stopping)
      assertRule(
        "FALLBACK-1",
        message.fallbackReason === "turn_ended",
        "fallback_reason turn_ended while the turn is stopping",
      );
  }
}
