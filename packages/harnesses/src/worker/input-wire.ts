import { create } from "@bufbuild/protobuf";
import {
  type InputQuestion,
  InputQuestionSchema,
  type InputResult as WireResult,
} from "@midturn/protocol/worker";
import type { InputQuery, InputResult } from "@midturn/sdk-server";

/** Converts an input request to its wire form. */
export function toWireQuestion(callId: string, { prompt, schema, state }: InputQuery): InputQuestion {
  return create(InputQuestionSchema, { callId, prompt, schema: JSON.stringify(schema), state });
}

/** Converts an input request from its wire form. @throws SyntaxError if `schema` is not JSON. */
export function fromWireQuestion({ prompt, schema, state }: InputQuestion): InputQuery {
  return { prompt, schema: JSON.parse(schema), state };
}

/** Converts the result of an input request to its wire form. */
export function toWireResult(result: InputResult): WireResult["result"] {
  if (result.type === "answered") return { case: "json", value: JSON.stringify(result.value) };
  return result.type === "declined" ? { case: "declined", value: result.note } : { case: undefined };
}

/** Converts the result of an input request from its wire form. @throws If the host rejected the request. */
export function fromWireResult(result: WireResult["result"] = { case: undefined }): InputResult {
  if (result.case === "error") throw new Error(result.value);
  if (result.case === "json") return { type: "answered", value: JSON.parse(result.value) };
  return result.case === "declined" ? { type: "declined", note: result.value } : { type: "cancelled" };
}
