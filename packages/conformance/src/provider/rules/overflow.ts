import type { FormatName } from "../formats/format.js";
import type { ProfileName } from "./profiles.js";

/** A server's error for a request that exceeds its context window. */
export interface OverflowError {
  readonly message: string;
  readonly code?: string;
  /** Replaces the format's error body. */
  readonly body?: unknown;
}

/** Creates the context overflow error for `profile`, or the default error for `format` if the profile has none. */
export function createOverflowError(
  format: FormatName,
  profile: ProfileName | undefined,
  tokenCount: number,
  contextWindow: number,
): OverflowError {
  if (profile === "llama.cpp") {
    const message = `request (${tokenCount} tokens) exceeds the available context size (${contextWindow} tokens), try increasing it`;
    const type = "exceed_context_size_error";
    return {
      message,
      code: type,
      body: { error: { code: 400, message, type, n_prompt_tokens: tokenCount, n_ctx: contextWindow } },
    };
  }
  if (profile === "mistral") {
    const message = `Prompt contains ${tokenCount} tokens and 0 draft tokens, too large for model with ${contextWindow} maximum context length`;
    return {
      message,
      body: { object: "error", message, type: "invalid_request_invalid_args", param: null, code: "3051" },
    };
  }
  if (profile === "openrouter") {
    const message = `This endpoint's maximum context length is ${contextWindow} tokens. However, you requested about ${tokenCount} tokens.`;
    return { message, body: { error: { message, code: 400, metadata: { provider_name: null } } } };
  }
  if (profile === "groq" || profile === "cerebras") {
    return {
      message: "Please reduce the length of the messages or completion.",
      code: "context_length_exceeded",
    };
  }
  if (profile === "gemini" || format === "gemini") {
    const message = `The input token count (${tokenCount}) exceeds the maximum number of tokens allowed (${contextWindow}).`;
    const status = "INVALID_ARGUMENT";
    // Gemini's Chat Completions endpoint wraps its errors in an array.
    return {
      message,
      code: status,
      body: format === "gemini" ? undefined : [{ error: { code: 400, message, status } }],
    };
  }
  if (format === "anthropic") {
    return {
      message: `prompt is too long: ${tokenCount} tokens > ${contextWindow} maximum`,
      code: "invalid_request_error",
    };
  }
  const message =
    format === "openai-responses"
      ? "Your input exceeds the context window of this model. Please adjust your input and try again."
      : `This model's maximum context length is ${contextWindow} tokens. However, your messages resulted in ${tokenCount} tokens. Please reduce the length of the messages.`;
  return { message, code: "context_length_exceeded" };
}
