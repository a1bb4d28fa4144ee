import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, createPlainLangChainAgent } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { TurnEndReason } from "@midturn/protocol";
import { createLoop } from "@midturn/sdk-server/loop";
import { ToolLoopAgent } from "ai";
import { onTestFinished } from "vitest";
import { startHost } from "../../packages/sdk-server/src/testing/test-host.js";
import { models } from "./testing/agent-host.js";

const modelIds = { anthropic: "claude-sonnet-4-5", openai: "gpt-5", "openai-compatible": "scripted" };

function createModel({ provider, baseUrl }) {
  if (provider === "google")
    return createGoogleGenerativeAI({ baseURL: baseUrl, apiKey: "dummy" })("gemini-3-pro");
  return models[provider.replace("openai-", "")](baseUrl);
}

const harnessFactories = {
  loop: (options) => createLoop({ ...options, model: createModel(options.model) }),
  pi: (options) => createPi({ ...options, agent: () => createPlainPiAgent(options) }),
  langchain: async (options) =>
    createLangChain({
      ...options,
      needsApproval: () => false,
      agent: await createPlainLangChainAgent(options),
    }),
  "ai-sdk": ({ model, instructions, ...options }) =>
    createAiSdk({ ...options, agent: new ToolLoopAgent({ model: createModel(model), instructions }) }),
};

export const harnessNames = Object.keys(harnessFactories);

/** The pairs of a harness and a provider that it supports. Each provider has its own wire format. */
export const combinations = [
  ...harnessNames.flatMap((name) => Object.keys(modelIds).map((provider) => [name, provider])),
  ["loop", "google"],
  ["ai-sdk", "google"],
];

export const pngBase64 =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** The results of the MCP tool `lookup`, by its argument `result`. */
export const toolResults = {
  text: { content: [{ type: "text", text: "12 tickets" }] },
  empty: { content: [] },
  emptyError: { content: [], isError: true },
  blank: { content: [{ type: "text", text: " \n" }] },
  surrogate: { content: [{ type: "text", text: "truncated \ud83d" }] },
  image: { content: [{ type: "image", mimeType: "image/png", data: pngBase64 }] },
  imageError: { content: [{ type: "image", mimeType: "image/png", data: pngBase64 }], isError: true },
};

const inputSchema = {
  type: "object",
  anyOf: [
    { properties: { result: { type: "string" } }, required: ["result"] },
    { properties: { orderId: { type: "number" } } },
  ],
};

async function startMcpServer() {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const serverInfo = { name: "orders", version: "1" };
    const result = {
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo },
      "tools/list": { tools: [{ name: "lookup", description: "Finds an order.", inputSchema }] },
      "tools/call": toolResults[params?.arguments?.result] ?? toolResults.text,
    }[method];
    const outcome = result ? { result } : { error: { code: -32601, message: "Method not found" } };
    response.writeHead(200, { "content-type": "application/json" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

/** Starts a scripted provider with `ruleOptions` and an MCP server. `start` starts a host that uses both. */
export async function startServers(ruleOptions) {
  const provider = await createScriptedProvider(ruleOptions);
  onTestFinished(() => provider.close());
  const model = provider.route(() => true);
  const mcpServers = { orders: { url: await startMcpServer(), approval: "never" } };

  async function start(harnessName, providerName, { store, ...options } = {}) {
    const modelOptions = { provider: providerName, id: modelIds[providerName], baseUrl: provider.modelUrl };
    const harness = await harnessFactories[harnessName]({
      model: modelOptions,
      mcpServers,
      maxRetries: 0,
      ...options,
    });
    const host = await startHost({ harness, store });

    /** Answers a new message's requests with `responders`, then with "Done.". Returns the end reason and failure. */
    async function runTurn(text, ...responders) {
      model.respondWith((request) =>
        (responders.shift() ?? ((finalRequest) => finalRequest.reply("Done.")))(request),
      );
      const { id } = await host.send(crypto.randomUUID(), {
        content: [{ part: { case: "text", value: text } }],
      });
      let turnId;
      const { reason, failure } = await host.waitForMatchingEvent(({ case: kind, value }) => {
        if (kind === "turnStarted" && value.messageIds.includes(id)) turnId = id;
        return kind === "turnEnded" && turnId;
      });
      return [TurnEndReason[reason], failure?.message].filter(Boolean).join(": ");
    }
    return { ...host, runTurn };
  }
  return { model, start };
}

/** Returns a responder that sends signed reasoning and `calls`, and first steers the turn with each of `steers`. */
export const respondWithCalls =
  (calls, { host, steers = [] } = {}) =>
  async (request) => {
    for (const steer of steers) await host.send(steer);
    request.reasoning("I need the order.");
    for (const call of calls) request.toolCall({ name: "lookup", arguments: { result: "text" }, ...call });
    request.finish();
  };
