import { type ErrorDetails, readErrorDetails } from "./error-details.js";

/** The token counts that a provider states when it rejects a request as too large. */
export interface OverflowLimits {
  /** The maximum number of tokens that the provider accepts. */
  readonly contextWindow?: number;
  /** The token count of the rejected request. Some providers include the requested output tokens. */
  readonly promptTokens?: number;
}

const overflowCodes = [
  "context_length_exceeded",
  "exceed_context_size_error",
  "model_context_window_exceeded",
  "request_too_large",
  "ContextOverflowError",
];

const overflowPatterns = [
  // OpenAI, llama.cpp, Ollama, LM Studio, Together, and Anthropic when `max_tokens` does not fit
  /(?:exceed(?:s|ed)?|(?:longer|greater|larger) than) (?:[\w']+ ){0,4}context (?:window|length|size|limit)/i,
  /context[_ ](?:length|window|size)[_ ](?:has been |is )?exceed/i,
  // OpenAI Chat Completions, OpenRouter, vLLM, Mistral, DeepSeek and xAI
  /maximum (?:context|prompt|model) length|context length is only/i,
  // Anthropic and Bedrock
  /(?:prompt|input) (?:is )?too long|too many (?:input tokens|total text bytes)/i,
  // Gemini, GitHub Copilot and OpenAI
  /(?:input|prompt) (?:token count|tokens|length).{0,40} exceeds? the (?:\w+ )?(?:maximum|limit)/i,
  // Groq and Cerebras
  /reduce the length of the messages/i,
  // Kimi and DashScope
  /exceeded model token limit|range of input length should be/i,
  /request_too_large|exceed_context_size_error/,
];

/** OpenAI (429) and Groq (413): a single request exceeds the tokens-per-minute limit, so a retry cannot succeed. */
const tokensPerMinuteLimitPattern =
  /request too large .{0,200}tokens per min.{0,20}limit \d+, requested \d+/i;
const rateLimitPattern = /rate.?limit|throttl|per min|too many requests/i;

const contextWindowPatterns = [
  /> (\d+)/,
  /(\d+) maximum context length/i,
  /(?:context|prompt|model) (?:length|size|window)(?: is only| is| of|:)? \(?(\d+)/i,
  /(?:tokens allowed|limit of|limit is|limit:?) \(?(\d+)/i,
];
const promptTokenPatterns = [
  /too long: (\d+)/i,
  /context limit: (\d+)/i,
  /(\d+) (?:in the messages|input tokens)/i,
  /(?:resulted in|requested(?: about|:)?|contains|request has|token count(?: of)?|input length|length is(?= \d+ while)) \(?(\d+)/i,
  /(?:request|input|prompt) \((?:length )?(\d+)/i,
];

/**
 * Returns whether the request can succeed only if its size is reduced. That includes HTTP 413, a limit on bytes, and
 * excludes a rate limit after which a retry can succeed.
 */
export function isContextOverflow({ message, codes, statusCode }: ErrorDetails): boolean {
  if (tokensPerMinuteLimitPattern.test(message) || codes.some((code) => overflowCodes.includes(code)))
    return true;
  if (statusCode === 429 || rateLimitPattern.test(message)) return false;
  return statusCode === 413 || overflowPatterns.some((pattern) => pattern.test(message));
}

/**
 * Returns the token counts that an overflow error states. A count that the provider omits is unset.
 *
 * @param error - A `HarnessError` with the code `context_overflow`, or the provider's error itself.
 */
export function getOverflowLimits(error: unknown): OverflowLimits {
  const { message, records } = readErrorDetails(
    Object(error).code === "context_overflow" ? (Object(error).cause ?? error) : error,
  );
  const text = message.replaceAll(/(?<=\d),(?=\d{3})/g, "");
  const findCount = (llamaCppField: string, patterns: readonly RegExp[]) =>
    [...records.map((record) => record[llamaCppField]), ...patterns.map((pattern) => pattern.exec(text)?.[1])]
      .map(Number)
      .find((count) => count > 0);
  const contextWindow = findCount("n_ctx", contextWindowPatterns);
  const promptTokens = findCount("n_prompt_tokens", promptTokenPatterns);
  return { ...(contextWindow && { contextWindow }), ...(promptTokens && { promptTokens }) };
}
