import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { ToolOutcome } from "@midturn/protocol";
import { openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { tool as aiTool, ToolLoopAgent } from "ai";
import { createAgent, tool } from "langchain";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import {
  answerApproval,
  callTools,
  createChatModel,
  createModelOptions,
  createTemporaryDirectory,
  createTextPart,
  formatConversation,
  models,
  startAgent,
  stopTurn,
} from "./testing/agent-host.js";
import { createTextResult, startMcpServer } from "./testing/mcp-server.js";

const png =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const image = { type: "image", data: png, mimeType: "image/png" };
const schema = z.object({});
const createScreenshotTools = () => ({
  screenshot: aiTool({
    inputSchema: schema,
    execute: () => png,
    toModelOutput: ({ output: data }) => ({
      type: "content",
      value: [{ type: "file", mediaType: "image/png", data: { type: "data", data } }],
    }),
  }),
});

/** Each harness has its own tool `screenshot`, which returns an image in the framework's format. */
const harnesses = {
  loop: ({ modelUrl }, mcpServers) =>
    createLoop({ model: models.compatible(modelUrl), mcpServers, tools: createScreenshotTools() }),
  "ai-sdk": ({ modelUrl }, mcpServers) =>
    createAiSdk({
      mcpServers,
      agent: new ToolLoopAgent({ model: models.compatible(modelUrl), tools: createScreenshotTools() }),
    }),
  langchain(provider, mcpServers) {
    const content = [{ type: "image_url", image_url: { url: `data:image/png;base64,${png}` } }];
    const tools = [tool(() => content, { name: "screenshot", description: "Returns an image.", schema })];
    const agent = createAgent({
      model: createChatModel(provider),
      tools,
      middleware: [steeringMiddleware()],
    });
    return createLangChain({ mcpServers, agent });
  },
  pi: (provider, mcpServers) =>
    createPi({
      mcpServers,
      agent() {
        const agent = createPlainPiAgent({ model: createModelOptions(provider) });
        const execute = async () => ({ content: [image] });
        const parameters = z.toJSONSchema(schema);
        agent.state.tools = [{ name: "screenshot", description: "Returns an image.", parameters, execute }];
        return agent;
      },
    }),
};

const createCall = (name) => ({ name, arguments: "{}" });
const createTools = (text = "done") => ({ work: { run: () => createTextResult(text) } });
const createAutoApprovedConfig = ({ url }, options) => ({ url, approval: "never", ...options });

/** Returns a `work` tool that waits for `finish`, and a promise for its start. */
function createBlockingTools() {
  const [started, result] = [Promise.withResolvers(), Promise.withResolvers()];
  const tools = { work: { run: () => started.resolve() ?? result.promise } };
  return { tools, started: started.promise, finish: () => result.resolve(createTextResult("done")) };
}

/** Starts a host whose sessions survive a restart with `start`, and sends a message. */
async function startTurn(mcpServers, createHarness = harnesses.loop, { isDurable = false } = {}) {
  const path = isDurable && `${createTemporaryDirectory()}/db`;
  const agent = await startAgent(
    (provider) => createHarness(provider, mcpServers),
    async () => (path ? { store: await openSqliteStore(path) } : {}),
  );
  await agent.host.send("open");
  return agent;
}

/** Answers the next request, and starts another turn. Returns that request. */
async function startNextTurn({ host, model }, ordinal = 1) {
  const request = await model.nextRequest();
  request.text("ok");
  request.finish();
  await host.waitForEvent("turnEnded", ordinal);
  await host.send(`message-${ordinal}`);
  return request;
}

describe.each(Object.entries(harnesses))("MCP tools on %s", (_, createHarness) => {
  it("sends the model structured content, with a note if it violates outputSchema", async () => {
    const outputSchema = { type: "object", properties: { count: { type: "number" } } };
    const createTool = (text, count) => ({
      outputSchema,
      run: () => ({ ...createTextResult(text), structuredContent: { count } }),
    });
    const server = await startMcpServer({
      summary: createTool("Counted.", 3),
      repeated: createTool('{ "count": 3 }', 3),
      invalid: createTool("Counted.", "three"),
    });
    const { model } = await startTurn({ work: createAutoApprovedConfig(server) }, createHarness);
    await callTools(model, ...["summary", "repeated", "invalid"].map(createCall));
    expect(formatConversation(await model.nextRequest()).slice(-3)).toEqual([
      'tool_result: Counted.\n{"count":3}',
      'tool_result: { "count": 3 }',
      expect.stringMatching(/does not match its outputSchema.*count.*\nCounted.\n{"count":"three"}$/),
    ]);
  });

  it.each(["chart", "screenshot"])("sends the model the image of %s as a file", async (name) => {
    const server = await startMcpServer({ chart: { run: () => ({ content: [image] }) } });
    const { host, model } = await startTurn({ work: { url: server.url } }, createHarness);
    await callTools(model, createCall(name));
    await answerApproval(host, { approved: true });
    const { output, files } = await host.waitForEvent("toolResult");
    expect(output).toBe("[File: (image/png, 70 bytes)]");
    const { data } = await host.rpc.getFile({ sessionId: "s", fileId: files[0].id });
    expect(data.toBase64()).toBe(png);

    const request = await model.nextRequest();
    expect(request.raw.body.split(png)).toHaveLength(2);
    const parts = request.json.messages
      .filter(({ role }) => role === "user")
      .flatMap(({ content }) => content);
    expect(parts).toContainEqual({ type: "image_url", image_url: { url: `data:image/png;base64,${png}` } });
  });

  it("is not limited by fetch's headersTimeout or bodyTimeout, for a JSON response or a stream", async () => {
    await fetch("data:,");
    const dispatcherKey = Symbol.for("undici.globalDispatcher.2");
    const dispatcher = globalThis[dispatcherKey];
    // The timers of fetch have a resolution of 1 s.
    const slowTool = { run: () => sleep(1600, createTextResult("done")) };
    const mcpServers = {
      json: createAutoApprovedConfig(await startMcpServer({ json: slowTool }, { enableJsonResponse: true })),
      stream: createAutoApprovedConfig(await startMcpServer({ stream: slowTool })),
    };
    const { model } = await startTurn(mcpServers, createHarness);
    const request = await model.nextRequest();
    globalThis[dispatcherKey] = new dispatcher.constructor({ headersTimeout: 1, bodyTimeout: 1 });
    onTestFinished(() => void Reflect.set(globalThis, dispatcherKey, dispatcher));
    for (const name of Object.keys(mcpServers)) request.toolCall(createCall(name));
    request.finish();
    expect(formatConversation(await model.nextRequest()).slice(-2)).toEqual(
      Array(2).fill("tool_result: done"),
    );
  });

  it("fails a call when its response stream drops", async () => {
    const { tools, started } = createBlockingTools();
    const server = await startMcpServer(tools);
    const callResponse = Promise.withResolvers();
    server.intercept = (method, response) => void (method === "tools/call" && callResponse.resolve(response));
    const { host, model } = await startTurn({ work: createAutoApprovedConfig(server) }, createHarness);
    await callTools(model, createCall("work"));
    await started;
    const response = await callResponse.promise;
    await expect.poll(() => response.headersSent).toBe(true);
    response.write(": keepalive\n\n", () => response.destroy());
    expect(await host.waitForEvent("toolResult")).toMatchObject({
      outcome: ToolOutcome.UNKNOWN,
      output: expect.stringContaining("the response stream closed"),
    });
    expect(server.calls).toEqual(["work"]);
  });

  it.each([503, 404])("keeps a call running when another session's tools/list gets %i", async (status) => {
    const { tools, started, finish } = createBlockingTools();
    const server = await startMcpServer(tools);
    const { host, model } = await startTurn({ work: createAutoApprovedConfig(server) }, createHarness);
    await callTools(model, createCall("work"));
    await started;
    server.intercept = (method, response) => method === "tools/list" && response.writeHead(status).end();
    await host.rpc.createSession({ sessionId: "other" });
    await host.send("other", { sessionId: "other", content: [createTextPart("other")] });
    expect((await model.nextRequest()).tools).toContain("unavailable_work");
    finish();
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.OK, output: "done" });
  });

  it("initializes once after the session expires during approvals, and runs each call once", async () => {
    const server = await startMcpServer(createTools());
    const { host, model } = await startTurn({ work: { url: server.url } }, createHarness);
    await callTools(model, ...["work", "work", "work"].map(createCall));
    await host.waitForEvent("approvalRequested", 3);
    server.sessions.clear();
    await Promise.all([1, 2, 3].map((ordinal) => answerApproval(host, { approved: true }, ordinal)));
    expect(formatConversation(await model.nextRequest()).slice(-3)).toEqual(
      Array(3).fill("tool_result: done"),
    );
    expect([server.calls.length, server.sessions.size]).toEqual([3, 1]);
  });

  it("runs without an unavailable server, and notifies the model and the user", async () => {
    const [notesServer, server] = [await startMcpServer(createTools()), await startMcpServer(createTools())];
    await notesServer.stop();
    const { host, model } = await startTurn(
      { notes: createAutoApprovedConfig(notesServer), work: createAutoApprovedConfig(server) },
      createHarness,
    );
    await callTools(model, createCall("work"));
    const request = await model.nextRequest();
    expect(formatConversation(request).at(-1)).toBe("tool_result: done");
    expect(request.raw.body).toContain('The MCP server \\"notes\\" is unavailable');
    const { name, json } = await host.waitForEvent("custom");
    expect({ name, ...JSON.parse(json) }).toEqual({
      name: "mcp_server_unavailable",
      server: "notes",
      message: expect.stringMatching(/"notes" is unavailable.*ECONNREFUSED/),
    });
  });

  it("keeps a resumed turn's approval while it waits for a server that starts late", async () => {
    const server = await startMcpServer(createTools());
    const mcpServers = { work: { url: server.url, required: true } };
    const { host, model, start } = await startTurn(mcpServers, createHarness, { isDurable: true });
    await callTools(model, createCall("work"));
    await host.waitForEvent("approvalRequested");
    await host.close();

    const rejected = Promise.withResolvers();
    server.intercept = (method, response) => {
      if (method === "initialize") rejected.resolve();
      return response.writeHead(503).end();
    };
    const resumedHost = await start();
    await rejected.promise;
    server.intercept = undefined;
    await answerApproval(resumedHost, { approved: true });
    expect(await resumedHost.waitForEvent("toolResult")).toMatchObject({
      outcome: ToolOutcome.OK,
      output: "done",
    });
    expect(server.calls).toEqual(["work"]);
  });
});

describe("an MCP connection", () => {
  it.each([
    ["timeoutMs", { timeoutMs: 200 }, ToolOutcome.UNKNOWN],
    ["a stop", {}, ToolOutcome.CANCELLED],
  ])("closes a call's response after %s", async (cause, options, outcome) => {
    const { tools, started } = createBlockingTools();
    const server = await startMcpServer(tools);
    const closed = Promise.withResolvers();
    server.intercept = (method, response) =>
      void (method === "tools/call" && closed.resolve(once(response, "close")));
    const { host, model } = await startTurn({ work: createAutoApprovedConfig(server, options) });
    await callTools(model, createCall("work"));
    await started;
    if (cause === "a stop") await stopTurn(host);
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome });
    await closed.promise;
  });

  it.each(["sessions", "modern", "sse"])(
    "lists every page, and a changed list, over %s",
    async (protocol) => {
      const tools = { ...createTools(), second: {}, hidden: {} };
      const server = await startMcpServer(tools, { protocol });
      const agent = await startTurn({ work: createAutoApprovedConfig(server, { excludeTools: ["hidden"] }) });
      await callTools(agent.model, createCall("work"));
      expect(await agent.host.waitForEvent("toolResult")).toMatchObject({ output: "done" });
      tools.added = {};
      expect((await startNextTurn(agent)).tools).toEqual(["screenshot", "work", "second"]);
      expect((await agent.model.nextRequest()).tools).toEqual(["screenshot", "work", "second", "added"]);
    },
  );

  it.each(["modern", "exits-on-probe"])("negotiates with the stdio server %s", async (mode) => {
    const args = [fileURLToPath(new URL("testing/revision-server.js", import.meta.url)), mode];
    const { host, model } = await startTurn({ work: { command: process.execPath, args, approval: "never" } });
    await callTools(model, createCall("work"));
    expect(await host.waitForEvent("toolResult")).toMatchObject({ output: "done" });
  });

  it("reports that a call did not run if the server stopped during its approval", async () => {
    const server = await startMcpServer(createTools());
    const { host, model } = await startTurn({ work: { url: server.url } });
    await callTools(model, createCall("work"));
    await host.waitForEvent("approvalRequested");
    await server.stop();
    await answerApproval(host, { approved: true });
    expect(await host.waitForEvent("toolResult")).toMatchObject({
      outcome: ToolOutcome.ERROR,
      output: expect.stringContaining("was not run"),
    });
  });

  it("shares one connection attempt between turns while a server hangs, and uses it once it responds", async () => {
    const server = await startMcpServer(createTools());
    const heldResponses = [];
    server.intercept = (_, response) => heldResponses.push(response);
    const agent = await startTurn({ work: createAutoApprovedConfig(server, { startupTimeoutMs: 1500 }) });
    // The attempt lasts three timeouts, so a fourth turn that waited would start another.
    for (const ordinal of [1, 2, 3, 4])
      expect((await startNextTurn(agent, ordinal)).tools).toContain("unavailable_work");
    expect(heldResponses).toHaveLength(1);
    server.intercept = undefined;
    heldResponses[0].writeHead(400).end();
    let ordinal = 5;
    await expect.poll(async () => (await startNextTurn(agent, ordinal++)).tools).toContain("work");
  });

  it("routes a resumed call to its original server after an outage, although another has the tool", async () => {
    const [firstServer, secondServer] = [
      await startMcpServer(createTools()),
      await startMcpServer(createTools()),
    ];
    const mcpServers = {
      first: { url: firstServer.url, startupTimeoutMs: 60_000 },
      second: { url: secondServer.url },
    };
    const { host, model, start } = await startTurn(mcpServers, harnesses.loop, { isDurable: true });
    await callTools(model, createCall("work"));
    await host.waitForEvent("approvalRequested");
    await host.close();
    await firstServer.stop();
    mcpServers.first.startupTimeoutMs = 500;

    const resumedHost = await start();
    await resumedHost.waitForEvent("custom");
    await firstServer.start();
    await answerApproval(resumedHost, { approved: true });
    expect(await resumedHost.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.OK });
    expect([firstServer.calls, secondServer.calls]).toEqual([["work"], []]);
  });

  it("redacts secrets from the error of a required server", async () => {
    const server = await startMcpServer(createTools());
    server.intercept = (_, response, request) => response.writeHead(422).end(`Bad URL ${request.url}`);
    const work = { url: `${server.url}?key=top secret`, secrets: { KEY: "top secret" }, required: true };
    const { host } = await startTurn({ work });
    expect((await host.waitForEvent("turnEnded")).failure.message).toMatch(
      /"work" is unavailable: HTTP 422.*key=\$\{KEY}$/,
    );
  });

  it("converts resources, links, audio, and images whose media type is wrong", async () => {
    const content = [
      { type: "resource", resource: { uri: "note://1", text: "Buy milk." } },
      { type: "resource", resource: { uri: "note://2", mimeType: "text/csv", blob: btoa("a,b") } },
      { type: "resource_link", uri: "note://3", name: "Plan", description: "The plan." },
      { type: "audio", mimeType: "audio/wav", data: btoa("RIFF") },
      { ...image, mimeType: "image/jpeg" },
      { ...image, data: btoa("not an image") },
    ];
    const server = await startMcpServer({ work: { run: () => ({ content }) } });
    const { host, model } = await startTurn({ work: createAutoApprovedConfig(server) });
    await callTools(model, createCall("work"));
    const { output, files } = await host.waitForEvent("toolResult");
    expect(output.split("\n").slice(0, 6)).toEqual([
      "[Resource: note://1]",
      "Buy milk.",
      "[File: note://2]",
      "a,b",
      "[Link: note://3 (Plan, The plan.)]",
      "[File: (audio/wav, 4 bytes)]",
    ]);
    expect(files.map(({ mediaType }) => mediaType)).toEqual([
      "audio/wav",
      "image/png",
      "application/octet-stream",
    ]);
    expect((await model.nextRequest()).raw.body).not.toContain(btoa("not an image"));
  });
});
