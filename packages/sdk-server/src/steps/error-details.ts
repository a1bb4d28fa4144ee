/** The provider's error for a failed request, independent of the library that made the request. */
export interface ErrorDetails {
  /** The provider's error message, or else the library's. Not yet redacted or truncated. */
  readonly message: string;
  /** The body's `code`, `type` and `status` strings, and the names of the errors that wrap it. */
  readonly codes: readonly string[];
  /** The HTTP status of the response, or the status in a stream's error event. */
  readonly statusCode: number | undefined;
  /** The response headers, by lower-case name. */
  readonly headers: ReadonlyMap<string, string>;
  /** Every object in the error and in its body, outermost first. */
  readonly records: readonly Readonly<Record<string, unknown>>[];
}

/** The keys under which client libraries and response bodies nest an error, in order of preference. */
const nestingKeys = ["responseBody", "body", "metadata", "raw", "error", "response", "data", "lastError"];
const messageKeys = ["message", "Message", "detail", "msg"];
const invalidEventErrorNames = ["AI_TypeValidationError", "AI_JSONParseError"];
const maxDepth = 12;

/** Reads an error object, a parsed error body, or text with an embedded body such as `400 {"error":…}`. */
export function readErrorDetails(error: unknown): ErrorDetails {
  const records: Record<string, unknown>[] = [];
  const message = findMessage(error, records, 0) ?? "no reason given";
  const getValues = (...keys: string[]) => records.flatMap((record) => keys.map((key) => record[key]));
  const statusCode = getValues("statusCode", "status", "code").find(
    (value): value is number => typeof value === "number" && value >= 400 && value < 600,
  );
  const headers = getValues("responseHeaders", "headers").find((value) => value && typeof value === "object");
  return {
    message,
    codes: getValues("code", "type", "status", "name").filter((value) => typeof value === "string"),
    statusCode,
    headers: new Map(
      headers instanceof Headers
        ? headers
        : Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value)]),
    ),
    records,
  };
}

/** Returns the innermost error message in `value`, and appends the objects that it visits to `records`. */
function findMessage(value: unknown, records: Record<string, unknown>[], depth: number): string | undefined {
  if (!value || depth > maxDepth) return undefined;
  const findNested = (nested: unknown) => findMessage(nested, records, depth + 1);
  if (typeof value === "string") return findNested(parseEmbeddedJson(value)) ?? toPlainText(value);
  if (typeof value !== "object") return undefined;
  if (Array.isArray(value)) return value.map(findNested).find(Boolean);

  const record = value as Record<string, unknown>;
  if (records.includes(record)) return undefined;
  records.push(record);
  // The library's message is a dump of the event and the schema, and the event can contain model output.
  if (invalidEventErrorNames.includes(String(record.name))) {
    const event = Object(record.value);
    const eventType = typeof event.type === "string" ? ` of type "${event.type}"` : "";
    const isError = event.type === "error" || event.error || event.response?.error;
    return (isError && findNested(event)) || `The response has a malformed event${eventType}.`;
  }
  const nestedMessages = nestingKeys.map((key) => findNested(record[key]));
  const ownMessage = messageKeys.map((key) => findNested(record[key])).find(Boolean);
  // A `cause` without an HTTP status is usually a socket error, which is less specific than the error that wraps it.
  const { status, statusCode = status } = Object(record.cause);
  const causeMessage = findNested(record.cause);
  return nestedMessages.find(Boolean) ?? (statusCode ? causeMessage : ownMessage) ?? causeMessage;
}

/** Parses the JSON at the end of `text`, after an optional prefix such as `OpenAI API error (400): `. */
function parseEmbeddedJson(text: string): unknown {
  const startIndex = text.search(/[[{]/);
  try {
    return startIndex < 0 ? undefined : JSON.parse(text.slice(startIndex));
  } catch {
    return undefined;
  }
}

/** Reduces a proxy's HTML error page to its title. */
function toPlainText(text: string): string | undefined {
  const title = /<html/i.test(text) ? /<title>([^<]*)/i.exec(text)?.[1] : undefined;
  return (title ?? text).trim() || undefined;
}
