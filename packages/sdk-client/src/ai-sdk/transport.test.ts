import { Chat } from "@ai-sdk/react";
import { Receipt, Steering, StepOutcome, ToolOutcome, TurnEndReason, textOf } from "@midturn/protocol";
import { HarnessError } from "@midturn/sdk-server";
import {
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  uiMessageChunkSchema,
  validateUIMessages,
} from "ai";
import { expect, it, onTestFinished, vi } from "vitest";
import { startHost } from "../../../sdk-server/src/testing/test-host.js";
import { createClient } from "../index.js";
import { createChatTransport, loadUIMessages } from "./index.js";

const capabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.HISTORY,
  mediaTypes: ["text/*"],
  options: { model: { choices: ["small", "large"] } },
  features: ["reports_steps", "approvals", "input_requests", "rewind", "history_import"],
};
const createDeliveryReport = (messages) => ({ type: "delivered", messageIds: messages.map(({ id }) => id) });
const createToolCall = (id) => ({ type: "toolCall", id, name: "find", arguments: '{"query":"x"}' });
const createToolResult = (callId, output) => ({
  type: "toolResult",
  callId,
  outcome: ToolOutcome.OK,
  output,
});
const stepBoundaryReports = [{ type: "stepEnded" }, { type: "stepStarted" }];
const echoInput = (turn) =>
  turn.emit({ type: "text", text: `${turn.options.model}: ${textOf(turn.input[0])}` });

/** Formats messages as one line each, without step boundaries. */
const describeMessages = (messages) =>
  messages.map(({ role, parts }) => {
    const visibleParts = parts.filter(({ type }) => type !== "step-start");
    return `${role}: ${visibleParts.map((part) => part.text ?? `[${[part.type, part.state].join(" ").trim()}]`).join(" ")}`;
  });

/** Starts a host whose turns call `run` in an open step. The AI SDK's own schemas validate every chunk and message. */
async function startChatHost(run) {
  const harness = {
    capabilities,
    run: (turn) => turn.emit({ type: "stepStarted" }, createDeliveryReport(turn.input)).then(() => run(turn)),
  };
  const { url } = await startHost({ harness });
  const client = createClient({ url, token: "owner" });
  const validateChunks = (stream) =>
    stream?.pipeThrough(
      new TransformStream({
        async transform(chunk, controller) {
          expect(await uiMessageChunkSchema().validate(chunk)).toMatchObject({ success: true });
          controller.enqueue(chunk);
        },
      }),
    ) ?? null;

  function createChat(options = {}) {
    const baseTransport = createChatTransport({ client: createClient({ url, token: "owner" }) });
    const transport = {
      ...baseTransport,
      sendMessages: (request) => baseTransport.sendMessages(request).then(validateChunks),
      reconnectToStream: (request) => baseTransport.reconnectToStream(request).then(validateChunks),
    };
    const chat = new Chat({ id: "chat", transport, ...options });
    onTestFinished(() => validateUIMessages({ messages: chat.messages }));
    return chat;
  }
  async function expectConversation(chat, expectedLines) {
    await expect
      .poll(() => [chat.status, chat.error, ...describeMessages(chat.messages)])
      .toEqual(["ready", undefined, ...expectedLines]);
    const storedMessages = await validateUIMessages({
      messages: await loadUIMessages(client.session("chat")),
    });
    expect(describeMessages(storedMessages)).toEqual(expectedLines);
  }
  return { session: client.session("chat"), createChat, expectConversation };
}

it("streams every kind of part, a discarded step and a steer", async () => {
  const { session, createChat, expectConversation } = await startChatHost(async (turn) => {
    await turn.emit({ type: "text", text: "lost" });
    await turn.waitForSteer();
    await turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED }, { type: "stepStarted" });
    await turn.emit(
      { type: "reasoning", text: "hm" },
      createToolCall("c"),
      createToolResult("c", "found"),
      ...stepBoundaryReports,
    );
    await turn.emit(
      createDeliveryReport(await turn.take()),
      { type: "text", text: "Done." },
      { type: "source", id: "s", url: "https://example.com" },
      { type: "file", file: { mediaType: "text/plain", data: Buffer.from("file") } },
      { type: "data", name: "weather", value: { celsius: 3 } },
    );
  });
  const onToolCall = vi.fn();
  const chat = createChat({ onToolCall });
  void chat.sendMessage({
    text: "open",
    files: [{ type: "file", mediaType: "text/plain", url: "data:text/plain,a" }],
  });
  await expect.poll(() => describeMessages(chat.messages)).toContain("assistant: lost");
  session.send("steer");

  await expectConversation(chat, [
    "user: [file] open",
    "assistant: hm [tool-find output-available] [steering-message] Done. [source-url] [file] [data-weather]",
  ]);
  expect(chat.lastMessage.parts.at(-2).url).toBe(`data:text/plain;base64,${btoa("file")}`);
  expect(onToolCall).not.toHaveBeenCalled();
});

it("continues after an approval and a denial", async () => {
  const { createChat, expectConversation } = await startChatHost(async (turn) => {
    await turn.emit({ type: "text", text: "Calling." }, createToolCall("a"), createToolCall("b"));
    await Promise.all(
      ["a", "b"].map(async (id) => (await turn.approve(id)) && turn.emit(createToolResult(id, "ran"))),
    );
    await turn.emit(...stepBoundaryReports, { type: "text", text: "Done." });
  });
  const chat = createChat({ sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
  await chat.sendMessage({ text: "open" });
  const approvals = chat.lastMessage.parts.flatMap(({ approval }) => approval ?? []);
  expect(approvals).toHaveLength(2);
  for (const [index, { id }] of approvals.entries())
    await chat.addToolApprovalResponse({ id, approved: index === 0 });

  await expectConversation(chat, [
    "user: open",
    "assistant: Calling. [tool-find output-available] [tool-find output-denied] Done.",
  ]);
});

it("cancels an open approval when the user sends another message", async () => {
  const { session, createChat } = await startChatHost(async (turn) => {
    if (textOf(turn.input[0]) !== "open") return echoInput(turn);
    await turn.emit(createToolCall("c"));
    await turn.approve("c");
  });
  const chat = createChat();
  await chat.sendMessage({ text: "open" });
  await chat.sendMessage({ text: "never mind" });
  expect(describeMessages(chat.messages).at(-1)).toBe("assistant: small: never mind");
  expect(describeMessages(await loadUIMessages(session))).toContain("assistant: [tool-find output-error]");
});

it("loads a held message after the conversation", async () => {
  const { session, createChat } = await startChatHost((turn) =>
    turn.emit({ type: "text", text: "So far" }).then(turn.waitForSteer),
  );
  const chat = createChat();
  void chat.sendMessage({ text: "open" });
  await expect.poll(() => chat.status).toBe("streaming");
  await session.send("later", { mode: "queue" }).acknowledged();
  await session.stop();
  expect(describeMessages(await loadUIMessages(session))).toEqual([
    "user: open",
    "assistant: So far",
    "user: later",
  ]);
});

it("runs a client-side tool once", async () => {
  const { createChat, expectConversation } = await startChatHost(async (turn) => {
    await turn.emit(createToolCall("c"));
    const { value } = await turn.requestInput("c", { schema: {} });
    await turn.emit(createToolResult("c", value), ...stepBoundaryReports, { type: "text", text: value });
  });
  const onToolCall = vi.fn(
    ({ toolCall: { toolCallId } }) => void chat.addToolOutput({ toolCallId, output: "Paris" }),
  );
  const chat = createChat({ onToolCall, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls });
  await chat.sendMessage({ text: "open" });
  await expectConversation(chat, ["user: open", "assistant: [tool-find output-available] Paris"]);
  expect(onToolCall).toHaveBeenCalledOnce();
});

it("imports earlier messages, and then regenerates and edits with the options in body", async () => {
  const { createChat, expectConversation } = await startChatHost(echoInput);
  const toolPart = {
    type: "tool-find",
    toolCallId: "c",
    state: "output-available",
    input: {},
    output: { count: 1 },
  };
  const chat = createChat({
    messages: [
      { id: "old", role: "user", parts: [{ type: "text", text: "earlier" }] },
      {
        id: "reply",
        role: "assistant",
        parts: [toolPart, { type: "step-start" }, { type: "text", text: "One." }],
      },
    ],
  });
  const history = ["user: earlier", "assistant: [tool-find output-available] One."];
  await chat.sendMessage({ text: "first" }, { body: { model: "large", unrelated: "x" } });
  await expectConversation(chat, [...history, "user: first", "assistant: large: first"]);
  await chat.regenerate({ body: { model: "small" } });
  await expectConversation(chat, [...history, "user: first", "assistant: small: first"]);
  await chat.sendMessage({ text: "edited", messageId: chat.messages[2].id });
  await expectConversation(chat, [...history, "user: edited", "assistant: small: edited"]);
  await chat.sendMessage({ text: "restart", messageId: "old" });
  await expectConversation(chat, ["user: restart", "assistant: small: restart"]);
});

it("resumes a running turn in a second chat, and stop() on that chat ends the turn", async () => {
  const { session, createChat, expectConversation } = await startChatHost(async (turn) => {
    await turn.emit({ type: "text", text: "So far" });
    await turn.waitForSteer();
  });
  const chat = createChat();
  void chat.sendMessage({ text: "open" });
  await expect.poll(() => describeMessages(chat.messages)).toContain("assistant: So far");

  const reloadedChat = createChat({ messages: await loadUIMessages(session) });
  void reloadedChat.resumeStream();
  await expect.poll(() => reloadedChat.status).toBe("streaming");
  // The second resume aborts the first, which must not stop the turn.
  void reloadedChat.resumeStream();
  await expect.poll(() => reloadedChat.status).toBe("streaming");
  expect((await session.get()).turn.stopping).toBeUndefined();

  await reloadedChat.stop();
  for (const stoppedChat of [chat, reloadedChat])
    await expectConversation(stoppedChat, ["user: open", "assistant: So far"]);
  expect((await session.get()).transcript.at(-1).entry.value.reason).toBe(TurnEndReason.STOPPED);
});

it("reports a failed turn as the chat's error", async () => {
  const { createChat } = await startChatHost(() =>
    Promise.reject(new HarnessError("provider_refused", "No credit.")),
  );
  const chat = createChat();
  await chat.sendMessage({ text: "open" });
  expect([chat.status, chat.error.message]).toEqual(["error", expect.stringContaining("No credit.")]);
});
