import { generateText, streamText } from "ai";
import { describe, expect, test } from "vitest";
import { createScriptedProvider, type ModelRequest, type RuleOptions } from "./index.js";
import { clients, createTools, postJson, startProvider } from "./testing/clients.js";

const paths = {
  chat: "chat/completions",
  anthropic: "messages",
  responses: "responses",
  gemini: "models/m:generateContent",
};

/** Returns a function that posts a body, and resolves with the recorded request and the response. */
async function createSender(format: keyof typeof paths, options: RuleOptions) {
  const { provider, model } = await startProvider(options);
  return async (body: object, respond = (request: ModelRequest) => request.reply()) => {
    model.respondWith(respond);
    const response = await postJson(`${provider.modelUrl}/${paths[format]}`, {
      model: "m",
      max_tokens: 1,
      ...body,
    });
    return {
      rule: model.requests.at(-1)?.refusal?.rule,
      status: response.status,
      body: await response.json(),
    };
  };
}

const userMessage = { role: "user", content: "go" };
const assistantMessage = { role: "assistant", content: "ok" };
const createToolRoundTrip = ({
  id = "abcdefghi",
  name = "t",
  input = "{}",
  output = "r",
  fields = {},
} = {}) => [
  userMessage,
  { role: "assistant", tool_calls: [{ id, function: { name, arguments: input } }], ...fields },
  { role: "tool", tool_call_id: id, content: output },
];
const geminiUserMessage = { role: "user", parts: [{ text: "go" }] };
const createGeminiCall = (thoughtSignature?: string) => ({
  role: "model",
  parts: [{ functionCall: { name: "t" }, thoughtSignature }],
});
const geminiResult = { functionResponse: { name: "t", response: { output: "r" } } };
const createCachedMessages = (...ttls: string[]) => [
  {
    role: "user",
    content: ttls.map((ttl) => ({ type: "text", text: "go", cache_control: { type: "ephemeral", ttl } })),
  },
];
const unionSchema = { type: "object", anyOf: [{}] };

test.each([
  ["alternating_roles", "chat", "llama.cpp", { messages: [userMessage, userMessage] }],
  ["alternating_roles", "chat", "strict", { messages: [assistantMessage, userMessage] }],
  [
    "alternating_roles",
    "anthropic",
    "strict",
    { messages: [userMessage, assistantMessage, assistantMessage, userMessage] },
  ],
  ["alternating_roles", "gemini", "strict", { contents: [geminiUserMessage, geminiUserMessage] }],
  ["no_user_after_tool", "chat", "mistral", { messages: [...createToolRoundTrip(), userMessage] }],
  [
    "separate_tool_results",
    "gemini",
    "gemini",
    { contents: [geminiUserMessage, createGeminiCall("s"), { parts: [geminiResult, { text: "steer" }] }] },
  ],
  ["no_prefill", "anthropic", "anthropic", { messages: [userMessage, assistantMessage] }],
  ["non_empty_content", "responses", "strict", { input: " " }],
  [
    "non_empty_content",
    "chat",
    "mistral",
    { messages: [userMessage, { ...assistantMessage, content: "" }, userMessage] },
  ],
  ["non_empty_tool_results", "chat", "strict", { messages: createToolRoundTrip({ output: "" }) }],
  [
    "strict_pairing",
    "chat",
    "strict",
    { messages: [...createToolRoundTrip(), assistantMessage, ...createToolRoundTrip()] },
  ],
  [
    "object_schemas",
    "anthropic",
    "anthropic",
    { messages: [userMessage], tools: [{ name: "t", input_schema: unionSchema }] },
  ],
  [
    "object_schemas",
    "chat",
    "openai",
    { messages: [userMessage], tools: [{ function: { name: "t", parameters: { type: "array" } } }] },
  ],
  [
    "object_schemas",
    "gemini",
    "strict",
    {
      contents: [geminiUserMessage],
      tools: [{ functionDeclarations: [{ name: "t", parametersJsonSchema: unionSchema }] }],
    },
  ],
  ["tool_name_pattern", "chat", "openai", { messages: createToolRoundTrip({ name: "orders.lookup" }) }],
  ["call_id_pattern", "chat", "openai", { messages: createToolRoundTrip({ id: "a".repeat(41) }) }],
  ["short_call_ids", "chat", "mistral", { messages: createToolRoundTrip({ id: "call_1" }) }],
  ["object_arguments", "chat", "llama.cpp", { messages: createToolRoundTrip({ input: "[]" }) }],
  ["well_formed_unicode", "responses", "strict", { input: "🙂".slice(0, 1) }],
  ["well_formed_unicode", "chat", "strict", { messages: createToolRoundTrip({ input: '{"a":"\\ud83d"}' }) }],
  [
    "no_reasoning_content",
    "chat",
    "groq",
    { messages: createToolRoundTrip({ fields: { reasoning_content: "hm" } }) },
  ],
  ["require_reasoning_content", "chat", "deepseek", { messages: createToolRoundTrip() }],
  ["require_reasoning_details", "chat", "openrouter", { messages: createToolRoundTrip() }],
  ["require_thought_signature", "chat", "gemini", { messages: createToolRoundTrip() }],
  [
    "require_thought_signature",
    "gemini",
    "strict",
    { contents: [geminiUserMessage, createGeminiCall(), { parts: [geminiResult] }] },
  ],
  [
    "cache_control_limits",
    "anthropic",
    "strict",
    { messages: createCachedMessages("5m", "5m", "5m", "5m"), cache_control: {} },
  ],
  ["cache_control_limits", "anthropic", "strict", { messages: createCachedMessages("5m", "1h") }],
] as const)(
  "%s rejects a %s request under the profile %s, and only if it is enabled",
  async (rule, format, profile, body) => {
    expect(await (await createSender(format, { profile }))(body)).toMatchObject({ status: 400, rule });
    expect(await (await createSender(format, { profile, rules: { [rule]: false } }))(body)).toMatchObject({
      status: 200,
    });
    expect(await (await createSender(format, {}))(body)).toMatchObject({ status: 200 });
  },
);

test.each([
  ["no_messages", []],
  ["empty_content", [{ parts: [] }]],
  ["orphan_tool_result", [{ parts: [geminiResult] }]],
  ["invalid_tool_call", [createGeminiCall(), { parts: [geminiResult] }]],
  ["unanswered_tool_call", [geminiUserMessage, createGeminiCall(), geminiUserMessage]],
])("Gemini rejects %s by default", async (rule, contents) => {
  expect(await (await createSender("gemini", {}))({ contents })).toMatchObject({
    rule,
    body: { error: { status: "INVALID_ARGUMENT" } },
  });
});

test("tool_name_pattern distinguishes tools whose namespace and name concatenate to the same text", async () => {
  const send = await createSender("responses", { rules: { tool_name_pattern: true } });
  const createTool = (namespace, name) => ({
    type: "namespace",
    name: namespace,
    tools: [{ type: "function", name }],
  });
  const sendTools = (...tools) => send({ input: "hi", tools });
  expect(await sendTools(createTool("ab", "c"), createTool("a", "bc"))).toMatchObject({ status: 200 });
  expect(await sendTools(createTool("a", "b"), createTool("a", "b"))).toMatchObject({
    rule: "tool_name_pattern",
  });
});

test("bound_thinking rejects a changed prefix, unless the request has drop_block", async () => {
  const send = await createSender("anthropic", { profile: "anthropic" });
  const prefix = { system: "be brief", tools: [{ name: "t" }] };
  const { body } = await send({ ...prefix, messages: [userMessage] }, (request) =>
    request.reasoning("hm").reply(),
  );
  const laterMessages = [{ role: "assistant", content: body.content }, userMessage];
  const nextBody = { ...prefix, messages: [...createCachedMessages("5m"), ...laterMessages] };
  expect(await send(nextBody)).toMatchObject({ status: 200 });
  for (const overrides of [
    { system: "other" },
    { tools: [] },
    { messages: [{ ...userMessage, content: "summary" }, ...laterMessages] },
  ]) {
    expect(await send({ ...nextBody, ...overrides })).toMatchObject({ rule: "bound_thinking" });
    const thinking = { block_binding: { prefix_mismatch_behavior: "drop_block" } };
    expect(await send({ ...nextBody, ...overrides, thinking })).toMatchObject({ status: 200 });
  }
});

test("sticky_refusal refuses every request that contains the refused message", async () => {
  const send = await createSender("anthropic", { profile: "anthropic" });
  const refusedMessage = { role: "user", content: "forbidden" };
  await send({ messages: [refusedMessage] }, (request) => request.finish({ reason: "refusal" }));
  expect(await send({ messages: [refusedMessage, userMessage] })).toMatchObject({
    status: 200,
    rule: "sticky_refusal",
    body: { stop_reason: "refusal" },
  });
  expect(await send({ messages: [userMessage] })).toMatchObject({ body: { stop_reason: "end_turn" } });
});

test("contextWindow accepts a request of exactly that size, and sends llama.cpp's error for a larger one", async () => {
  const send = await createSender("chat", { profile: "llama.cpp", contextWindow: 10 });
  expect(await send({ messages: [{ ...userMessage, content: "a".repeat(40) }] })).toMatchObject({
    status: 200,
  });
  expect(await send({ messages: [{ ...userMessage, content: "a".repeat(80) }] })).toMatchObject({
    status: 400,
    body: { error: { type: "exceed_context_size_error", n_prompt_tokens: 20, n_ctx: 10 } },
  });
});

test("fail sends a raw body or an error code", async () => {
  const send = await createSender("chat", {});
  const body = [{ error: { message: "no" } }];
  expect(await send({ messages: [userMessage] }, (request) => request.fail(400, { body }))).toMatchObject({
    body,
  });
  expect(
    await send({ messages: [userMessage] }, (request) => request.fail(429, { code: "insufficient_quota" })),
  ).toMatchObject({
    body: { error: { type: "insufficient_quota", code: "insufficient_quota" } },
  });
});

test("an unknown profile or rule throws", async () => {
  await expect(createScriptedProvider({ profile: "other" as never })).rejects.toThrow(
    'Unknown profile "other"',
  );
  await expect(createScriptedProvider({ rules: { other: true } as never })).rejects.toThrow(
    'Unknown rule "other"',
  );
});

describe.each(clients)("$name", ({ format, connect }) => {
  async function streamParts(respond: (request: ModelRequest) => unknown, options?: RuleOptions) {
    const { provider, model } = await startProvider(options);
    model.respondWith(respond);
    const tools = createTools(provider.toolUrl);
    const result = streamText({
      model: connect(provider.modelUrl),
      tools,
      prompt: "go",
      maxRetries: 0,
      onError() {},
    });
    const parts = await Array.fromAsync(result.fullStream);
    return {
      parts,
      finish: parts.find((part) => part.type === "finish-step"),
      error: parts.find((part) => part.type === "error")?.error,
    };
  }

  test("completes a tool round trip under the profile strict", async () => {
    const { provider, model } = await startProvider({ profile: "strict" });
    model.autoRelease();
    model.respondWith((request) => {
      if (model.requests.length > 1) return request.reply("Done");
      request.toolCall();
      request.finish();
    });
    const tools = createTools(provider.toolUrl);
    const result = await generateText({
      model: connect(provider.modelUrl),
      tools,
      prompt: "go",
      stopWhen: () => false,
    });
    expect(result.text).toBe("Done");
  });

  test.each(["content_filter", "refusal"] as const)("maps %s to a filtered response", async (reason) => {
    expect((await streamParts((request) => request.reply("No", { reason }))).finish?.finishReason).toBe(
      "content-filter",
    );
  });

  test.each(["error", "abort", "insufficient_system_resource"] as const)(
    "maps %s to an abnormal finish",
    async (reason) => {
      expect((await streamParts((request) => request.reply("Ha", { reason }))).finish?.finishReason).toMatch(
        /^(error|other)$/,
      );
    },
  );

  test("reports cached, cache-write and reasoning tokens, or no usage", async () => {
    const usage = {
      inputTokens: 100,
      outputTokens: 50,
      cachedTokens: 60,
      cacheWriteTokens: 30,
      reasoningTokens: 20,
    };
    expect(
      (await streamParts((request) => request.keepAlive().reply("OK", { usage }))).finish?.usage,
    ).toMatchObject({
      inputTokens: 100,
      outputTokens: 50,
      inputTokenDetails: { cacheReadTokens: 60, cacheWriteTokens: format === "gemini" ? undefined : 30 },
      outputTokenDetails: { reasoningTokens: 20 },
    });
    const { finish } = await streamParts((request) => request.reply("OK", { usage: null }));
    expect(finish?.usage.outputTokens).toBe(format === "anthropic" ? 0 : undefined);
  });

  test("truncates a tool call before its first argument byte", async () => {
    const { parts, finish } = await streamParts((request) => {
      request.toolCall({ partial: 0 });
      request.finish({ reason: "length" });
    });
    expect(finish?.finishReason).toBe("length");
    expect(JSON.stringify(parts)).not.toContain("ticket_");
    expect(parts.some(({ type }) => type === "tool-input-start")).toBe(format !== "gemini");
  });

  test("sendInvalidEvent fails the client's validation", async () => {
    const { error } = await streamParts((request) => request.text("Ha").sendInvalidEvent().finish());
    expect(error).toMatchObject({ name: "AI_TypeValidationError" });
  });

  test("reports an overflow with status 400, or in an accepted stream", async () => {
    const message = expect.stringMatching(/too long|maximum context length|exceeds the/);
    expect((await streamParts(() => {}, { contextWindow: 1 })).error).toMatchObject({
      statusCode: 400,
      message,
    });
    expect((await streamParts((request) => request.accept().failWithOverflow())).error).toMatchObject({
      message,
    });
  });
});
