import { isDeepStrictEqual } from "node:util";
import {
  type ContentPart,
  Fallback,
  Mode,
  matchesMediaType,
  QueueGroup,
  QueuePolicy,
  Timing,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import type { StateName } from "../kit/expect.js";
import type { SessionState } from "../kit/fold.js";
import { type AgentProfile, supportsFeature, supportsSteering } from "../kit/profile.js";
import { findCausingUpdate, getSendRequests, hasCause } from "./causes.js";
import { createChangeAssert } from "./messages.js";
import {
  type AssertRule,
  hasSameOptions,
  isContextMessage,
  isInState,
  type MessageChange,
  type Trace,
} from "./trace.js";

interface RoutingOutcome {
  readonly state: StateName;
  readonly reason?: string;
  readonly fallbackReason?: string;
}

/**
 * Checks that every message was sent by a client, is stored unchanged, and is routed by the routing table.
 */
export function checkAdmission(trace: Trace): void {
  for (const change of trace.changes) {
    const { message, previous, event } = change;
    const assertRule = createChangeAssert(change);
    const readmission = findCausingUpdate(trace, change, "changeMode");
    if (readmission) {
      checkResolvedSendFields(assertRule, trace, message, {
        ...readmission,
        fallback: readmission.fallback || (previous?.fallback ?? 0),
      });
      checkRoute(assertRule, trace, change, readmission.turnId, "CHANGE-6");
    }
    if (previous) continue;
    // An agent may attach a context message to its request for a turn. It has no sender.
    if (isContextMessage(message) && !message.sender && supportsFeature(trace.profile, "agent_turns"))
      continue;

    assertRule(
      "ADMIT-1",
      message.revision === 1 && message.sender && message.createTime > 0,
      "revision 1, a sender and a create_time",
    );
    assertRule("EVENT-4 AUTH-2", event.actor === message.sender, "the sender as the actor of an admission");
    if (isInState(message, "WITHDRAWN")) {
      assertRule(
        "CHANGE-8",
        hasCause(trace, change) && message.content.length === 0,
        "empty content and a WithdrawMessage call, for a message created as WITHDRAWN",
      );
      continue;
    }
    const sendRequests = getSendRequests(trace, message.id);
    assertRule(
      "AUTH-7 CALL-5",
      sendRequests.length > 0,
      "only messages that a user sent and the host accepted",
    );
    for (const sendRequest of sendRequests) {
      assertRule(
        "ADMIT-1 ADMIT-3",
        isSameContent(sendRequest.content, message.content),
        "the content as it was sent",
      );
      assertRule(
        "ADMIT-1 ADMIT-3",
        isDeepStrictEqual({ ...sendRequest.metadata }, { ...message.metadata }),
        "the metadata as it was sent",
      );
      const defaultOptions = trace.profile.capabilities.options.map(({ name, choices }) => [
        name,
        choices[0],
      ]);
      assertRule(
        "OPTION-1",
        hasSameOptions(message, {
          options: { ...Object.fromEntries(defaultOptions), ...sendRequest.options },
        }),
        "the options as they were sent, and the default of every other option",
      );
      checkResolvedSendFields(assertRule, trace, message, {
        ...sendRequest,
        mode: sendRequest.mode ?? Mode.STEER,
      });
    }
    const targetTurnId = sendRequests[0]?.replacesMessageId ? "" : (sendRequests[0]?.turnId ?? "");
    checkRoute(assertRule, trace, change, targetTurnId, "ADMIT-5");
  }
}

/**
 * Returns the first reason that a steer must fall back, if any. Excludes `not_permitted`, which depends on
 * the turn's sender.
 */
export function getFallbackReason(
  profile: AgentProfile,
  message: UserMessage,
  { turn, queue }: SessionState,
): string | undefined {
  if (turn?.stopping) return "turn_ended";
  if (!supportsSteering(profile)) return "steering_unsupported";
  const { steerMediaTypes } = profile.capabilities;
  if (
    message.content.some(
      ({ part }) => part.case === "file" && !matchesMediaType(steerMediaTypes, part.value.mediaType),
    )
  )
    return "content_unsteerable";
  if (turn && !hasSameOptions(message, turn)) return "options_differ";
  const isEarlierMessageWaiting = (other: UserMessage) =>
    other.id !== message.id &&
    !isContextMessage(other) &&
    other.sender === message.sender &&
    isInState(other, "QUEUED") &&
    (other.mode === Mode.STEER || other.mode === Mode.INTERRUPT || other.group === QueueGroup.FRONT);
  return queue.some(isEarlierMessageWaiting) ? "earlier_message_waiting" : undefined;
}

function isSameContent(sentParts: readonly ContentPart[], storedParts: readonly ContentPart[]): boolean {
  return (
    sentParts.length === storedParts.length &&
    sentParts.every(({ part }, index) => {
      const storedPart = storedParts[index]?.part;
      if (part.case !== "file") return storedPart?.value === part.value;
      if (storedPart?.case !== "file") return false;
      const { id, mediaType, name, data } = part.value;
      return (
        id !== "" ||
        (storedPart.value.mediaType === mediaType &&
          storedPart.value.name === name &&
          storedPart.value.size === data.length)
      );
    })
  );
}

function checkResolvedSendFields(
  assertRule: AssertRule,
  { profile }: Trace,
  message: UserMessage,
  requested: { mode: Mode; fallback: Fallback; timing: Timing },
): void {
  assertRule("ADMIT-1", message.requestedMode === requested.mode, "the requested_mode as it was sent");
  const modes = requested.mode ? [requested.mode] : [Mode.QUEUE, Mode.STEER];
  assertRule(
    "ADMIT-4",
    modes.includes(message.mode),
    `the mode ${modes.map((mode) => Mode[mode]).join(" or ")}`,
  );
  assertRule(
    "ADMIT-4",
    message.fallback === (requested.fallback || Fallback.QUEUE),
    "the requested fallback, or QUEUE by default",
  );
  const isNow =
    requested.timing === Timing.NOW && message.mode === Mode.STEER && supportsFeature(profile, "steer_now");
  assertRule(
    "CAP-4 ADMIT-4",
    message.timing === (isNow ? Timing.NOW : Timing.NEXT_STEP),
    `the timing ${isNow ? "NOW" : "NEXT_STEP"}`,
  );
}

function checkRoute(
  assertRule: AssertRule,
  trace: Trace,
  change: MessageChange,
  turnId: string,
  requirementId: string,
): void {
  const { message, before, event } = change;
  // An interrupt's turn_stopping event may immediately precede the admission of the interrupt itself.
  const previousEntry = trace.log.entries[event.sequence - 2];
  const states =
    previousEntry?.event.event.case === "turnStopping" ? [before, previousEntry.before] : [before];
  const outcomes = states.flatMap((state) => getRoutingOutcomes(trace, change, state, turnId));
  const matchesMessage = ({ state, reason = "", fallbackReason = "" }: RoutingOutcome) =>
    isInState(message, state) && message.reason === reason && message.fallbackReason === fallbackReason;
  if (message.mode === Mode.IF_IDLE)
    assertRule("ADMIT-6", !before.turn, "an IF_IDLE message to be refused while a turn is running");
  const { state, reason, fallbackReason } = outcomes[0] ?? {};
  const expected = `${state}${reason ? ` with ${reason}` : ""} and ${fallbackReason ? `the fallback_reason ${fallbackReason}` : "no fallback_reason"}`;
  assertRule(
    fallbackReason ? `${requirementId} FALLBACK-1` : requirementId,
    outcomes.some(matchesMessage),
    `${expected}, according to the routing table`,
  );
}

/**
 * Implements the routing table. Returns several outcomes if the result depends on permissions, which the
 * suite cannot observe.
 */
function getRoutingOutcomes(
  { log, profile }: Trace,
  { message, event }: MessageChange,
  before: SessionState,
  turnId: string,
): RoutingOutcome[] {
  if (isContextMessage(message)) return [{ state: "QUEUED" }];
  const isSteer = message.mode === Mode.STEER;
  const isTargeted = isSteer || message.mode === Mode.INTERRUPT;
  const createHeldOutcome = (reason: string): RoutingOutcome => ({
    state: "HELD",
    reason,
    fallbackReason: isTargeted ? "turn_ended" : "",
  });
  const createFallbackOutcome = (fallbackReason: string): RoutingOutcome =>
    isSteer && message.fallback === Fallback.FAIL
      ? { state: "FAILED", reason: fallbackReason, fallbackReason }
      : { state: "QUEUED", fallbackReason };

  const isEarlier = ({ sequence }: { sequence: number }) => turnId !== "" && sequence < event.sequence;
  const endReason = log.getEvents("turnEnded", { id: turnId }).find(isEarlier)?.value.reason;
  const stop = log.getEvents("turnStopping", { id: turnId }).findLast(isEarlier)?.value;
  if (stop?.queue === QueuePolicy.HOLD) return [createHeldOutcome("turn_stopped")];
  if (endReason === TurnEndReason.FAILED) return [createHeldOutcome("turn_failed")];
  const hasUnconfirmedMessage = log
    .getEvents("queueStatus", { id: turnId })
    .some(({ value }) => isInState(value.message, "UNCONFIRMED"));
  if (endReason === TurnEndReason.LOST && hasUnconfirmedMessage) return [createHeldOutcome("turn_lost")];
  const { turn } = before;
  if (!isTargeted || (!turnId && (!turn || turn.stopping))) return [{ state: "QUEUED" }];
  if (endReason !== undefined) return [createFallbackOutcome("turn_ended")];

  const notPermittedOutcomes =
    turn?.sender === message.sender ? [] : [createFallbackOutcome("not_permitted")];
  if (!isSteer) return [{ state: "QUEUED" }, ...notPermittedOutcomes];
  const fallbackCause = getFallbackReason(profile, message, before);
  return [
    fallbackCause ? createFallbackOutcome(fallbackCause) : { state: "STEERING" },
    ...notPermittedOutcomes,
  ];
}
