/** Providers' JSON parsers limit nesting, some to 128 levels including those of the request itself. */
const maxDepth = 100;

/** Returns whether `value` is an object and not an array. */
export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns `undefined` unless `text` is the JSON of an object. */
export function parseJsonObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Returns `undefined` for a value that JSON cannot represent, such as a cyclic one. */
export function stringifyJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}

/** Copies a JSON value, with U+FFFD for each lone surrogate and `null` for objects nested deeper than `maxDepth`. */
export function toWellFormedJson<Value>(value: Value, depth = 0): Value {
  if (typeof value === "string") return value.toWellFormed() as Value;
  if (typeof value !== "object" || value === null || value instanceof Date) return value;
  if (depth >= maxDepth) return null as Value;
  if (Array.isArray(value)) return value.map((item) => toWellFormedJson(item, depth + 1)) as Value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key.toWellFormed(), toWellFormedJson(item, depth + 1)]),
  ) as Value;
}
