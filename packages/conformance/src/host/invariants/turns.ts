import {
  QueuePolicy,
  type SessionEvent,
  StepOutcome,
  type StopTurnRequest,
  TurnEndReason,
} from "@midturn/protocol";
import type { LogEntry } from "../kit/event-log.js";
import type { SessionState } from "../kit/fold.js";
import { supportsFeature } from "../kit/profile.js";
import { checkTurnStart } from "./opening.js";
import {
  type AssertRule,
  createEventAssert,
  getCalls,
  getRunnableMessages,
  isContextMessage,
  isInState,
  type Trace,
} from "./trace.js";

const { COMPLETED, STOPPED, INTERRUPTED, LIMIT, FAILED, LOST } = TurnEndReason;
const outputEventKinds = [
  "textDelta",
  "reasoningDelta",
  "toolCall",
  "toolResult",
  "approvalRequested",
  "approvalResolved",
  "inputRequested",
  "inputResolved",
  "source",
  "file",
  "data",
  "toolProgress",
];
const sessionEventKinds = ["queueStatus", "custom", "sessionUpdated", "rewound", "entryImported"];

/**
 * Checks that turns and steps nest correctly, and that each turn starts with the expected messages and ends
 * with the expected reason and no unresolved messages.
 */
export function checkTurns(trace: Trace): void {
  const turnIds = new Set<string>();
  let openingMessageIds: string[] = [];

  for (const logEntry of trace.log.entries) {
    const { event: sessionEvent, before } = logEntry;
    const { event } = sessionEvent;
    const { turn } = before;
    const assertRule = createEventAssert(sessionEvent);
    assertRule("EVENT-2", sessionEvent.time > 0, "a timestamp on every event");

    const message = event.case === "queueStatus" ? event.value.message : undefined;
    if (openingMessageIds.length > 0 && event.case !== "custom" && !isContextMessage(message)) {
      const id = openingMessageIds.shift();
      assertRule(
        "EVENT-6",
        message?.id === id && isInState(message, "PROCESSING"),
        `${id} to become PROCESSING immediately after turn_started`,
      );
    }
    if (event.case === "turnStarted") {
      assertRule("EVENT-5", !turn, "no turn to start while another is running");
      assertRule(
        "EVENT-5",
        sessionEvent.turnId && !turnIds.has(sessionEvent.turnId),
        "a new id for each turn",
      );
      turnIds.add(sessionEvent.turnId);
      openingMessageIds = [...event.value.messageIds];
      checkTurnStart(assertRule, trace, before, event.value);
      continue;
    }
    assertRule(
      "EVENT-5",
      sessionEvent.turnId === (turn?.id ?? ""),
      turn ? "the running turn's id on each event" : "no turn id between turns",
    );
    if (event.case && !sessionEventKinds.includes(event.case))
      assertRule("EVENT-5 STOP-2", turn, "turn events only between turn_started and turn_ended");
    if (outputEventKinds.includes(event.case ?? ""))
      assertRule("EVENT-7", turn?.step, "output only within a step");
    checkStep(assertRule, trace, logEntry);
    checkTurnStopping(assertRule, trace, logEntry);
    checkTurnEnd(assertRule, trace, logEntry);
    checkActor(assertRule, sessionEvent);
  }
}

function checkStep(
  assertRule: AssertRule,
  { profile }: Trace,
  { event: { event }, before: { turn } }: LogEntry,
): void {
  if (event.case === "stepStarted") {
    assertRule("EVENT-7", !turn?.step, "no step to start while another is open");
    assertRule(
      "EVENT-7",
      event.value.number === (turn?.stepCount ?? 0) + 1,
      "steps numbered from 1 with no gaps",
    );
    // Without reports_steps, step_started may be delayed until the step's first output.
    if (supportsFeature(profile, "reports_steps"))
      assertRule("STOP-1", !turn?.stopping, "no further step once the turn is stopping");
  } else if (event.case === "stepEnded") {
    const { number, outcome } = event.value;
    const calls = turn?.step?.parts.filter(({ part }) => part.case === "toolCall") ?? [];
    assertRule("EVENT-7", turn?.step?.number === number, "step_ended to have the open step's number");
    assertRule(
      "EVENT-7",
      outcome >= StepOutcome.FINISHED && outcome <= StepOutcome.ABANDONED,
      "an outcome on step_ended",
    );
    assertRule(
      "EVENT-7",
      outcome !== StepOutcome.ABANDONED || calls.length === 0,
      "no step with a tool call to be ABANDONED",
    );
    assertRule(
      "TOOL-1",
      calls.length === turn?.step?.results.length,
      "a result for each tool call before its step ends",
    );
    assertRule("TOOL-5", turn?.approvals.length === 0, "no approval to be open when its step ends");
  }
}

function checkTurnStopping(
  assertRule: AssertRule,
  trace: Trace,
  { event: { event, turnId }, before }: LogEntry,
): void {
  if (event.case !== "turnStopping") return;
  const { reason, graceful, queue } = event.value;
  const isHold = queue === QueuePolicy.HOLD;
  const previousStop = before.turn?.stopping;
  assertRule("STOP-1", isHold || queue === QueuePolicy.CONTINUE, "a queue policy on turn_stopping");
  if (previousStop) {
    const wasHold = previousStop.queue === QueuePolicy.HOLD;
    const isAtLeastAsStrong = (previousStop.graceful || !graceful) && (isHold || !wasHold);
    assertRule(
      "STOP-5",
      isAtLeastAsStrong && (graceful !== previousStop.graceful || isHold !== wasHold),
      "a second turn_stopping only for a stronger stop",
    );
    assertRule(
      "STOP-5",
      reason === (isHold && !wasHold ? STOPPED : previousStop.reason),
      "the reason to change only to STOPPED, and only when the policy becomes HOLD",
    );
  } else if (reason === STOPPED) {
    const wasRequested = getCalls<StopTurnRequest>(trace, "StopTurn").some(
      ({ request }) => request.turnId === turnId,
    );
    assertRule(
      "STOP-1 STOP-5",
      wasRequested ||
        (!graceful &&
          (isHold ? isFollowedByRewind(trace, turnId) : wasWithdrawnBeforeFirstStep(trace, before))),
      "reason STOPPED only after StopTurn for this turn, a rewind, or a withdrawal of its input before any step",
    );
  } else if (reason === INTERRUPTED) {
    assertRule(
      "STOP-6",
      !graceful && !isHold,
      "an interrupt to be a hard stop with the queue policy CONTINUE",
    );
  } else {
    assertRule(
      "STOP-8",
      reason === LIMIT && graceful && !isHold,
      "reason STOPPED, INTERRUPTED, or LIMIT with a graceful stop and policy CONTINUE",
    );
  }
}

/** Whether a `rewound` event follows the end of the turn, before any other turn starts. */
function isFollowedByRewind({ log, isComplete }: Trace, id: string): boolean {
  const endSequence = log.getEvents("turnEnded", { id })[0]?.sequence ?? log.length;
  const nextEvent = log.events
    .slice(endSequence)
    .find(({ event }) => event.case === "rewound" || event.case === "turnStarted");
  return nextEvent ? nextEvent.event.case === "rewound" : !isComplete;
}

/** Whether the turn has no steps, and the event after its end withdraws one of its opening messages. */
function wasWithdrawnBeforeFirstStep({ log }: Trace, { turn }: SessionState): boolean {
  const turnEndedEvent = turn && log.getEvents("turnEnded", turn)[0];
  if (!turnEndedEvent || log.getEvents("stepStarted", turn).length > 0) return false;
  const nextMessage = log
    .getEvents("queueStatus")
    .find(({ sequence }) => sequence === turnEndedEvent.sequence + 1)?.value.message;
  return !!nextMessage && isInState(nextMessage, "WITHDRAWN") && turn.messageIds.includes(nextMessage.id);
}

function checkTurnEnd(
  assertRule: AssertRule,
  trace: Trace,
  { event: { event }, before: { turn, queue } }: LogEntry,
): void {
  if (event.case !== "turnEnded" || !turn) return;
  const { reason, failure } = event.value;
  assertRule("EVENT-6", !turn.step && turn.approvals.length === 0, "no open step or approval at turn_ended");
  assertRule(
    "EVENT-6 DELIVER-7",
    !queue.some((message) => isInState(message, "PROCESSING")),
    "no message to be PROCESSING at turn_ended",
  );
  assertRule(
    "EVENT-6 FALLBACK-1",
    !queue.some((message) => isInState(message, "STEERING")),
    "no message to be STEERING at turn_ended",
  );
  if (turn.stopping) {
    assertRule(
      "STOP-1",
      reason === turn.stopping.reason,
      "the turn to end with the reason of its latest turn_stopping",
    );
  } else if (reason === FAILED) {
    const hadProviderError = trace.exchanges.some(
      ({ request, finishReason }) =>
        ["failed", "broken"].includes(request.state) ||
        ["content_filter", "refusal"].includes(finishReason ?? ""),
    );
    assertRule(
      "EVENT-8",
      hadProviderError || trace.hasCrashed || !trace.marker,
      "reason FAILED only after a provider error, a filtered response or a crash",
    );
    assertRule("FAIL-1", failure?.code && failure.message, "a failure with a code and a message");
    assertRule(
      "FAIL-2",
      getRunnableMessages(queue).length === 0,
      "no message to be left QUEUED by a failed turn",
    );
  } else if (reason === LOST) {
    assertRule(
      "CRASH-3 CRASH-5",
      trace.hasCrashed && !supportsFeature(trace.profile, "resumes_turns"),
      "LOST only after a crash, and without resumes_turns",
    );
  } else {
    assertRule(
      "EVENT-8 STOP-1",
      reason === COMPLETED,
      "a turn with no turn_stopping and no failure to end COMPLETED",
    );
  }
}

function checkActor(assertRule: AssertRule, { event, actor }: SessionEvent): void {
  const isHarnessInitiated =
    ["textDelta", "reasoningDelta", "toolCall", "approvalRequested"].includes(event.case ?? "") ||
    (event.case === "turnEnded" && event.value.reason === COMPLETED) ||
    (event.case === "queueStatus" && isInState(event.value.message, "DELIVERED"));
  if (isHarnessInitiated) assertRule("EVENT-4", !actor, "no actor on a harness-initiated event");
  if (event.case === "sessionUpdated" || (event.case === "approvalResolved" && !event.value.cancelled))
    assertRule("EVENT-4", actor, "the caller as the actor");
}
