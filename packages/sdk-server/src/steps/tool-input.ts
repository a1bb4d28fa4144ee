import { ToolOutcome } from "@midturn/protocol";
import { parseJsonObject } from "./normalization/json.js";
import type { InputAnswer, ToolOutput } from "./tools/tool.js";

/** A question of a tool call, with its answer. */
export interface AnsweredQuestion {
  readonly prompt: string;
  readonly answer: InputAnswer;
}

/** The state that is stored with an input request, so that another process can finish its call. */
export interface InputState {
  /** The call's earlier questions. */
  readonly questions: readonly AnsweredQuestion[];
  /** The value for `PreparedCall.resume`. Without it, the tool cannot continue after a restart. */
  readonly continuation?: unknown;
}

/** Serializes the `state` of an input request. */
export function encodeInputState(state: InputState): string {
  return JSON.stringify(state);
}

/** Parses the `state` of an input request. */
export function decodeInputState(state: string | undefined): InputState {
  return { questions: [], ...parseJsonObject(state ?? "") };
}

/** Returns the result of a resumed call that cannot continue, and must not run again. */
export function describeInterruptedCall(questions: readonly AnsweredQuestion[]): ToolOutput {
  const explanation =
    "The host restarted while the tool waited for the user's input. The tool did not receive the last answer and did not finish. What it did before that question may have taken effect.";
  return { outcome: ToolOutcome.UNKNOWN, output: [explanation, ...questions.map(formatQuestion)] };
}

/** Formats a question and its answer for the model. */
export function formatQuestion({ prompt, answer }: AnsweredQuestion): string {
  const reply =
    answer.type === "answered"
      ? `The user answered: ${JSON.stringify(answer.value)}`
      : `The user declined to answer: ${JSON.stringify(answer.note)}`;
  return `The tool asked: ${JSON.stringify(prompt)}\n${reply}`;
}
