import { create } from "@bufbuild/protobuf";
import { type Approval, type ApprovalAnswer, ApprovalAnswerSchema, ToolOutcome } from "@midturn/protocol";
import type { Denial } from "../harness.js";
import { RequestRecordSchema } from "../records.js";
import { createNotFoundError } from "../refusal.js";
import { findUnansweredCall, isSuspended, isUnstarted, listUnansweredCalls } from "./calls.js";
import { type Answer, type Caller, getApprovalKey } from "./commands.js";
import type { Draft } from "./draft.js";
import { checkTurnControl } from "./permissions.js";
import type { SessionState } from "./state.js";

const skippedOutput = "The tool was not run: the turn ended before it could start.";
const deniedOutput = "The tool was not run: the user denied it.";

/** Opens an approval for a call of the open step, unless the call is suspended or has a result. */
export function requestApproval(draft: Draft, callId: string): void {
  const { stopping } = draft.turn;
  const call = findUnansweredCall(draft, callId);
  if (!call || isSuspended(draft, callId)) return;

  if (stopping && !stopping.graceful) {
    skipCall(draft, callId);
  } else {
    draft.emit({
      case: "approvalRequested",
      value: { id: `${draft.idPrefix}-a${draft.nextSequence}`, call },
    });
  }
}

/** Applies a user's answer to an approval. Only the first answer takes effect. */
export function applyApprovalAnswer(
  draft: Draft,
  caller: Caller,
  { approvalId, approved, note }: Answer,
): void {
  if (draft.prefetched.request) return;
  const approval = draft.state.turn?.approvals.find(({ id }) => id === approvalId);
  if (!approval) throw createNotFoundError("approval", approvalId);
  checkTurnControl(caller, draft.turn.sender, "Answering an approval in another sender's turn");

  resolveApproval(draft, approval, { approved, note, actor: caller.sender });
  const callId = approval.call?.id ?? "";
  if (approved) {
    draft.updateRun({ approvedCallIds: [...draft.run.approvedCallIds, callId] });
  } else {
    const output = note ? `${deniedOutput} Their note: ${note}` : deniedOutput;
    draft.emit({ case: "toolResult", value: { callId, outcome: ToolOutcome.DENIED, output } });
  }
}

/** Returns the tool result for the model, for a call that was not approved. */
export function getDenial({ turn }: SessionState, callId: string): Denial {
  const result = turn?.step?.results.find((result) => result.callId === callId);
  return {
    output: result?.output ?? "The tool was not run.",
    hasNote: result?.outcome === ToolOutcome.DENIED && result.output !== deniedOutput,
  };
}

/** Records that an approved call is about to run, so that its outcome is `UNKNOWN` after a crash. */
export function beginCall(draft: Draft, callId: string): void {
  draft.updateRun({ approvedCallIds: draft.run.approvedCallIds.filter((id) => id !== callId) });
}

/** Cancels every open approval, and marks the unstarted calls `SKIPPED`. */
export function cancelApprovals(draft: Draft): void {
  for (const { id } of listUnansweredCalls(draft)) {
    if (!isUnstarted(draft, id)) continue;
    cancelCallApproval(draft, id);
    skipCall(draft, id);
  }
}

/** Cancels a call's open approval, if any, because the call has a result. */
export function cancelCallApproval(draft: Draft, callId: string): void {
  const approval = draft.turn.approvals.find(({ call }) => call?.id === callId);
  if (approval) resolveApproval(draft, approval, { cancelled: true });
}

function skipCall(draft: Draft, callId: string): void {
  draft.emit({ case: "toolResult", value: { callId, outcome: ToolOutcome.SKIPPED, output: skippedOutput } });
}

function resolveApproval(
  draft: Draft,
  { id }: Approval,
  outcome: Partial<Omit<ApprovalAnswer, "$typeName">>,
): void {
  const answer = create(ApprovalAnswerSchema, { ...outcome, approvalId: id });
  draft.emit({ case: "approvalResolved", value: answer });
  draft.requests.push(create(RequestRecordSchema, { key: getApprovalKey(id), answer }));
}
