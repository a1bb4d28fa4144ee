import { setTimeout as sleep } from "node:timers/promises";
import { ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { createLoop } from "@midturn/sdk-server/loop";
import { getToolContext } from "@midturn/sdk-server/steps";
import { tool } from "ai";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { callTools, formatConversation, models, startAgent, stopTurn } from "./testing/agent-host.js";
import { harnesses, startHarness } from "./testing/harnesses.js";
import { createTextResult, startMcpServer } from "./testing/mcp-server.js";

const schema = { type: "object", properties: { size: { type: "string", enum: ["S", "L"] } } };
const createElicitation = (message) => ({
  method: "elicitation/create",
  params: { message, requestedSchema: schema },
});
const readLastLine = async (model) => formatConversation(await model.nextRequest()).at(-1);

async function answerInput(host, value, ordinal = 1) {
  const request = await host.waitForEvent("inputRequested", ordinal);
  const answer = value === undefined ? { declined: true, note: "Not now." } : { json: JSON.stringify(value) };
  await host.rpc.answerInput({ sessionId: "s", inputId: request.id, ...answer });
  return request;
}

async function startCall(name, toolName, options) {
  const agent = await startHarness(name, options);
  await agent.host.send("open");
  await callTools(agent.model, { name: toolName, arguments: "{}" });
  return agent;
}

/** A tool for MCP revisions before 2026-07-28, which waits for the response to its elicitation. */
const legacyTool = {
  async run({ prompt = "Which size?" }, { mcpReq }) {
    const { action, content } = await mcpReq.send(createElicitation(prompt));
    return createTextResult(`${action} ${content?.size}`);
  },
};

/** A tool for MCP revision 2026-07-28, which returns two input requests in one result. */
const modernTool = {
  run(_, { mcpReq }) {
    if (mcpReq.requestState())
      return createTextResult(JSON.stringify([mcpReq.requestState(), mcpReq.inputResponses]));
    const inputRequests = { shirt: createElicitation("Which shirt?"), hat: createElicitation("Which hat?") };
    return { resultType: "input_required", inputRequests, requestState: "order-7" };
  },
};

async function startServer(protocol, options) {
  const server = await startMcpServer(
    { order: protocol === "modern" ? modernTool : legacyTool },
    { protocol },
  );
  return { server, mcpServers: { shop: { url: server.url, approval: "never", ...options } } };
}

describe.each(Object.keys(harnesses))("%s", (name) => {
  const createTwoInputTool = () =>
    vi.fn(async () => {
      const { requestInput } = getToolContext();
      const prompts = ["Which shirt?", "Which hat?"];
      return JSON.stringify(await Promise.all(prompts.map((prompt) => requestInput({ prompt, schema }))));
    });

  it("returns answers to a code tool, and sends a steer after its result", async () => {
    const { host, model } = await startCall(name, "own", { run: createTwoInputTool() });
    await host.waitForEvent("inputRequested");
    await host.send("steer");
    expect(await answerInput(host, { size: "S" })).toMatchObject({ prompt: "Which shirt?" });
    await answerInput(host, undefined, 2);
    expect(formatConversation(await model.nextRequest()).slice(-2)).toEqual([
      'tool_result: [{"type":"answered","value":{"size":"S"}},{"type":"declined","note":"Not now."}]',
      "user_text: steer",
    ]);
  });

  it("sends the model a code tool's answers after a crash, and does not run the tool again", async () => {
    const run = createTwoInputTool();
    const { host, model, crash } = await startCall(name, "own", { run });
    await answerInput(host, { size: "S" });
    await host.waitForEvent("inputRequested", 2);
    await answerInput(await crash(), { size: "L" }, 2);
    expect(await readLastLine(model)).toMatch(/^tool_result: .*shirt.*"S".*hat.*"L"/s);
    expect(run).toHaveBeenCalledOnce();
  });

  it("sends the model the result of a client's tool, also after a crash", async () => {
    const clientTools = { measure: { outputSchema: schema } };
    const { host, model, crash } = await startCall(name, "measure", { clientTools });
    expect(await host.waitForEvent("inputRequested")).toMatchObject({
      prompt: "",
      call: { name: "measure" },
    });
    const resumedHost = await crash();
    await answerInput(resumedHost, { size: "L" });
    expect(await readLastLine(model)).toBe('tool_result: {"size":"L"}');
    expect(await resumedHost.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.OK });
  });

  it("continues an MCP call of revision 2026-07-28 after a crash, with its requestState", async () => {
    const { server, mcpServers } = await startServer("modern");
    const { host, model, crash } = await startCall(name, "order", { mcpServers });
    await answerInput(host, { size: "S" });
    await host.waitForEvent("inputRequested", 2);
    await answerInput(await crash(), undefined, 2);
    const responses = { shirt: { action: "accept", content: { size: "S" } }, hat: { action: "decline" } };
    expect(await readLastLine(model)).toBe(`tool_result: ${JSON.stringify(["order-7", responses])}`);
    expect(server.calls).toHaveLength(2);
  });

  it("sends the model the answer to a legacy MCP elicitation after a crash, and does not call again", async () => {
    const { server, mcpServers } = await startServer("sessions");
    const { host, model, crash } = await startCall(name, "order", { mcpServers });
    await host.waitForEvent("inputRequested");
    await answerInput(await crash(), { size: "L" });
    expect(await readLastLine(model)).toMatch(/Which size.*"L"/s);
    expect(server.calls).toHaveLength(1);
  });

  it("cancels an input request on a stop", async () => {
    const { host } = await startCall(name, "own", { run: createTwoInputTool() });
    await host.waitForEvent("inputRequested");
    expect(await stopTurn(host)).toMatchObject({ reason: TurnEndReason.STOPPED });
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.CANCELLED });
  });
});

describe("MCP elicitation", () => {
  it("does not resend an answer after a crash during the MCP request that contained it", async () => {
    const started = Promise.withResolvers();
    const run = (input, context) =>
      context.mcpReq.requestState() ? new Promise(started.resolve) : modernTool.run(input, context);
    const server = await startMcpServer({ order: { run } }, { protocol: "modern" });
    const mcpServers = { shop: { url: server.url, approval: "never" } };
    const { host, model, crash } = await startCall("loop", "order", { mcpServers });
    for (const ordinal of [1, 2]) await answerInput(host, { size: "S" }, ordinal);
    await started.promise;
    const resumedHost = await crash();
    await model.nextRequest();
    expect(await resumedHost.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.UNKNOWN });
    expect(server.calls).toHaveLength(2);
  });

  it.each(["sessions", "sse"])("suspends timeoutMs during an input request over %s", async (protocol) => {
    const { mcpServers } = await startServer(protocol, { timeoutMs: 1000 });
    const { host, model } = await startCall("loop", "order", { mcpServers });
    await host.waitForEvent("inputRequested");
    await sleep(1100);
    await answerInput(host, { size: "S" });
    expect(await readLastLine(model)).toBe("tool_result: accept S");
  });

  it.each([
    ["sessions", [["Which size?"], ["Other?"]]],
    ["sse", [["Which size?"], []]],
  ])("never routes an input request to another session over %s", async (protocol, expectedPrompts) => {
    const { mcpServers } = await startServer(protocol);
    const { host, model } = await startCall("loop", "order", { mcpServers });
    await host.waitForEvent("inputRequested");
    await host.rpc.createSession({ sessionId: "other" });
    await host.send("other", { sessionId: "other" });
    await callTools(model, { name: "order", arguments: { prompt: "Other?" } });
    if (protocol === "sse") expect(await readLastLine(model)).toContain("cannot be routed");
    const listPrompts = async (sessionId) =>
      (await host.getSnapshot({ sessionId })).turn.inputRequests.map(({ prompt }) => prompt);
    await expect
      .poll(() => Promise.all(["s", "other"].map(listPrompts)), { timeout: 20_000 })
      .toEqual(expectedPrompts);
  });
});

it("lets the client run a loop tool that has no execute, and reports a refusal as an error", async () => {
  const tools = { locate: tool({ inputSchema: z.object({}), outputSchema: z.object({ city: z.string() }) }) };
  const { host, model } = await startAgent(({ modelUrl }) =>
    createLoop({ model: models.compatible(modelUrl), tools }),
  );
  await host.send("open");
  await callTools(model, { name: "locate", arguments: "{}" });
  expect(JSON.parse((await answerInput(host, undefined)).schema)).toMatchObject({ required: ["city"] });
  expect(await host.waitForEvent("toolResult")).toMatchObject({
    outcome: ToolOutcome.ERROR,
    output: expect.stringContaining("Not now."),
  });
});
