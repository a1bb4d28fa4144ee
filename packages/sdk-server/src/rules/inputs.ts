import { create } from "@bufbuild/protobuf";
import { type InputAnswer, InputAnswerSchema } from "@midturn/protocol";
import type { InputResult } from "../harness.js";
import { type PendingInput, PendingInputSchema, RequestRecordSchema } from "../records.js";
import { createNotFoundError } from "../refusal.js";
import { findUnansweredCall, isSuspended } from "./calls.js";
import { type AnswerInput, type Caller, getInputKey, type RequestInput } from "./commands.js";
import type { Draft } from "./draft.js";
import { checkTurnControl } from "./permissions.js";
import type { SessionState } from "./state.js";

/** Opens an input request, unless its call has a result or is suspended, or the turn is stopping immediately. */
export function requestInput(draft: Draft, { callId, prompt, schema, state }: RequestInput): void {
  draft.requireFeature("input_requests");
  const { stopping } = draft.turn;
  const call = findUnansweredCall(draft, callId);
  if (!call || isSuspended(draft, callId) || (stopping && !stopping.graceful)) return;

  const id = `${draft.idPrefix}-i${draft.nextSequence}`;
  draft.emit({ case: "inputRequested", value: { id, call, prompt, schema } });
  const input = create(PendingInputSchema, { id, callId, prompt, schema, state });
  draft.updateRun({ pendingInputs: [...draft.run.pendingInputs, input] });
}

/** Applies a client's answer to an input request. Only the first answer takes effect. */
export function applyInputAnswer(
  draft: Draft,
  caller: Caller,
  { inputId, json, declined, note }: AnswerInput,
): void {
  if (draft.prefetched.request) return;
  const input = draft.state.run?.pendingInputs.find(({ id }) => id === inputId);
  if (!input) throw createNotFoundError("input", inputId);
  checkTurnControl(caller, draft.turn.sender, "Answering an input request in another sender's turn");

  const answer = resolveInput(draft, inputId, {
    json: declined ? "" : json,
    declined,
    note,
    actor: caller.sender,
  });
  const pendingInputs = draft.run.pendingInputs.map((other) =>
    other === input ? { ...input, answer } : other,
  );
  draft.updateRun({ pendingInputs });
}

/** Records that a call is about to receive its answer, so that its outcome is `UNKNOWN` after a crash. */
export function consumeInput(draft: Draft, callId: string): void {
  draft.consumedAnswer = findPendingInput(draft.state, callId)?.answer;
  closeCallInput(draft, callId);
}

/** Cancels every open input request, and discards every answer that the harness has not consumed. */
export function cancelInputs(draft: Draft): void {
  for (const { callId } of draft.run.pendingInputs) closeCallInput(draft, callId);
}

/** Removes a call's pending input, if any, and cancels the request if it is open. */
export function closeCallInput(draft: Draft, callId: string): void {
  const input = findPendingInput(draft.state, callId);
  if (!input) return;
  if (!input.answer) resolveInput(draft, input.id, { cancelled: true });
  draft.updateRun({ pendingInputs: draft.run.pendingInputs.filter((other) => other !== input) });
}

/** Returns a call's input request that is open, or answered and not yet consumed. */
export function findPendingInput({ run }: SessionState, callId: string): PendingInput | undefined {
  return run?.pendingInputs.find((input) => input.callId === callId);
}

/** Converts `Decision.consumedAnswer` to the result that the harness receives. */
export function toInputResult(answer: InputAnswer | undefined): InputResult {
  if (!answer) return { type: "cancelled" };
  return answer.declined
    ? { type: "declined", note: answer.note }
    : { type: "answered", value: JSON.parse(answer.json) };
}

function resolveInput(
  draft: Draft,
  inputId: string,
  outcome: Partial<Omit<InputAnswer, "$typeName">>,
): InputAnswer {
  const inputAnswer = create(InputAnswerSchema, { ...outcome, inputId });
  draft.emit({ case: "inputResolved", value: inputAnswer });
  draft.requests.push(create(RequestRecordSchema, { key: getInputKey(inputId), inputAnswer }));
  return inputAnswer;
}
