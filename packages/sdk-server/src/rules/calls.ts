import { getUnansweredCalls, type ToolCall, type Turn } from "@midturn/protocol";
import type { Draft } from "./draft.js";

/** Returns the open step's tool calls that have no result. */
export function listUnansweredCalls({ turn: { step } }: Draft): ToolCall[] {
  return step ? getUnansweredCalls(step) : [];
}

/** Returns the open step's call with this id, unless it has a result. */
export function findUnansweredCall(draft: Draft, callId: string): ToolCall | undefined {
  return listUnansweredCalls(draft).find(({ id }) => id === callId);
}

/** Whether a call is waiting for approval, or is approved and has not started. */
export function isUnstarted({ turn, run }: Draft, callId: string): boolean {
  return run.approvedCallIds.includes(callId) || turn.approvals.some(({ call }) => call?.id === callId);
}

/** Whether a call is unstarted or has a pending input. It is not running, so it can continue after a crash. */
export function isSuspended(draft: Draft, callId: string): boolean {
  return isUnstarted(draft, callId) || draft.run.pendingInputs.some((input) => input.callId === callId);
}

/** Returns the number of open approvals and input requests. */
export function countOpenRequests({ approvals, inputRequests }: Turn): number {
  return approvals.length + inputRequests.length;
}
