import { findFirstDuplicate } from "../formats/format.js";
import { parseJson } from "../formats/json.js";
import { isObject, listObjects, type RuleInput } from "./request.js";

function listCalls({ items }: RuleInput) {
  return items.filter((item) => item.type === "tool_call");
}

/** Rejects an input schema whose root is not an object, or has `anyOf`, `oneOf` or `allOf`. */
export function* checkObjectSchemas({ json }: RuleInput): Generator<string> {
  const definitions = listObjects(json.tools).flatMap((tool) =>
    listObjects(tool.functionDeclarations ?? tool.tools ?? [tool.function ?? tool]),
  );
  for (const [index, definition] of definitions.entries()) {
    const schema = definition.input_schema ?? definition.parametersJsonSchema ?? definition.parameters;
    if (!isObject(schema)) continue;
    if (schema.anyOf || schema.oneOf || schema.allOf) {
      yield `tools.${index}: input_schema does not support oneOf, allOf, or anyOf at the top level`;
    }
    if (String(schema.type).toLowerCase() !== "object")
      yield `tools.${index}: input_schema.type should be 'object'`;
  }
}

/** Rejects an invalid name in a tool definition or an earlier call, and two tools with the same name. */
export function* checkToolNames(request: RuleInput): Generator<string> {
  const pattern =
    request.format.name === "gemini" ? /^[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}$/ : /^[a-zA-Z0-9_-]{1,64}$/;
  for (const { name } of [...request.tools, ...listCalls(request)]) {
    if (!pattern.test(name))
      yield `Invalid tool name ${JSON.stringify(name)}: String should match pattern '${pattern.source}'`;
  }
  const duplicate = findFirstDuplicate(
    request.tools.map(({ namespace, name }) => JSON.stringify(namespace ? [namespace, name] : name)),
  );
  if (duplicate) yield `tools: Tool names must be unique: ${duplicate}`;
}

/** Rejects a call id that is too long, or has characters other than letters, digits, `_` and `-`. */
export function* checkCallIds(request: RuleInput): Generator<string> {
  const pattern = request.format.name === "openai-chat" ? /^[a-zA-Z0-9_-]{1,40}$/ : /^[a-zA-Z0-9_-]{1,64}$/;
  for (const { id } of listCalls(request)) {
    if (!pattern.test(id))
      yield `Invalid tool call id ${JSON.stringify(id)}: String should match pattern '${pattern.source}'`;
  }
}

/** Rejects a call id that is not 9 letters or digits. */
export function* checkShortCallIds(request: RuleInput): Generator<string> {
  for (const { id } of listCalls(request)) {
    if (!/^[a-zA-Z0-9]{9}$/.test(id))
      yield `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`;
  }
}

/** Rejects call arguments that are not a JSON object. */
export function* checkObjectArguments(request: RuleInput): Generator<string> {
  for (const call of listCalls(request)) {
    if (!isObject(parseJson(call.arguments)))
      yield `Failed to parse the arguments of tool call ${call.id} as a JSON object.`;
  }
}
