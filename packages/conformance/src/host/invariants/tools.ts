import { type AnswerApprovalRequest, ToolOutcome } from "@midturn/protocol";
import type { LogEntry } from "../kit/event-log.js";
import type { ToolUse } from "../kit/model-exchange.js";
import { supportsFeature } from "../kit/profile.js";
import { type AssertRule, createAssert, createEventAssert, getCalls, type Trace } from "./trace.js";

const { OK, ERROR, DENIED, SKIPPED, CANCELLED, UNKNOWN } = ToolOutcome;

/**
 * Checks that each tool call is stored before it runs, runs only if approved, and has one accurate result.
 */
export function checkTools(trace: Trace): void {
  for (const logEntry of trace.log.entries) {
    checkCallEvents(createEventAssert(logEntry.event), trace, logEntry);
    checkApprovalEvents(createEventAssert(logEntry.event), trace, logEntry);
  }
  for (const toolUse of trace.toolUses) {
    const { run, sequenceAtStart, token } = toolUse;
    if (!run || sequenceAtStart === undefined || sequenceAtStart > trace.log.length) continue;
    const assertRule = createAssert(
      () => `tool call ${toolUse.call.id} was running with the log at #${sequenceAtStart}`,
    );
    const callEvents = trace.log.getEvents("toolCall").filter(({ value }) => value.arguments.includes(token));
    const mustStoreFirst =
      supportsFeature(trace.profile, "resumes_turns") || supportsFeature(trace.profile, "reports_steps");
    assertRule("TOOL-2", callEvents.length <= 1, "one tool_call for one call");
    const isStored = (callEvents[0]?.sequence ?? Infinity) <= sequenceAtStart;
    assertRule("TOOL-2", isStored || !mustStoreFirst, "the tool_call to be stored before the tool runs");
    const approval = trace.log
      .getEvents("approvalRequested")
      .find(({ value }) => value.call?.arguments.includes(token));
    if (!approval) continue;
    const isApproved = trace.log
      .getEvents("approvalResolved")
      .some(({ value }) => value.approvalId === approval.value.id && value.approved);
    const hasApprovalCall = getApprovalCalls(trace, approval.value.id).some(
      ({ request, startedAt }) => request.approved && startedAt < run.startedAt,
    );
    assertRule(
      "TOOL-4",
      isApproved && hasApprovalCall,
      "the tool to run only after AnswerApproval approved it",
    );
  }
}

function getApprovalCalls(trace: Trace, id: string) {
  return getCalls<AnswerApprovalRequest>(trace, "AnswerApproval").filter(
    ({ request }) => request.approvalId === id,
  );
}

function checkCallEvents(assertRule: AssertRule, trace: Trace, logEntry: LogEntry): void {
  const { event } = logEntry.event;
  const { turn } = logEntry.before;
  const calls = turn?.step?.parts.flatMap(({ part }) => (part.case === "toolCall" ? [part.value] : [])) ?? [];
  if (event.case === "toolCall")
    assertRule(
      "TOOL-1",
      event.value.id && event.value.name && !calls.some(({ id }) => id === event.value.id),
      "a name, and an id that is unique within the step",
    );
  if (event.case !== "toolResult") return;
  const { callId, outcome } = event.value;
  const call = calls.find(({ id }) => id === callId);
  assertRule(
    "TOOL-1",
    call && !turn?.step?.results.some((result) => result.callId === callId),
    "one result for a call of this step",
  );
  assertRule("TOOL-1", outcome >= OK && outcome <= UNKNOWN, "an outcome on each result");
  assertRule(
    "TOOL-4 TOOL-5",
    !turn?.approvals.some((approval) => approval.call?.id === callId),
    "the call's approval to be resolved before its result",
  );
  const toolUse = trace.toolUses.find(({ token }) => call?.arguments.includes(token));
  if (toolUse) checkResultAccuracy(assertRule, trace, logEntry, toolUse, event.value);
}

function checkResultAccuracy(
  assertRule: AssertRule,
  trace: Trace,
  { before, receivedAt, event }: LogEntry,
  { run }: ToolUse,
  { outcome, output }: { outcome: ToolOutcome; output: string },
): void {
  const actualOutcome = run && (run.endedAt ?? receivedAt) < receivedAt ? run.outcome : undefined;
  if (outcome === OK)
    assertRule(
      "TOOL-1",
      actualOutcome?.isError === false &&
        (actualOutcome.structuredContent
          ? output.startsWith(actualOutcome.text)
          : output === actualOutcome.text),
      "outcome OK only with the tool's unchanged output",
    );
  if (outcome === ERROR)
    assertRule(
      "TOOL-1",
      !run || actualOutcome?.isError || before.turn?.stopping,
      "outcome ERROR only for a failed tool or an invalid call",
    );
  if (outcome === DENIED || outcome === SKIPPED)
    assertRule("TOOL-1", !run, `${ToolOutcome[outcome]} only for a tool that did not run`);
  if (outcome !== CANCELLED && outcome !== UNKNOWN) return;
  const hasFailed =
    trace.log.getEvents("turnEnded", { id: event.turnId })[0]?.value.failure || !trace.isComplete;
  const isHardStopped = before.turn?.stopping?.graceful === false;
  assertRule(
    "TOOL-1 STEER-6",
    isHardStopped || trace.hasCrashed || hasFailed,
    "the tool's actual result, because no hard stop, failure or crash preceded it",
  );
}

function checkApprovalEvents(
  assertRule: AssertRule,
  trace: Trace,
  { event: { event, actor, sequence }, before: { turn } }: LogEntry,
): void {
  if (event.case === "approvalRequested") {
    const { id, call } = event.value;
    assertRule(
      "CAP-3 TOOL-4",
      supportsFeature(trace.profile, "approvals"),
      "no approval from an agent that doesn't declare approvals",
    );
    const isNew =
      trace.log.getEvents("approvalRequested").find(({ value }) => value.id === id)?.sequence === sequence;
    assertRule("TOOL-4", id && isNew, "an id that is unique within the session");
    assertRule(
      "TOOL-4",
      turn?.step?.parts.some(({ part }) => part.case === "toolCall" && part.value.id === call?.id),
      "the tool_call before its approval",
    );
  } else if (event.case === "approvalResolved") {
    const { approvalId, approved, cancelled, note } = event.value;
    assertRule(
      "TOOL-4",
      turn?.approvals.some(({ id }) => id === approvalId),
      "only an open approval to be resolved, and once",
    );
    if (cancelled) {
      assertRule(
        "TOOL-5",
        !approved && !event.value.actor,
        "a cancelled approval to have approved unset and no actor",
      );
      return;
    }
    const hasMatchingCall = getApprovalCalls(trace, approvalId).some(
      ({ request }) => request.approved === approved && request.note === note,
    );
    assertRule(
      "TOOL-4 TOOL-5",
      hasMatchingCall && event.value.actor === actor,
      "an answer that matches an AnswerApproval request, with its caller as the actor",
    );
  }
}
