import type { IncomingHttpHeaders } from "node:http";
import { ZodError } from "zod";
import type { Format, FormatName, Json, ProviderRefusal, RequestContent } from "./formats/format.js";
import { type Item, textOf } from "./formats/items.js";
import { parseJson } from "./formats/json.js";
import { countInputTokens } from "./formats/tokens.js";
import { getQualifiedName } from "./tool-definition.js";

/** An unparsed HTTP request. */
export interface RawRequest {
  readonly method: string;
  /** The path and the query. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** A request with its parsed body. */
export interface ParsedRequest extends RequestContent {
  readonly raw: RawRequest;
  readonly format: Format;
  readonly json: Json;
}

/** Parses `raw` in `format`. A malformed body produces a refusal and no items. */
export function parseRequest(format: Format, raw: RawRequest): ParsedRequest {
  const json = parseJson(raw.body);
  const commonFields = { raw, format, json: (json ?? {}) as Json };
  const createMalformedResult = (message: string): ParsedRequest => ({
    ...commonFields,
    items: [],
    tools: [],
    refusal: { rule: "malformed", message },
  });
  if (json === undefined) return createMalformedResult("The request body is not valid JSON.");
  try {
    return { ...commonFields, ...format.parse(json) };
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    return createMalformedResult(
      error.issues.map(({ path, message }) => `${path.join(".") || "body"}: ${message}`).join("; "),
    );
  }
}

/** The content of a model request. */
export class ReceivedRequest {
  readonly format: FormatName;
  readonly raw: RawRequest;
  /** The body as JSON. */
  readonly json: Json;
  /** Whether the request has `stream: true`, or calls `streamGenerateContent`. */
  readonly stream: boolean;
  /** The conversation, block by block and in order. */
  readonly items: readonly Item[];
  /** The names of the offered tools. A namespaced tool is listed as `namespace__name`. */
  readonly tools: readonly string[];
  /** Set if the real provider would reject the request. The scripted provider then rejects it too. */
  readonly refusal: ProviderRefusal | undefined;

  constructor(parsed: ParsedRequest) {
    this.format = parsed.format.name;
    this.raw = parsed.raw;
    this.json = parsed.json;
    this.stream = parsed.json.stream === true || parsed.raw.url.includes(":streamGenerateContent");
    this.items = parsed.items;
    this.tools = parsed.tools.map(getQualifiedName);
    this.refusal = parsed.refusal;
  }

  /** The text of each `user_text` item, in order. */
  get userTexts(): string[] {
    return this.items.filter((item) => item.type === "user_text").map(textOf);
  }

  /** The size that `contextWindow` limits: 1 token per 4 bytes of text and tool definitions, and 1,000 per file. */
  get inputTokens(): number {
    return countInputTokens(this);
  }

  /** Whether `text` occurs in an item of any type, or in the raw body. */
  includes(text: string): boolean {
    return this.raw.body.includes(text) || this.items.some((item) => textOf(item).includes(text));
  }
}
