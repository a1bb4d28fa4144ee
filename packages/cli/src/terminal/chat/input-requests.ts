import type { InputAnswer, InputRequest } from "@midturn/sdk-client";
import {
  buildInputValue,
  describeInputRequest,
  getInputFields,
  hasNumberedChoices,
  type InputField,
  parseFieldText,
} from "@midturn/sdk-client/labels";
import { UserError } from "../../user-error.js";
import { type ChatState, showNotification } from "./state.js";
import { applyStyle, type Style } from "./style.js";
import { wrapText } from "./wrap.js";

const typeHints: Record<InputField["type"], string> = {
  choice: "",
  multiple_choices: "one or more, separated by commas",
  text: "",
  number: "a number",
  json: "JSON",
};

/** Answers the displayed request's next field, and sends the answer after the last one. Throws for invalid `text`. */
export function answerField(chat: ChatState, text: string): Promise<void> | undefined {
  const request = getDisplayedRequest(chat);
  const fields = getInputFields(request);
  const earlierValues = getFieldValues(chat, request);
  const field = fields[earlierValues.length];
  if (!field && text)
    throw new UserError("This request takes no value. /answer accepts it, and /decline declines it.");
  const values = field ? [...earlierValues, parseFieldText(field, text)] : [];
  const isComplete = values.length === fields.length;
  // Reset the form before sending, so that a refused answer restarts at the first field.
  chat.form = isComplete ? undefined : { inputId: request.id, values };
  if (!isComplete) return undefined;
  const value = buildInputValue(fields, values);
  return chat.session
    .answerInput(request.id, value)
    .then((answer) => reportLateAnswer(chat, answer, answer.json === JSON.stringify(value)));
}

/** Declines the displayed request. */
export function declineRequest(chat: ChatState, note: string): Promise<void> {
  return chat.session
    .declineInput(getDisplayedRequest(chat).id, note)
    .then((answer) => reportLateAnswer(chat, answer, answer.declined));
}

/** Renders the question, the values entered so far, and the next field with its choices. */
export function renderInputRequest(chat: ChatState, request: InputRequest, width: number): string[] {
  const fields = getInputFields(request);
  const values = getFieldValues(chat, request);
  const field = fields[values.length];
  const renderLines = (lines: string[], style: Style) =>
    lines
      .flatMap((line) => (line ? wrapText(line, width - 2) : []))
      .map((row) => `${applyStyle("attention", "?")} ${applyStyle(style, row)}`);
  return [
    ...renderLines([describeInputRequest(request)], "bold"),
    ...renderLines([request.prompt ? "" : (request.call?.arguments ?? "")], "plain"),
    ...renderLines(
      values.map((value, index) => `${fields[index]?.label}: ${JSON.stringify(value) ?? "skipped"}`),
      "dim",
    ),
    ...renderLines(
      field ? describeField(field, fields.length > 1 ? `${values.length + 1} of ${fields.length}` : "") : [],
      "plain",
    ),
    "",
  ];
}

function describeField(field: InputField, position: string): string[] {
  const { label, description, type, choices, isRequired, defaultValue } = field;
  const defaultHint = defaultValue === undefined ? "" : `default ${JSON.stringify(defaultValue)}`;
  const hints = [position, typeHints[type], defaultHint || (isRequired ? "" : "optional")]
    .filter(Boolean)
    .join("; ");
  const isNumbered = hasNumberedChoices(field);
  return [
    [label, hints && `(${hints})`].filter(Boolean).join(" "),
    description,
    ...choices.map((choice, index) => `  ${isNumbered ? `${index + 1}.` : "-"} ${choice.label}`),
  ];
}

function getDisplayedRequest({ session, inputId }: ChatState): InputRequest {
  const request = session.view.getSnapshot().inputRequests.find(({ id }) => id === inputId);
  if (!request)
    throw new UserError(
      inputId ? "Too late: the input request was closed." : "There is no open input request.",
    );
  return request;
}

function getFieldValues({ form }: ChatState, { id }: InputRequest): readonly unknown[] {
  return form?.inputId === id ? form.values : [];
}

function reportLateAnswer(chat: ChatState, { cancelled, declined }: InputAnswer, isOwnAnswer: boolean): void {
  if (cancelled) showNotification(chat, "Too late: the tool call or its turn ended first.");
  else if (!isOwnAnswer)
    showNotification(chat, `Too late: it was already ${declined ? "declined" : "answered"}.`);
}
