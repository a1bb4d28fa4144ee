import type { Format, Json, RequestContent } from "../formats/format.js";

/** A request that matches its format's schema. */
export interface RuleInput extends RequestContent {
  readonly format: Format;
  readonly json: Json;
}

/** Yields an error message for each violation of one rule. */
export type RuleCheck = (request: RuleInput) => Iterable<string>;

/** Returns the objects in the array `value`, or an empty array if `value` is not an array. */
export function listObjects(value: unknown): Json[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** Returns whether `value` is a JSON object. */
export function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns the request's wire messages, in any format. */
export function listMessages({ json }: RuleInput): Json[] {
  return listObjects(json.messages ?? json.contents ?? json.input);
}
