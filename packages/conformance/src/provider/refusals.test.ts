import { expect, test } from "vitest";
import { findPairingFaults } from "./index.js";
import { postJson, startProvider } from "./testing/clients.js";

const createUserMessage = (content: unknown) => ({ role: "user", content });
const createAssistantMessage = (content: unknown) => ({ role: "assistant", content });
const createTextBlock = (text: string) => ({ type: "text", text });
const userMessage = createUserMessage("go");

async function sendRequest(path: string, body: unknown) {
  const { provider, model } = await startProvider();
  model.respondWith((request) => request.reply());
  const response = await postJson(`${provider.modelUrl}/${path}`, body);
  return { model, status: response.status, body: await response.json() };
}

/** Asserts that `request` is refused under `rule`, or accepted if `rule` is null. */
async function expectRefusal(path: string, request: unknown, rule: string | null) {
  const { model, status, body } = await sendRequest(path, request);
  expect(model.refusals.map((refusal) => refusal.rule)).toEqual(rule ? [rule] : []);
  expect({ status, state: model.requests[0]?.state }).toEqual(
    rule ? { status: 400, state: "refused" } : { status: 200, state: "finished" },
  );
  if (rule)
    expect(body.error).toMatchObject({ type: "invalid_request_error", message: model.refusals[0]?.message });
}

const createToolUse = (id: string, input: unknown = {}) => ({ type: "tool_use", id, name: "t", input });
const createToolResult = (id: string, overrides = {}) => ({
  type: "tool_result",
  tool_use_id: id,
  content: "r",
  ...overrides,
});
const createThinking = (signature?: string) => ({ type: "thinking", thinking: "hm", signature });
const createImage = (type: string) => ({
  type: "image",
  source: { type: "base64", media_type: type, data: "AA==" },
});
const toolUseMessageA = createAssistantMessage([createToolUse("a")]);
const toolUseMessageAB = createAssistantMessage([createToolUse("a"), createToolUse("b")]);

test.each([
  [
    "text after the results",
    null,
    [
      userMessage,
      toolUseMessageAB,
      createUserMessage([createToolResult("b"), createToolResult("a"), createTextBlock("steer")]),
    ],
  ],
  [
    "consecutive user messages",
    null,
    [
      userMessage,
      userMessage,
      toolUseMessageAB,
      createUserMessage([createToolResult("a")]),
      createUserMessage([createToolResult("b")]),
      createUserMessage("steer"),
    ],
  ],
  [
    "consecutive assistant messages",
    null,
    [userMessage, toolUseMessageA, createAssistantMessage("and"), createUserMessage([createToolResult("a")])],
  ],
  ["an empty last assistant message", null, [userMessage, createAssistantMessage("")]],
  [
    "an empty result",
    null,
    [userMessage, toolUseMessageA, createUserMessage([createToolResult("a", { content: [] })])],
  ],
  ["a system message", null, [userMessage, { role: "system", content: [] }]],
  [
    "an unknown block",
    null,
    [
      userMessage,
      createAssistantMessage([{ type: "web_search_tool_result", content: { code: 1 } }]),
      userMessage,
    ],
  ],
  ["no messages", "no_messages", []],
  ["an unknown role", "malformed", [{ role: "tool", content: "r" }]],
  ["a trailing tool call", "unanswered_tool_call", [userMessage, toolUseMessageA]],
  [
    "a missing result",
    "unanswered_tool_call",
    [userMessage, toolUseMessageAB, createUserMessage([createToolResult("a")])],
  ],
  [
    "text before a result",
    "unanswered_tool_call",
    [userMessage, toolUseMessageA, createUserMessage([createTextBlock("steer"), createToolResult("a")])],
  ],
  [
    "text between results",
    "unanswered_tool_call",
    [
      userMessage,
      toolUseMessageAB,
      createUserMessage([createToolResult("a")]),
      userMessage,
      createUserMessage([createToolResult("b")]),
    ],
  ],
  ["a result with no call", "orphan_tool_result", [createUserMessage([createToolResult("a")])]],
  [
    "a duplicate tool result",
    "duplicate_tool_result",
    [userMessage, toolUseMessageA, createUserMessage([createToolResult("a"), createToolResult("a")])],
  ],
  [
    "a duplicate tool call id",
    "duplicate_id",
    [
      userMessage,
      toolUseMessageA,
      createUserMessage([createToolResult("a")]),
      toolUseMessageA,
      createUserMessage([createToolResult("a")]),
    ],
  ],
  ["an empty message", "empty_content", [userMessage, createAssistantMessage([]), userMessage]],
  [
    "an empty text block",
    "empty_content",
    [createUserMessage([createTextBlock(""), createImage("image/png")])],
  ],
  ["whitespace-only text", "empty_content", [createUserMessage(" \n")]],
  [
    "an empty error result",
    "empty_content",
    [
      userMessage,
      toolUseMessageA,
      createUserMessage([createToolResult("a", { content: "", is_error: true })]),
    ],
  ],
  [
    "unsigned thinking",
    "invalid_thinking",
    [userMessage, createAssistantMessage([createThinking(), createTextBlock("so")]), userMessage],
  ],
  [
    "an empty signature",
    "invalid_thinking",
    [userMessage, createAssistantMessage([createThinking(""), createTextBlock("so")]), userMessage],
  ],
  [
    "truncated arguments",
    "invalid_tool_call",
    [
      userMessage,
      createAssistantMessage([createToolUse("a", '{"ti')]),
      createUserMessage([createToolResult("a")]),
    ],
  ],
  [
    "an array as arguments",
    "invalid_tool_call",
    [
      userMessage,
      createAssistantMessage([createToolUse("a", [])]),
      createUserMessage([createToolResult("a")]),
    ],
  ],
  [
    "an id with an invalid character",
    "invalid_tool_call",
    [
      userMessage,
      createAssistantMessage([createToolUse("a|b")]),
      createUserMessage([createToolResult("a|b")]),
    ],
  ],
  [
    "a trailing thinking block",
    "invalid_prefill",
    [userMessage, createAssistantMessage([createThinking("s")])],
  ],
  ["trailing whitespace", "invalid_prefill", [userMessage, createAssistantMessage("so ")]],
  ["a TIFF image", "unsupported_media", [createUserMessage([createImage("image/tiff")])]],
])("Anthropic: %s results in refusal %s", (_, rule, messages) =>
  expectRefusal("messages", { model: "m", max_tokens: 1, messages }, rule),
);

const createToolCalls = (ids: string[], input: unknown = "{}") => ({
  ...createAssistantMessage(null),
  tool_calls: ids.map((id) => ({ id, type: "function", function: { name: "t", arguments: input } })),
});
const createToolMessage = (id: string) => ({ role: "tool", tool_call_id: id, content: "r" });

test.each([
  [
    "a message after the results",
    null,
    [
      userMessage,
      createToolCalls(["a", "b"]),
      createToolMessage("b"),
      createToolMessage("a"),
      userMessage,
      userMessage,
    ],
  ],
  ["empty text", null, [createUserMessage(""), createAssistantMessage(""), userMessage]],
  ["truncated arguments", null, [userMessage, createToolCalls(["a"], '{"ti'), createToolMessage("a")]],
  ["no messages", "no_messages", []],
  [
    "a missing result",
    "unanswered_tool_call",
    [userMessage, createToolCalls(["a", "b"]), createToolMessage("a")],
  ],
  [
    "a message between results",
    "unanswered_tool_call",
    [userMessage, createToolCalls(["a", "b"]), createToolMessage("a"), userMessage, createToolMessage("b")],
  ],
  ["a result with no call", "orphan_tool_result", [userMessage, createToolMessage("a")]],
  [
    "a duplicate tool result",
    "duplicate_tool_result",
    [userMessage, createToolCalls(["a"]), createToolMessage("a"), createToolMessage("a")],
  ],
  ["an empty tool_calls array", "invalid_tool_call", [userMessage, createToolCalls([]), userMessage]],
  ["no content", "empty_content", [userMessage, createAssistantMessage(null), userMessage]],
  ["an object as arguments", "malformed", [userMessage, createToolCalls(["a"], {}), createToolMessage("a")]],
])("Chat Completions: %s results in refusal %s", (_, rule, messages) =>
  expectRefusal("chat/completions", { model: "m", messages }, rule),
);

const createFunctionCall = (id: string, overrides = {}) => ({
  type: "function_call",
  call_id: id,
  name: "t",
  arguments: "{}",
  ...overrides,
});
const createFunctionOutput = (id: string) => ({ type: "function_call_output", call_id: id, output: "r" });

test.each([
  [
    "a message after the results",
    null,
    [
      userMessage,
      createFunctionCall("a"),
      createFunctionCall("b"),
      createFunctionOutput("b"),
      createFunctionOutput("a"),
      userMessage,
    ],
  ],
  [
    "a message before a result",
    null,
    [userMessage, createFunctionCall("a"), userMessage, createFunctionOutput("a")],
  ],
  ["no input", "no_messages", []],
  ["a missing result", "unanswered_tool_call", [userMessage, createFunctionCall("a"), userMessage]],
  ["a result with no call", "orphan_tool_result", [userMessage, createFunctionOutput("a")]],
  [
    "a duplicate item id",
    "duplicate_id",
    [
      userMessage,
      createFunctionCall("a", { id: "fc_1" }),
      createFunctionCall("a", { id: "fc_1" }),
      createFunctionOutput("a"),
    ],
  ],
  [
    "an object as arguments",
    "malformed",
    [userMessage, createFunctionCall("a", { arguments: {} }), createFunctionOutput("a")],
  ],
])("Responses: %s results in refusal %s", (_, rule, input) =>
  expectRefusal("responses", { model: "m", input }, rule),
);

test.each(["messages", "chat/completions", "responses"])("/%s rejects a malformed body", async (path) => {
  for (const body of ["{", "null", "[]", "{}"]) await expectRefusal(path, body, "malformed");
});

test("Responses resolves previous_response_id, unless that response had store: false", async () => {
  const { provider, model } = await startProvider();
  model.respondWith((request) => request.reply(`answer ${model.requests.length}`));
  const createResponse = async (body: object) =>
    (await postJson(`${provider.modelUrl}/responses`, { model: "m", ...body })).json();

  const first = await createResponse({ input: "one" });
  const second = await createResponse({ input: "two", previous_response_id: first.id });
  const third = await createResponse({ input: "three", previous_response_id: second.id, store: false });
  expect(model.requests[2]?.items).toMatchObject(
    ["one", "answer 1", "two", "answer 2", "three"].map((text) => ({ text })),
  );

  await createResponse({ input: "four", previous_response_id: third.id });
  await createResponse({
    input: [{ type: "item_reference", id: third.output[0].id }, userMessage],
    store: false,
  });
  expect(model.requests.slice(3)).toMatchObject(
    [400, 404].map((status) => ({ status, refusal: { rule: "unknown_reference" } })),
  );
});

test("findPairingFaults reports violations that a provider accepts", async () => {
  const input = [
    createFunctionCall("a"),
    userMessage,
    createFunctionOutput("a"),
    createFunctionOutput("a"),
    createFunctionOutput("x"),
    createFunctionCall("b"),
    createFunctionCall("b"),
  ];
  const { model } = await sendRequest("responses", { model: "m", input });
  expect(findPairingFaults(model.requests[0]?.items ?? [])).toEqual([
    "user input comes before the result of a",
    "tool result a appears twice",
    "tool result x has no call",
    "tool call b appears twice",
    "tool call b has no result",
  ]);
});

test("nextRequest rejects immediately if the request was refused", async () => {
  const { provider, model } = await startProvider();
  const requestPromise = model.nextRequest();
  await postJson(`${provider.modelUrl}/responses`, { model: "m", input: [createFunctionCall("a")] });
  await expect(requestPromise).rejects.toThrow(
    "refused the next request: No tool output found for function call a.",
  );
});
