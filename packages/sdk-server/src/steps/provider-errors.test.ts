import { APICallError, TypeValidationError } from "@ai-sdk/provider";
import { describe, expect, it } from "vitest";
import { getOverflowLimits } from "./context-overflow.js";
import { getRetryDelayMs, toProviderError } from "./provider-errors.js";

const createCallError = (statusCode: number, body: unknown) =>
  new APICallError({
    message: "Bad Request",
    url: "http://127.0.0.1",
    requestBodyValues: {},
    statusCode,
    responseBody: typeof body === "string" ? body : JSON.stringify(body),
  });

/** Returns the errors that the AI SDK, pi (text only) and LangChain (wrapped) produce for one response. */
const toLibraryErrors = (status: number, body: unknown) => [
  createCallError(status, body),
  { statusCode: status, message: `OpenAI API error (${status}): ${JSON.stringify(body)}` },
  new Error("Wrapped", {
    cause: Object.assign(new Error(`${status} ${JSON.stringify(body)}`), { status, error: body }),
  }),
];
const createErrorBody = (message: string, fields = {}) => ({ error: { message, ...fields } });

describe("context overflow", () => {
  it.each<[string, number, unknown, number?, number?]>([
    [
      "llama.cpp",
      400,
      createErrorBody("the request exceeds the available context size, try increasing it", {
        type: "exceed_context_size_error",
        n_prompt_tokens: 9000,
        n_ctx: 8192,
      }),
      8192,
      9000,
    ],
    [
      "llama.cpp, text only",
      400,
      createErrorBody(
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
      ),
      8192,
      9000,
    ],
    ["llama.cpp, while generating", 500, createErrorBody("Context size has been exceeded.")],
    [
      "OpenAI Chat",
      400,
      createErrorBody(
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
      ),
      8192,
      9000,
    ],
    ["OpenAI Responses", 400, createErrorBody("Your input exceeds the context window of this model.")],
    [
      "OpenAI, configured limit",
      400,
      createErrorBody(
        "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,000 tokens.",
      ),
      272000,
      300000,
    ],
    [
      "OpenAI, larger than a minute's quota",
      429,
      createErrorBody(
        "Request too large for gpt in organization o on tokens per min (TPM): Limit 30000, Requested 40000.",
      ),
      30000,
      40000,
    ],
    ["Anthropic", 400, createErrorBody("prompt is too long: 213462 tokens > 200000 maximum"), 200000, 213462],
    [
      "Anthropic, with max_tokens",
      400,
      createErrorBody("input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000"),
      200000,
      190000,
    ],
    [
      "Gemini",
      400,
      [
        createErrorBody(
          "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
        ),
      ],
      1048575,
      1196265,
    ],
    ["Bedrock", 400, { message: "Input is too long for requested model." }],
    [
      "Mistral",
      400,
      {
        object: "error",
        message:
          "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length",
      },
      32768,
      40000,
    ],
    [
      "OpenRouter",
      400,
      createErrorBody(
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens",
      ),
      8192,
      9000,
    ],
    [
      "OpenRouter, from upstream",
      400,
      createErrorBody("Provider returned error", {
        metadata: { raw: JSON.stringify(createErrorBody("prompt is too long: 9 tokens > 8 maximum")) },
      }),
      8,
      9,
    ],
    ["Groq", 400, createErrorBody("Please reduce the length of the messages or completion.")],
    [
      "vLLM",
      400,
      {
        message:
          "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4500 in the messages, 500 in the completion).",
      },
      4096,
      4500,
    ],
    ["Ollama", 400, { error: "prompt too long; exceeded max context length by 100 tokens" }],
    ["a proxy", 413, "Request Entity Too Large"],
  ])("is recognized from %s", (_name, status, body, contextWindow, promptTokens) => {
    for (const cause of toLibraryErrors(status, body)) {
      const error = toProviderError(cause);
      expect(error.code).toBe("context_overflow");
      expect(getOverflowLimits(error)).toEqual({ contextWindow, promptTokens });
      expect(getRetryDelayMs(error, 0)).toBeUndefined();
    }
  });

  it.each([
    [429, "Too many tokens, please wait before trying again."],
    [429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 4000."],
    [
      429,
      "This request would exceed the rate limit of 20,000 input tokens per minute. Reduce the prompt length.",
    ],
  ])("is not a rate limit: %i %s", (status, message) => {
    for (const cause of toLibraryErrors(status, createErrorBody(message)))
      expect(toProviderError(cause).code).toBe("provider_unavailable");
  });
});

describe("the failure's message", () => {
  it.each<[string, unknown]>([
    ["an array", [createErrorBody("Unknown field.")]],
    ["a flat body", { object: "error", message: "Unknown field." }],
    ["a list of details", { detail: [{ msg: "Unknown field." }] }],
    ["metadata", createErrorBody("Provider returned error", { metadata: { raw: "Unknown field." } })],
    ["a string", { error: "Unknown field." }],
  ])("includes the provider's error message from %s", (_name, body) => {
    expect(toProviderError(createCallError(400, body)).message).toBe(
      "The provider refused the request (HTTP 400): Unknown field.",
    );
  });

  it("is redacted and truncated", () => {
    const { message } = toProviderError(
      createCallError(
        403,
        createErrorBody(`Key sk-abcdefghijklmnop at /v1?key=0123456789 ${"x".repeat(9000)}`),
      ),
    );
    expect(message).toContain("Key [redacted] at /v1?key=[redacted] x");
    expect(message.length).toBeLessThan(1100);
  });

  it("omits the content of a malformed event that is not an error", () => {
    const value = { type: "response.output_text.delta", delta: "prompt is too long" };
    expect(toProviderError(new TypeValidationError({ value, cause: "schema" })).message).toBe(
      'The provider could not answer: The response has a malformed event of type "response.output_text.delta".',
    );
  });
});

it("does not retry an exhausted quota", () => {
  for (const cause of toLibraryErrors(
    429,
    createErrorBody("Check your plan.", { code: "insufficient_quota" }),
  ))
    expect(getRetryDelayMs(toProviderError(cause), 0)).toBeUndefined();
});
