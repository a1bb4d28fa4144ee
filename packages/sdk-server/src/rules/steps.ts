import {
  getToolCalls,
  getUnansweredCalls,
  QueuePolicy,
  StepOutcome,
  ToolOutcome,
  TurnEndReason,
} from "@midturn/protocol";
import type { TokenUsage } from "../harness.js";
import { cancelledToolOutput } from "../tool-outputs.js";
import { cancelApprovals } from "./approvals.js";
import { isSuspended, listUnansweredCalls } from "./calls.js";
import type { Draft } from "./draft.js";
import { cancelInputs } from "./inputs.js";
import { requestTurnStop } from "./stop.js";

/** The outcome of a tool call for which the harness reported no result. */
export type MissingResultOutcome = ToolOutcome.CANCELLED | ToolOutcome.UNKNOWN;

/** Options for `endStep`. */
export interface EndStepOptions {
  readonly usage?: TokenUsage | undefined;
  readonly refused?: boolean | undefined;
  readonly finishReason?: string | undefined;
  readonly missingResultOutcome?: MissingResultOutcome;
}

const missingResultOutputs: Record<MissingResultOutcome, string> = {
  [ToolOutcome.CANCELLED]: cancelledToolOutput,
  [ToolOutcome.UNKNOWN]:
    "The tool's result was lost. It may or may not have run; check before you repeat it.",
};

/** Starts the step that a harness reports, if the turn may continue. */
export function requestStep(draft: Draft): void {
  endStep(draft, StepOutcome.FINISHED);
  if (draft.turn.stopping) return;
  if (draft.canHandOver) draft.releaseTurn();
  else if (draft.run.stepsUsed < draft.agent.maxSteps) startStep(draft);
  else stopTurnAtLimit(draft);
}

/** Requests the end of a turn that is at its step limit. The queue continues. */
export function stopTurnAtLimit(draft: Draft): void {
  requestTurnStop(draft, { reason: TurnEndReason.LIMIT, graceful: true, queue: QueuePolicy.CONTINUE });
}

/** Ensures that a step is open for the model's next output. */
export function ensureStep(draft: Draft): void {
  const { step } = draft.turn;
  if (step && !draft.hasFeature("reports_steps")) {
    // Output that follows tool results or a user message belongs to a new model request.
    const followsInput = step.results.length > 0 || draft.run.inputStep > step.number;
    if (followsInput && getUnansweredCalls(step).length === 0) endStep(draft, StepOutcome.FINISHED);
  }
  if (!draft.turn.step) startStep(draft);
}

/** Ends the open step, if any, after recording a result for every tool call. */
export function endStep(
  draft: Draft,
  reportedOutcome: StepOutcome,
  {
    usage = draft.run.usage,
    refused = false,
    finishReason = "",
    missingResultOutcome = ToolOutcome.UNKNOWN,
  }: EndStepOptions = {},
): void {
  const { step } = draft.turn;
  if (!step) return;
  // Retrying a step that has tool calls would run them twice.
  const hasToolCalls = getToolCalls(step).length > 0;
  const isAbandonedWithToolCalls = reportedOutcome === StepOutcome.ABANDONED && hasToolCalls;
  const outcome =
    isAbandonedWithToolCalls || getUnansweredCalls(step).length > 0 ? StepOutcome.CUT : reportedOutcome;
  cancelApprovals(draft);
  cancelInputs(draft);
  recordMissingResults(draft, missingResultOutcome);
  draft.emit({ case: "stepEnded", value: { number: step.number, outcome, usage, finishReason } });

  const isAbandoned = outcome === StepOutcome.ABANDONED;
  const stepsUsed = draft.run.stepsUsed - Number(isAbandoned);
  const exposed = draft.run.exposed || !refused;
  draft.updateRun({
    stepSequence: 0,
    stepsUsed,
    exposed,
    finishReason,
    retake: isAbandoned,
    isRequestDue: isAbandoned || hasToolCalls,
    providerData: "",
    usage: undefined,
    approvedCallIds: [],
  });
}

/** Records `outcome` for each tool call that may have run and has no result. */
export function recordMissingResults(draft: Draft, outcome: MissingResultOutcome): void {
  for (const { id: callId } of listUnansweredCalls(draft)) {
    if (isSuspended(draft, callId)) continue;
    draft.emit({ case: "toolResult", value: { callId, outcome, output: missingResultOutputs[outcome] } });
  }
}

/** Records and returns `inputStep`: the number of the first step whose request contains input delivered now. */
export function assignInputStep(draft: Draft): number {
  const { step, stepCount } = draft.turn;
  const inputStep = step && step.parts.length === 0 ? step.number : stepCount + 1;
  draft.updateRun({ inputStep });
  return inputStep;
}

function startStep(draft: Draft): void {
  const { nextSequence: stepSequence } = draft;
  draft.emit({ case: "stepStarted", value: { number: draft.turn.stepCount + 1 } });
  draft.updateRun({ stepSequence, stepsUsed: draft.run.stepsUsed + 1, retake: false });
}
