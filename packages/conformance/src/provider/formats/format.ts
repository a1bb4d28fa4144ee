import { randomBytes } from "node:crypto";
import type { Item } from "./items.js";

/** Anthropic Messages, OpenAI Chat Completions, OpenAI Responses or Gemini's `generateContent`. */
export type FormatName = "anthropic" | "openai-chat" | "openai-responses" | "gemini";

/** A validation rule that only some servers enforce. Each is off by default. */
export type RuleName =
  | "alternating_roles"
  | "no_user_after_tool"
  | "separate_tool_results"
  | "no_prefill"
  | "non_empty_content"
  | "non_empty_tool_results"
  | "strict_pairing"
  | "object_schemas"
  | "tool_name_pattern"
  | "call_id_pattern"
  | "short_call_ids"
  | "object_arguments"
  | "well_formed_unicode"
  | "no_reasoning_content"
  | "require_reasoning_content"
  | "require_reasoning_details"
  | "require_thought_signature"
  | "bound_thinking"
  | "sticky_refusal"
  | "cache_control_limits";

/** The reason that the real provider would reject a request. */
export interface ProviderRefusal {
  /** A stable identifier of the violated rule. */
  readonly rule:
    | "malformed"
    | "no_messages"
    | "empty_content"
    | "unanswered_tool_call"
    | "orphan_tool_result"
    | "duplicate_tool_result"
    | "duplicate_id"
    | "invalid_tool_call"
    | "invalid_thinking"
    | "invalid_prefill"
    | "unsupported_media"
    | "unknown_reference"
    | "context_overflow"
    | RuleName;
  /** The error message in the response body. */
  readonly message: string;
  /** The HTTP status. With 200, the response is empty and has the finish reason `refusal`. @defaultValue 400 */
  readonly status?: number;
}

/** A tool that a request offers to the model. */
export interface OfferedTool {
  readonly name: string;
  /** The tool's namespace in the Responses format. A call to the tool must include it. */
  readonly namespace?: string;
}

/** The normalized content of a request body. */
export interface RequestContent {
  readonly items: readonly Item[];
  readonly tools: readonly OfferedTool[];
  readonly refusal: ProviderRefusal | undefined;
}

/** Token counts to report. */
export interface Usage {
  /** All input tokens, including `cachedTokens` and `cacheWriteTokens`. */
  readonly inputTokens: number;
  /** All output tokens, including `reasoningTokens`. */
  readonly outputTokens: number;
  /** Input tokens that were read from the prompt cache. */
  readonly cachedTokens?: number;
  /** Input tokens that were written to the prompt cache. Gemini has no such field. */
  readonly cacheWriteTokens?: number;
  readonly reasoningTokens?: number;
}

/** The reason that a response ended. Each format sends its nearest equivalent. */
export type FinishReason =
  | "stop"
  | "tool_calls"
  | "length"
  | "content_filter"
  | "refusal"
  | "error"
  | "abort"
  | "insufficient_system_resource";

/** A content block of a response. `text` accumulates the deltas; for a tool call, it holds the arguments. */
export type Block = { readonly index: number; text: string } & (
  | { readonly type: "text" }
  | { readonly type: "reasoning"; signature: string }
  | ({ readonly type: "tool_call"; readonly id: string; isTruncated?: boolean } & OfferedTool)
);

/** The finish reason and token usage of a response. */
export interface FinishInfo {
  readonly reason: FinishReason;
  /** `null` omits the usage. */
  readonly usage: Usage | null;
}

/** The response settings that differ between servers of one format. */
export interface ResponseOptions {
  /** The usage to report unless the test overrides it. */
  readonly usage: Usage;
  /** Whether a Chat Completions stream always reports usage, in the chunk that has the finish reason. */
  readonly alwaysReportsUsage: boolean;
  /** The enabled rules. A response contains the signatures that they require in later requests. */
  readonly rules: ReadonlySet<RuleName>;
}

/** Encodes one response. Each method except `toBody` returns server-sent events. */
export interface Encoder {
  encodeStart(): string;
  encodeBlockStart(block: Block): string;
  encodeDelta(block: Block, text: string): string;
  encodeBlockEnd(block: Block): string;
  encodeFinish(finishInfo: FinishInfo): string;
  encodeError(message: string, code?: string): string;
  /** Returns an event of a known type whose fields have the wrong types. */
  encodeInvalidEvent(): string;
  /** Returns the body of a non-streaming response. */
  toBody(finishInfo: FinishInfo): object;
}

/** A JSON object in a request or response body. */
export type Json = Readonly<Record<string, unknown>>;

/** The request parser and response encoders of one provider API. */
export interface Format {
  readonly name: FormatName;
  readonly toolCallPrefix: string;
  /** @throws ZodError if `body` does not match the format's schema. */
  parse(body: unknown): RequestContent;
  /** `blocks` is a live array of the blocks written so far. */
  createEncoder(body: Json, blocks: readonly Block[], responseOptions: ResponseOptions): Encoder;
  /** `code` replaces the machine-readable error code that `status` implies. */
  createErrorBody(status: number, message: string, code?: string): object;
}

/** Small, fixed token counts, so that no harness starts compaction unless a test overrides them. */
export const defaultUsage: Usage = { inputTokens: 10, outputTokens: 5 };

/** Creates an id from `prefix` and 24 random hex digits. */
export function createId(prefix: string): string {
  return prefix + randomBytes(12).toString("hex");
}

/** Formats a server-sent event that has no name. */
export function formatEvent(data: unknown): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

/** Formats a server-sent event with `type` as both its event name and its `type` field. */
export function formatNamedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

/** Returns the first duplicate in `values`. */
export function findFirstDuplicate(values: readonly string[]): string | undefined {
  const seen = new Set<string>();
  return values.find((value) => seen.size === seen.add(value).size);
}
