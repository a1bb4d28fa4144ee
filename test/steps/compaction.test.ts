import { cpSync } from "node:fs";
import { join } from "node:path";
import { createScriptedProvider, textOf } from "@midturn/conformance/provider";
import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, createPlainLangChainAgent, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { MessageState, TurnEndReason } from "@midturn/protocol";
import { createMemoryStore, openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { ToolLoopAgent } from "ai";
import { createAgent, createMiddleware, HumanMessage, piiMiddleware } from "langchain";
import { describe, expect, it, onTestFinished } from "vitest";
import { startHost } from "../../packages/sdk-server/src/testing/test-host.js";
import {
  createChatModel,
  createModelOptions,
  createTemporaryDirectory,
  createTextPart,
  models,
} from "./testing/agent-host.js";

const contextWindow = 2000;
const harnesses = {
  loop: ({ modelUrl }, options) => createLoop({ ...options, model: models.compatible(modelUrl) }),
  "ai-sdk": ({ modelUrl }, options) =>
    createAiSdk({ ...options, agent: new ToolLoopAgent({ model: models.compatible(modelUrl) }) }),
  pi: (provider, options) =>
    createPi({ ...options, agent: () => createPlainPiAgent({ model: createModelOptions(provider) }) }),
  langchain: async (provider, options) =>
    createLangChain({
      ...options,
      agent: await createPlainLangChainAgent({ model: createModelOptions(provider) }),
    }),
};

const getRequestText = (request) => request.items.map(textOf).join("\n");
const isSummaryRequest = (request) => getRequestText(request).includes("<conversation>");
const findMarkers = (text) => text.match(/message-\d+/g) ?? [];
/** Responds with a summary that keeps the marker of every message, so that a test can detect a lost message. */
const summarizeMarkers = (request) =>
  request.reply(`SUMMARY ${findMarkers(getRequestText(request)).join(" ")}`);

async function startSession(
  createHarness,
  options = {},
  { profile = "openai", store = createMemoryStore(), serverWindow = contextWindow } = {},
) {
  const provider = await createScriptedProvider();
  onTestFinished(() => provider.close());
  const model = provider.route(() => true, { profile, contextWindow: serverWindow });
  const summaries = provider.route(isSummaryRequest, { profile, contextWindow });
  model.respondWith((request) => request.reply("Done."));
  summaries.respondWith(summarizeMarkers);
  const mcpServers = { work: { url: provider.mcpUrl, approval: "never" } };
  const start = async (store) =>
    startHost({ store, harness: await createHarness(provider, { mcpServers, ...options }) });
  const host = await start(store);
  let turnCount = 0;

  /** Sends a numbered message, and returns a promise of its `turnEnded`. */
  async function runTurn(text = "x ".repeat(500)) {
    const id = `message-${++turnCount}`;
    await host.send(id, { content: [createTextPart(`${id} ${text}`)] });
    return host.waitForEvent("turnEnded", turnCount);
  }

  /** Runs turns until one requests a summary. Returns that request, unanswered. */
  async function runUntilSummaryRequest() {
    summaries.respondWith(undefined);
    const nextRequest = summaries.nextRequest({ timeoutMs: 60_000 });
    for (;;) {
      const turnEnded = runTurn();
      turnEnded.catch(() => {});
      const request = await Promise.race([nextRequest, turnEnded.then(() => undefined)]);
      if (request) return { request, turnEnded, messageId: `message-${turnCount}` };
    }
  }
  return { host, start, model, summaries, runTurn, runUntilSummaryRequest };
}

const listEntries = async (host, kind) =>
  (await host.getSnapshot({ pageSize: 1000 })).transcript.filter(({ entry }) => entry.case === kind);

describe.each(Object.entries(harnesses))("%s", (_, createHarness) => {
  it.each([
    ["after an overflow error, then ahead of the limit that it states", {}, 1],
    ["ahead of a configured contextWindow", { contextWindow }, 0],
  ])("compacts %s, and keeps every transcript entry", async (_, options, overflowCount) => {
    const { host, model, runTurn } = await startSession(createHarness, options, { profile: "llama.cpp" });
    const ids = Array.from({ length: 20 }, (_, index) => `message-${index + 1}`);
    for (const _ of ids) expect((await runTurn()).reason).toBe(TurnEndReason.COMPLETED);

    expect(model.refusals.filter(({ rule }) => rule === "context_overflow")).toHaveLength(overflowCount);
    expect((await listEntries(host, "message")).map(({ entry }) => entry.value.id)).toEqual(ids);
    expect(await listEntries(host, "step")).toHaveLength(ids.length);
    const compactions = await listEntries(host, "contextCompacted");
    expect(compactions.length).toBeGreaterThan(1);
    expect(compactions.at(-1).entry.value).toMatchObject({
      summary: expect.stringContaining("SUMMARY message-1 "),
      usage: { inputTokens: expect.any(Number) },
    });
    const acceptedRequests = model.requests.filter((request) => request.inputTokens <= contextWindow);
    expect(acceptedRequests).toHaveLength(ids.length);
    for (const [index, request] of acceptedRequests.entries()) {
      expect(findMarkers(getRequestText(request))).toEqual(ids.slice(0, index + 1));
      expect(textOf(request.items.at(-1))).toContain(`${ids[index]} ${"x ".repeat(499)}`);
    }
  });

  it("delivers steers that are sent during compaction unmodified and in order", async () => {
    const { host, model, summaries, runUntilSummaryRequest } = await startSession(createHarness);
    const { request, turnEnded, messageId } = await runUntilSummaryRequest();
    for (const id of ["first steer", "second steer"])
      expect((await host.send(id)).state).toBe(MessageState.STEERING);
    expect(getRequestText(request)).not.toContain(`${messageId} `);
    summaries.respondWith(summarizeMarkers);
    summarizeMarkers(request);

    expect((await turnEnded).reason).toBe(TurnEndReason.COMPLETED);
    const texts = model.requests
      .at(-1)
      .items.filter(({ type }) => type === "user_text")
      .map(textOf);
    expect(texts.slice(-3)).toEqual([expect.stringContaining(messageId), "first steer", "second steer"]);
  });

  it("summarizes a step that is larger than the window in chunks, also if summary requests overflow", async () => {
    const { model, summaries, runTurn } = await startSession(createHarness);
    const markers = Array.from({ length: 12 }, (_, index) => `message-${100 + index}`);
    model.autoRelease(markers.map((marker) => `${marker} ${"東京 ".repeat(400)}`).join(""));
    model.respondWith((request) => {
      if (model.requests.length > 1) return request.reply("Done.");
      request.toolCall({});
      request.finish();
    });

    expect((await runTurn("Run the tool.")).reason).toBe(TurnEndReason.COMPLETED);
    expect(summaries.refusals.length).toBeGreaterThan(0);
    expect(model.toolRuns).toHaveLength(1);
    expect(findMarkers(getRequestText(model.requests.at(-1)))).toEqual(["message-1", ...markers]);
  });

  it("fails a message that cannot fit with context_overflow, and keeps the history for the next", async () => {
    const { host, model, summaries, runTurn } = await startSession(
      createHarness,
      {},
      { profile: "llama.cpp" },
    );
    await runTurn();
    expect((await runTurn("y ".repeat(20_000))).failure.code).toBe("context_overflow");
    expect(await host.getMessage("message-2")).toMatchObject({
      state: MessageState.FAILED,
      mayHaveBeenSeen: false,
    });
    expect((await runTurn()).reason).toBe(TurnEndReason.COMPLETED);
    expect(summaries.requests).toEqual([]);
    expect(findMarkers(getRequestText(model.requests.at(-1)))).toEqual(["message-1", "message-3"]);
  });

  it("sends no request for a message that exceeds a configured contextWindow", async () => {
    const { host, model, runTurn } = await startSession(createHarness, { contextWindow });
    expect((await runTurn("y ".repeat(20_000))).failure).toMatchObject({
      code: "context_overflow",
      message: expect.stringContaining("contextWindow (2000)"),
    });
    expect(await host.getMessage("message-1")).toMatchObject({
      state: MessageState.FAILED,
      mayHaveBeenSeen: false,
    });
    expect(model.requests).toEqual([]);
    expect((await runTurn()).reason).toBe(TurnEndReason.COMPLETED);
  });

  it.each([
    ["is empty", (request) => request.reply("")],
    ["is refused", (request) => request.fail(400, { message: "The content policy forbids this request." })],
    ["is longer than the window", (request) => request.reply("z ".repeat(20_000))],
  ])("continues the session if every summary %s", async (_, respond) => {
    const { summaries, runTurn } = await startSession(createHarness);
    summaries.respondWith(respond);
    for (let index = 0; index < 14; index++) expect((await runTurn()).reason).toBe(TurnEndReason.COMPLETED);
    expect(summaries.requests.length).toBeGreaterThan(0);
  });

  it("loses no message in a crash during compaction", async () => {
    const [directory, copy] = [createTemporaryDirectory(), createTemporaryDirectory()];
    const store = openSqliteStore(join(directory, "midturn.db"));
    const { host, start, model, summaries, runUntilSummaryRequest } = await startSession(
      createHarness,
      {},
      { store },
    );
    const { messageId } = await runUntilSummaryRequest();
    await host.send("message-99");
    // Copies the database files in the state that a crash at this point would leave.
    cpSync(directory, copy, { recursive: true });
    summaries.respondWith(summarizeMarkers);

    const messageCount = Number(messageId.split("-")[1]);
    const restarted = await start(openSqliteStore(join(copy, "midturn.db")));
    expect((await restarted.waitForEvent("turnEnded", messageCount)).reason).toBe(TurnEndReason.COMPLETED);
    const ids = [...Array.from({ length: messageCount }, (_, index) => `message-${index + 1}`), "message-99"];
    expect(findMarkers(getRequestText(model.requests.at(-1)))).toEqual(ids);
    expect((await listEntries(restarted, "message")).map(({ entry }) => entry.value.id)).toEqual(ids);
  });
});

it("requests a deep agent's summary from its model", async () => {
  const { summaries, runTurn } = await startSession(
    async (provider) => {
      const agent = await createPlainLangChainAgent({ model: createModelOptions(provider), deep: true });
      return createLangChain({ agent, contextWindow });
    },
    {},
    { serverWindow: 100_000 },
  );
  for (let index = 0; index < 3; index++) await runTurn();
  expect(getRequestText(summaries.requests[0])).toContain("message-1");
});

describe("options", () => {
  it("uses a custom summarizer in place of the model", async () => {
    const summarize = async ({ transcript }) => `CUSTOM ${findMarkers(transcript).join(" ")}`;
    const { model, summaries, runTurn } = await startSession(harnesses.loop, { compaction: { summarize } });
    for (let index = 0; index < 10; index++) await runTurn();
    expect(summaries.requests).toEqual([]);
    expect(getRequestText(model.requests.at(-1))).toContain("CUSTOM message-1 message-2");
  });

  it("neither declares nor runs compaction with compaction: false", async () => {
    const { host, runTurn } = await startSession(harnesses.loop, { compaction: false });
    await runTurn("x ".repeat(3000));
    expect((await runTurn("x ".repeat(2000))).failure.code).toBe("context_overflow");
    expect((await host.getSnapshot()).capabilities.features).not.toContain("compaction");
  });

  it("aborts the summary request on a stop, and stores no summary", async () => {
    const { host, runUntilSummaryRequest } = await startSession(harnesses.loop);
    const { turnEnded, messageId } = await runUntilSummaryRequest();
    await host.rpc.stopTurn({ sessionId: "s", turnId: (await host.getSnapshot()).turn.id });
    expect((await turnEnded).reason).toBe(TurnEndReason.STOPPED);
    expect((await host.getMessage(messageId)).state).toBe(MessageState.HELD);
    expect(await listEntries(host, "contextCompacted")).toEqual([]);
  });
});

const emailAddress = "ann@example.com";
const redact = (messages) => JSON.parse(JSON.stringify(messages).replaceAll(emailAddress, "[REDACTED]"));
const redactingHarnesses = {
  prepareStep: ({ modelUrl }) =>
    createAiSdk({
      agent: new ToolLoopAgent({
        model: models.compatible(modelUrl),
        prepareStep: ({ messages }) => ({ messages: redact(messages) }),
      }),
    }),
  transformContext: (provider) =>
    createPi({
      agent: async () =>
        Object.assign(await createPlainPiAgent({ model: createModelOptions(provider) }), {
          transformContext: async (messages) => redact(messages),
        }),
    }),
  wrapModelCall(provider) {
    const redactMessage = (message) =>
      HumanMessage.isInstance(message)
        ? new HumanMessage({ id: message.id, content: redact(message.content) })
        : message;
    const redactor = createMiddleware({
      name: "Redactor",
      wrapModelCall: (request, handler) =>
        handler({ ...request, messages: request.messages.map(redactMessage) }),
    });
    return createLangChain({
      agent: createAgent({ model: createChatModel(provider), middleware: [steeringMiddleware(), redactor] }),
    });
  },
  piiMiddleware: (provider) =>
    createLangChain({
      agent: createAgent({
        model: createChatModel(provider),
        middleware: [steeringMiddleware(), piiMiddleware("email", { strategy: "redact" })],
      }),
    }),
};

it.each(Object.entries(redactingHarnesses))(
  "omits the text that %s redacts from summary requests",
  async (_, createHarness) => {
    const { model, summaries, runTurn } = await startSession(createHarness);
    for (let index = 0; index < 10; index++)
      await runTurn(`Write to ${emailAddress} about ${"x ".repeat(500)}`);
    expect(getRequestText(summaries.requests[0])).toContain("REDACTED");
    for (const request of [...summaries.requests, ...model.requests])
      expect(getRequestText(request)).not.toContain(emailAddress);
  },
);
