import type { InputRequest } from "@midturn/protocol";

/** One accepted value of a field. */
export interface InputChoice {
  readonly value: unknown;
  readonly label: string;
}

/** One field of an input request. Its strings come from the agent: render them as text, not markup. */
export interface InputField {
  /** The property name in the answer. Undefined if the field is the whole answer. */
  readonly name: string | undefined;
  /** The schema's `title`, or else `name`. */
  readonly label: string;
  readonly description: string;
  /** A boolean is a `choice` of yes and no. `json` is used for any schema that the other types cannot express. */
  readonly type: "choice" | "multiple_choices" | "text" | "number" | "json";
  /** Empty unless `type` is `choice` or `multiple_choices`. */
  readonly choices: readonly InputChoice[];
  readonly isRequired: boolean;
  /** The schema's `default`. */
  readonly defaultValue: unknown;
}

type Schema = Readonly<Record<string, unknown>>;

const BOOLEAN_CHOICES = [
  { value: true, label: "yes" },
  { value: false, label: "no" },
];

/**
 * Converts an input request's JSON Schema to form fields: one for each property of an object, or else one for the
 * whole answer. An object with no properties, as in a confirmation, has none. The host validates the answer.
 */
export function getInputFields(request: Pick<InputRequest, "schema">): InputField[] {
  const schema = parseSchema(request.schema);
  if (!schema.properties) return [toField(undefined, schema, true)];
  const requiredNames = Array.isArray(schema.required) ? schema.required : [];
  return Object.entries(toSchema(schema.properties)).map(([name, property]) =>
    toField(name, toSchema(property), requiredNames.includes(name)),
  );
}

/**
 * Parses what a user typed for `field`. A choice is given by its label, its value or its number from 1, and multiple
 * choices are separated by commas. Blank text returns the default, which may be undefined for an optional field.
 *
 * @throws Error if `text` is not a value of the field. The message names the field.
 */
export function parseFieldText(field: InputField, text: string): unknown {
  const { type, choices, defaultValue } = field;
  const createError = (problem: string) => new Error(`${field.label || "The answer"} ${problem}.`);
  function parseChoice(choiceText: string) {
    const name = choiceText.trim().toLowerCase();
    const findByName = (getName: (choice: InputChoice) => string) =>
      choices.find((choice) => getName(choice) === choiceText.trim()) ??
      choices.find((choice) => getName(choice).toLowerCase() === name);
    const choice =
      findByName(({ label }) => label) ??
      (hasNumberedChoices(field) ? choices[Number(name) - 1] : undefined) ??
      findByName(({ value }) => formatValue(value));
    if (!choice) throw createError(`must be one of ${choices.map(({ label }) => label).join(", ")}`);
    return choice.value;
  }

  if (!text.trim()) {
    if (field.isRequired && defaultValue === undefined) throw createError("is required");
    return defaultValue;
  }
  if (type === "text") return text;
  if (type === "choice") return parseChoice(text);
  if (type === "multiple_choices") return [...new Set(text.split(",").map(parseChoice))];
  if (type === "number") {
    if (!Number.isFinite(Number(text))) throw createError("must be a number");
    return Number(text);
  }
  try {
    return JSON.parse(text);
  } catch {
    throw createError("must be JSON");
  }
}

/** Whether `parseFieldText` accepts a choice's 1-based index. False if any label is itself a number. */
export function hasNumberedChoices({ choices }: InputField): boolean {
  return !choices.some(({ label }) => /^\d+$/.test(label));
}

/** Builds the value for `answerInput` from one value for each of `fields`. Undefined values are omitted. */
export function buildInputValue(fields: readonly InputField[], values: readonly unknown[]): unknown {
  if (fields[0] && fields[0].name === undefined) return values[0];
  return Object.fromEntries(
    fields.flatMap(({ name }, index) => (values[index] === undefined ? [] : [[name, values[index]]])),
  );
}

function toField(name: string | undefined, schema: Schema, isRequired: boolean): InputField {
  const isArray = schema.type === "array";
  const choices = getChoices(isArray ? toSchema(schema.items) : schema);
  return {
    name,
    label: toText(schema.title) || (name ?? ""),
    description: toText(schema.description),
    type: choices.length > 0 ? (isArray ? "multiple_choices" : "choice") : getScalarType(schema),
    choices,
    isRequired,
    defaultValue: schema.default,
  };
}

function getScalarType({ type }: Schema): InputField["type"] {
  if (type === "string") return "text";
  return type === "number" || type === "integer" ? "number" : "json";
}

/** Reads an `enum`, with MCP's `enumNames`, or a `oneOf` or `anyOf` of titled constants. */
function getChoices(schema: Schema): InputChoice[] {
  const createChoice = (value: unknown, title: unknown) => ({
    value,
    label: toText(title) || formatValue(value),
  });
  const { enum: values, enumNames, oneOf, anyOf = oneOf } = schema;
  if (Array.isArray(values))
    return values.map((value, index) => createChoice(value, Array.isArray(enumNames) && enumNames[index]));
  const alternatives = Array.isArray(anyOf) ? anyOf.map(toSchema) : [];
  if (alternatives.length > 0 && alternatives.every((alternative) => "const" in alternative))
    return alternatives.map((alternative) => createChoice(alternative.const, alternative.title));
  return schema.type === "boolean" ? BOOLEAN_CHOICES : [];
}

function parseSchema(json: string): Schema {
  try {
    return toSchema(JSON.parse(json));
  } catch {
    // The request can still be answered with JSON, or declined.
    return {};
  }
}

function toSchema(value: unknown): Schema {
  return typeof value === "object" && value !== null ? (value as Schema) : {};
}

function toText(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function formatValue(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
