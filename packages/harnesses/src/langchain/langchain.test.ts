import { FakeListChatModel } from "@langchain/core/utils/testing";
import { MemorySaver } from "@langchain/langgraph";
import { Fallback, MessageState, Timing, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { createDeepAgent } from "deepagents";
import {
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  modelFallbackMiddleware,
  piiMiddleware,
  summarizationMiddleware,
  tool,
  toolStrategy,
} from "langchain";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import {
  answerApproval,
  callTools,
  createChatModel,
  createTextPart,
  formatConversation,
  startAgent,
  stopTurn,
} from "../../../../test/steps/testing/agent-host.js";
import { createLangChain, steeringMiddleware } from "./index.js";

const threadConfig = { configurable: { thread_id: "/s" } };

async function startTurn(createTestAgent, getAgentParams = () => ({})) {
  const checkpointer = new MemorySaver();
  let agent;
  const fixture = await startAgent((provider) => {
    agent = createTestAgent({
      model: createChatModel(provider),
      middleware: [steeringMiddleware()],
      checkpointer,
      ...getAgentParams(provider),
    });
    const mcpServers = { work: { url: provider.mcpUrl, approval: "never" } };
    return createLangChain({ agent, mcpServers, needsApproval: () => false, maxRetries: 0 });
  });
  const getStateLines = async () =>
    (await agent.getState(threadConfig)).values.messages.map(({ type, text }) => `${type}: ${text}`);
  await fixture.host.send("open");
  return { ...fixture, agent, checkpointer, getStateLines };
}

describe.each(Object.entries({ createAgent, createDeepAgent }))("%s", (_, createTestAgent) => {
  it("stores steers in the state as separate messages, after the unchanged tool result", async () => {
    const { host, model, getStateLines } = await startTurn(createTestAgent);
    const run = await (await callTools(model, {}))[0].started();
    await host.send("during the tool");
    run.release("12 tickets");
    const secondRequest = await model.nextRequest();
    await host.send("during the answer");
    secondRequest.reply("Done.");
    (await model.nextRequest()).reply("Noted.");
    await host.waitForEvent("turnEnded");
    expect(await getStateLines()).toEqual([
      ...["human: open", "ai: ", "tool: 12 tickets", "human: during the tool"],
      ...["ai: Done.", "human: during the answer", "ai: Noted."],
    ]);
  });

  it("adds results for the state's open tool calls after a stop", async () => {
    const { host, model, getStateLines } = await startTurn(createTestAgent);
    await (await callTools(model, {}))[0].started();
    await stopTurn(host);
    expect(await getStateLines()).toEqual([
      "human: open",
      "ai: ",
      expect.stringMatching(/^tool: .*cancelled/),
    ]);
  });

  it("removes a message that the provider refused from the state", async () => {
    const { host, model, getStateLines } = await startTurn(createTestAgent);
    (await model.nextRequest()).fail(400);
    await host.waitForEvent("turnEnded");
    expect(await getStateLines()).toEqual([]);
  });

  it("has no effect on a direct invocation", async () => {
    const { host, model, agent } = await startTurn(createTestAgent);
    model.respondWith((request) => request.reply("Hello."));
    await host.waitForEvent("turnEnded");
    const { messages } = await agent.invoke({ messages: "Hi" }, { configurable: { thread_id: "other" } });
    expect(messages.map(({ text }) => text)).toEqual(["Hi", "Hello."]);
  });
});

it("keeps a deep agent's files between turns, and deletes them with the session", async () => {
  const { host, model, checkpointer } = await startTurn(createDeepAgent);
  await callTools(model, {
    name: "write_file",
    arguments: { file_path: "/plan.md", content: "Archive tickets" },
  });
  expect((await host.waitForEvent("toolResult")).output).toContain("plan.md");
  (await model.nextRequest()).reply("Saved.");
  await host.waitForEvent("turnEnded");
  await host.send("again");
  await callTools(model, { name: "read_file", arguments: { file_path: "/plan.md" } });
  (await model.nextRequest()).reply("Read.");
  expect((await host.waitForEvent("toolResult", 2)).output).toContain("Archive tickets");

  await host.waitForEvent("turnEnded", 2);
  await host.rpc.deleteSession({ sessionId: "s" });
  await vi.waitFor(async () => expect(await checkpointer.getTuple(threadConfig)).toBeUndefined(), 20_000);
});

it("reverts a deep agent's files to their state before a rewound message", async () => {
  const { host, model, agent } = await startTurn(createDeepAgent);
  async function writeFile(path, turnCount) {
    await callTools(model, { name: "write_file", arguments: { file_path: path, content: "Text" } });
    (await model.nextRequest()).reply("Saved.");
    await host.waitForEvent("turnEnded", turnCount);
  }
  await writeFile("/kept.md", 1);
  await host.send("removed");
  await writeFile("/removed.md", 2);
  await host.send("edited", { replacesMessageId: "removed" });
  (await model.nextRequest()).reply("Done.");
  await expect.poll(async () => (await host.getSnapshot()).turn, { timeout: 20_000 }).toBeUndefined();
  expect(Object.keys((await agent.getState(threadConfig)).values.files)).toEqual(["/kept.md"]);
});

it("applies piiMiddleware to every new message and to each of its parts", async () => {
  const { host, model } = await startTurn(createAgent, () => ({
    middleware: [steeringMiddleware(), piiMiddleware("email")],
  }));
  const run = await (await callTools(model, {}))[0].started();
  await host.send("one@example.com");
  await host.send("parts", { content: ["To", "two@example.com"].map(createTextPart) });
  run.release("12 tickets");
  const request = await model.nextRequest();
  expect(request.userTexts).toEqual(["open", "[REDACTED_EMAIL]", "To", "[REDACTED_EMAIL]"]);
  request.reply("Done.");
  await host.waitForEvent("turnEnded");
  expect(await host.describeQueue()).toEqual([]);
  expect(model.requests).toHaveLength(2);
});

it("delivers a steer to the deep agent, and not to its subagent", async () => {
  const subagents = [
    { name: "helper", description: "Helps.", systemPrompt: "Help.", middleware: [steeringMiddleware()] },
  ];
  const { host, model } = await startTurn(createDeepAgent, () => ({ subagents }));
  await callTools(model, { name: "task", arguments: { description: "Count them", subagent_type: "helper" } });
  const subagentRequest = await model.nextRequest();
  await host.send("steer");
  subagentRequest.reply("Twelve.");
  const parentRequest = await model.nextRequest();
  expect(formatConversation(parentRequest)).toEqual([
    "user_text: open",
    "tool_call",
    "tool_result: Twelve.",
    "user_text: steer",
  ]);
  parentRequest.reply("Done.");
  expect(await host.waitForEvent("textDelta")).toMatchObject({ text: "Done." });
});

it("reports each attempt of modelFallbackMiddleware as a step", async () => {
  const { host, model } = await startTurn(createAgent, (provider) => ({
    middleware: [modelFallbackMiddleware(createChatModel(provider)), steeringMiddleware()],
  }));
  (await model.nextRequest()).fail(503);
  (await model.nextRequest()).reply("Done.");
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  expect(await host.getMessage("open")).toMatchObject({ step: 2 });
});

it("reports a structured response as a call and its result", async () => {
  const responseFormat = toolStrategy(z.object({ count: z.number() }));
  const { host, model } = await startTurn(createAgent, () => ({ responseFormat }));
  await callTools(model, { name: responseFormat[0].name, arguments: '{"count":12}' });
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  expect(await host.waitForEvent("toolResult")).toMatchObject({
    outcome: ToolOutcome.OK,
    output: '{"count":12}',
  });
});

it("fails a turn that pauses on a LangGraph interrupt, and names needsApproval", async () => {
  const { host, model } = await startTurn(createAgent, () => ({
    middleware: [humanInTheLoopMiddleware({ interruptOn: { scripted_tool: true } }), steeringMiddleware()],
  }));
  await callTools(model, {});
  expect((await host.waitForEvent("turnEnded")).failure.message).toContain("needsApproval");
  expect(model.toolRuns).toEqual([]);
});

it("passes each steer to later middleware", async () => {
  const { host, model } = await startTurn(createAgent, () => ({
    middleware: [steeringMiddleware(), piiMiddleware("email")],
  }));
  const run = await (await callTools(model, {}))[0].started();
  await host.send("one@example.com");
  run.release("12 tickets");
  const secondRequest = await model.nextRequest();
  expect(formatConversation(secondRequest).at(-1)).toBe("user_text: [REDACTED_EMAIL]");
  await host.send("two@example.com");
  secondRequest.reply("Done.");
  expect(formatConversation(await model.nextRequest()).at(-1)).toBe("user_text: [REDACTED_EMAIL]");
});

it("keeps redacted text out of later turns, also after a failed response", async () => {
  const { host, model } = await startTurn(createAgent, () => ({
    middleware: [steeringMiddleware(), piiMiddleware("email", { applyToToolResults: true })],
  }));
  const run = await (await callTools(model, {}))[0].started();
  await host.send("one@example.com");
  run.release("Owner: owner@example.com");
  const failingRequest = await model.nextRequest();
  failingRequest.text("So far");
  await host.waitForEvent("textDelta");
  failingRequest.endEarly();
  await host.waitForEvent("turnEnded");
  expect(await host.getMessage("one@example.com")).toMatchObject({ state: MessageState.DELIVERED });

  model.respondWith((request) => request.reply("Done."));
  for (const [index, text] of ["two@example.com", "three@example.com", "last"].entries()) {
    await host.send(text);
    expect(await host.waitForEvent("turnEnded", index + 2)).toMatchObject({
      reason: TurnEndReason.COMPLETED,
    });
  }
  expect(model.requests.at(-1).userTexts).toEqual(["open", ...Array(3).fill("[REDACTED_EMAIL]"), "last"]);
  expect(JSON.stringify(model.requests.map(({ raw }) => raw.body))).not.toContain("@example.com");
});

it("does not deliver a steer that summarizationMiddleware replaced with a summary", async () => {
  const summarization = summarizationMiddleware({
    model: new FakeListChatModel({ responses: ["The user started a task."] }),
    trigger: { messages: 5 },
    keep: { messages: 1 },
  });
  const { host, model } = await startTurn(createAgent, () => ({
    middleware: [steeringMiddleware(), summarization],
  }));
  const run = await (await callTools(model, {}))[0].started();
  await host.send("summarized", { fallback: Fallback.FAIL });
  await host.send("kept");
  run.release("12 tickets");
  (await model.nextRequest()).reply("Done.");
  await host.waitForEvent("turnEnded");
  expect(await host.describeQueue()).toEqual(["summarized FAILED"]);
  expect(await host.getMessage("kept")).toMatchObject({ state: MessageState.DELIVERED });
});

it("fails a message if middleware ends the agent before the model request", async () => {
  const guard = createMiddleware({
    name: "Guard",
    beforeAgent: { canJumpTo: ["end"], hook: () => ({ jumpTo: "end" }) },
  });
  const { host, model } = await startTurn(createAgent, () => ({ middleware: [steeringMiddleware(), guard] }));
  await host.waitForEvent("turnEnded");
  expect(await host.describeQueue()).toEqual(["open FAILED"]);
  expect(model.requests).toEqual([]);
});

it("keeps a deep agent's files after a NOW steer, without a checkpointer", async () => {
  const { host, model } = await startTurn(createDeepAgent, () => ({ checkpointer: undefined }));
  await callTools(model, {
    name: "write_file",
    arguments: { file_path: "/plan.md", content: "Archive tickets" },
  });
  await model.nextRequest();
  await host.send("now", { timing: Timing.NOW });
  await callTools(model, { name: "read_file", arguments: { file_path: "/plan.md" } });
  expect((await host.waitForEvent("toolResult", 2)).output).toContain("Archive tickets");
});

it("throws for an agent without steeringMiddleware", () => {
  const agent = createAgent({ model: createChatModel({ modelUrl: "http://127.0.0.1:1" }) });
  expect(() => createLangChain({ agent })).toThrow("steeringMiddleware()");
});

it("requests one approval for a tool that invokes another tool", async () => {
  const schema = z.object({});
  const innerTool = tool(() => "inner result", { name: "inner", description: "Inner tool.", schema });
  const outerTool = tool((_, config) => innerTool.invoke({}, config), {
    name: "outer",
    description: "Outer tool.",
    schema,
  });
  const { host, model } = await startAgent((provider) => {
    const agent = createAgent({
      model: createChatModel(provider),
      tools: [outerTool],
      middleware: [steeringMiddleware()],
    });
    return createLangChain({ agent });
  });
  await host.send("open");
  await callTools(model, { name: "outer", arguments: "{}" });
  await answerApproval(host, { approved: true });
  expect(await host.waitForEvent("toolResult")).toMatchObject({
    outcome: ToolOutcome.OK,
    output: "inner result",
  });
});
