import { setTimeout } from "node:timers/promises";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, createPlainLangChainAgent } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { MessageState, StepOutcome, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { createLoop } from "@midturn/sdk-server/loop";
import { jsonSchema, ToolLoopAgent } from "ai";
import { describe, expect, it, onTestFinished } from "vitest";
import { createTextPart, formatConversation, models, startAgent, stopTurn } from "./testing/agent-host.js";
import { startHarness } from "./testing/harnesses.js";

const apiKey = "key-of-no-known-format";
const createModel = ({ provider, id, baseUrl: baseURL }) =>
  provider === "openai-compatible"
    ? createOpenAICompatible({ name: "local", baseURL, apiKey, includeUsage: true })(id)
    : { anthropic: createAnthropic, openai: createOpenAI }[provider]({ baseURL, apiKey })(id);
const harnesses = {
  loop: (model, options) => createLoop({ ...options, model: createModel(model) }),
  "ai-sdk": (model, options) =>
    createAiSdk({ ...options, agent: new ToolLoopAgent({ model: createModel(model) }) }),
  pi: (model, options) => createPi({ ...options, agent: () => createPlainPiAgent({ model }) }),
  langchain: async (model, options) =>
    createLangChain({ ...options, agent: await createPlainLangChainAgent({ model }) }),
};
const modelIds = { anthropic: "claude-sonnet-4-5", openai: "gpt-5", "openai-compatible": "qwen3" };
const usage = { inputTokens: 100, outputTokens: 20, cachedTokens: 30 };

/** Starts a turn, and returns its first request. */
async function startTurn(name, provider, options = {}) {
  const { host, model } = await startAgent(({ modelUrl: baseUrl, mcpUrl: url }) =>
    harnesses[name](
      { provider, id: modelIds[provider], baseUrl, apiKey },
      { mcpServers: { work: { url, approval: "never" } }, maxRetries: 0, ...options },
    ),
  );
  await host.send("open");
  return { host, model, request: await model.nextRequest() };
}

describe.each(Object.keys(harnesses))("%s", (name) => {
  describe.each(Object.keys(modelIds))("on %s", (provider) => {
    it.each([
      ["length", TurnEndReason.LIMIT, "length"],
      ["refusal", TurnEndReason.FAILED, "content_filter"],
    ])(
      "ends the turn after the finish reason %s, and runs no tool",
      async (reason, endReason, finishReason) => {
        const { host, model, request } = await startTurn(name, provider, { maxRetries: 1 });
        request.text("So far");
        request.toolCall();
        request.finish({ reason, usage });
        expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: endReason });
        expect(await host.waitForEvent("stepEnded")).toMatchObject({
          finishReason,
          usage: { outputTokens: 20 },
        });
        expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.SKIPPED });
        expect([model.requests.length, model.toolRuns.length]).toEqual([1, 0]);
        await host.send("next");
        expect((await model.nextRequest()).userTexts.join()).toContain("next");
      },
    );

    it("reports to the model that a call was truncated before its first argument byte", async () => {
      const { host, model, request } = await startTurn(name, provider);
      request.toolCall({ partial: 0 });
      request.finish({ reason: "length" });
      expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.LIMIT });
      await host.send("next");
      expect(formatConversation(await model.nextRequest())).toContainEqual(
        expect.stringMatching(/^tool_result: .*truncated/),
      );
      expect(model.toolRuns).toEqual([]);
    });

    it("abandons a response whose finish reason is an error", async () => {
      const { host, model, request } = await startTurn(name, provider);
      request.toolCall();
      request.finish({ reason: "insufficient_system_resource" });
      expect(await host.waitForEvent("turnEnded")).toMatchObject({
        failure: { code: "provider_unavailable" },
      });
      expect(await host.waitForEvent("stepEnded")).toMatchObject({ outcome: StepOutcome.ABANDONED });
      expect(model.toolRuns).toEqual([]);
    });

    it("keeps the usage after a stop during a tool", async () => {
      const { host, request } = await startTurn(name, provider);
      const call = request.toolCall();
      const details = provider === "anthropic" ? { cacheWriteTokens: 10 } : { reasoningTokens: 5 };
      request.finish({ usage: { ...usage, ...details } });
      await call.started();
      await stopTurn(host);
      expect(await host.waitForEvent("stepEnded")).toMatchObject({
        finishReason: "tool_calls",
        usage: {
          inputTokens: 100,
          outputTokens: 20,
          cachedInputTokens: 30,
          model: modelIds[provider],
          ...details,
        },
      });
    });

    it("stores a reported count of 0, and leaves an omitted count unset", async () => {
      const { host, request } = await startTurn(name, provider);
      request.reply("Done.", { usage: { inputTokens: 100, outputTokens: 20, cachedTokens: 0 } });
      const { cachedInputTokens, cacheWriteTokens, reasoningTokens } = (await host.waitForEvent("stepEnded"))
        .usage;
      const omittedCount = provider === "anthropic" ? reasoningTokens : cacheWriteTokens;
      expect([cachedInputTokens, omittedCount]).toEqual([0, undefined]);
    });

    it("redacts the request's API key in an error inside a stream", async () => {
      const { host, request } = await startTurn(name, provider);
      request.text("So far").failInStream(`No access for ${apiKey}.`);
      const { failure } = await host.waitForEvent("turnEnded");
      expect(failure.message).toContain("No access for [redacted].");
      expect(JSON.stringify(host.logs)).not.toContain(apiKey);
    });

    it("does not deliver a message whose overflow error arrives inside a 200 stream", async () => {
      const { host, request } = await startTurn(name, provider);
      request.accept();
      // The AI SDK itself waits 50 ms for an error after `response.in_progress`.
      await setTimeout(provider === "openai" ? 100 : 10);
      request.failWithOverflow();
      expect(await host.waitForEvent("turnEnded")).toMatchObject({ failure: { code: "context_overflow" } });
      expect(await host.getMessage("open")).toMatchObject({ state: MessageState.FAILED });
    });

    it("reports the explanation in an error body that the client does not parse", async () => {
      const { host, request } = await startTurn(name, provider);
      request.fail(400, { body: [{ error: { message: `Unknown field. ${"x".repeat(5000)}` } }] });
      const { message } = (await host.waitForEvent("turnEnded")).failure;
      expect(message).toMatch(/^The provider refused the request \(HTTP 400\): Unknown field\. x{900,990}…$/);
    });

    it("does not retry an exhausted quota", async () => {
      const { host, model, request } = await startTurn(name, provider, { maxRetries: 1 });
      model.respondWith((retry) => retry.reply("Retried."));
      request.fail(429, {
        retryAfter: 0,
        body: { error: { message: "No credit.", code: "insufficient_quota" } },
      });
      expect((await host.waitForEvent("turnEnded")).failure?.message).toContain("No credit.");
      expect(await host.describeQueue()).toEqual(["open HELD"]);
    });
  });

  const provider = "openai-compatible";

  it("retries an error finish reason and HTTP errors, at most maxRetries times", async () => {
    const { host, model, request } = await startTurn(name, provider, { maxRetries: 2 });
    model.respondWith((retry) => retry.fail(503, { retryAfter: 0 }));
    request.reply("Discarded", { reason: "abort", usage });
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ failure: { code: "provider_unavailable" } });
    expect(model.requests.map(formatConversation)).toEqual(Array(3).fill(["user_text: open"]));
    expect(await host.waitForEvent("stepEnded")).toMatchObject({ usage: { inputTokens: 100 } });
    expect(await host.waitForEvent("custom", 2)).toMatchObject({ name: "loop.retry" });
  });

  it("keeps the usage after a crash during a tool", async () => {
    const started = Promise.withResolvers();
    const { host, model, crash } = await startHarness(name, { run: () => new Promise(started.resolve) });
    await host.send("open");
    const request = await model.nextRequest();
    request.toolCall({ name: "own", arguments: "{}" });
    request.finish({ usage });
    const releaseTool = await started.promise;
    const resumedHost = await crash();
    releaseTool("late");
    expect((await resumedHost.waitForEvent("stepEnded")).usage).toMatchObject({
      inputTokens: 100,
      outputTokens: 20,
    });
  });

  it.each([
    [1000, { state: MessageState.FAILED, mayHaveBeenSeen: true }, []],
    [900, { state: MessageState.DELIVERED }, ["Done."]],
  ])(
    "detects whether a server truncated a long message, from %i input tokens",
    async (inputTokens, message, texts) => {
      const { host, model } = await startHarness(name, { contextWindow: 1000 });
      model.respondWith((request) => request.reply("Done.", { usage: { inputTokens, outputTokens: 1 } }));
      await host.send("long", { content: [createTextPart("x ".repeat(600))] });
      await host.waitForEvent("turnEnded");
      expect(await host.getMessage("long")).toMatchObject(message);
      const steps = (await host.getSnapshot()).transcript.filter(({ entry }) => entry.case === "step");
      expect(steps.map(({ entry }) => entry.value.parts[0].part.value)).toEqual(texts);
    },
  );

  it("leaves unreported usage unset", async () => {
    const { host, request } = await startTurn(name, provider);
    request.reply("Done.", { usage: null });
    const step = await host.waitForEvent("stepEnded");
    expect([step.finishReason, step.usage]).toEqual(["stop", undefined]);
  });

  it.each(["", '{"text": "cut'])(
    "does not run a truncated call (%j) that is reported as complete",
    async (json) => {
      const { model, request } = await startTurn(name, provider);
      model.autoRelease("ran");
      request.toolCall({ arguments: json });
      request.finish();
      expect(formatConversation(await model.nextRequest()).at(-1)).toMatch(
        /^tool_result: .*(arguments|JSON|required)/is,
      );
      expect(model.toolRuns).toEqual([]);
    },
  );

  it("retries a response that sends only keep-alives, with the waiting steer", async () => {
    const { host, model, request } = await startTurn(name, provider, { maxRetries: 1, idleTimeoutMs: 100 });
    request.text("Discarded");
    const interval = setInterval(() => request.hasHungUp || request.keepAlive(), 10);
    onTestFinished(() => clearInterval(interval));
    await host.send("steer");
    model.respondWith((retry) => retry.reply("Done."));
    await request.waitForHangUp();
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    expect((await host.waitForEvent("custom")).json).toContain("no output for 100 ms (idleTimeoutMs)");
    expect(await host.getMessage("steer")).toMatchObject({ state: MessageState.DELIVERED });
  });

  it("applies firstTokenTimeoutMs, and not idleTimeoutMs, until the first output", async () => {
    const { host } = await startAgent(({ modelUrl: baseUrl }) =>
      harnesses[name](
        { provider, id: "qwen3", baseUrl },
        { maxRetries: 0, idleTimeoutMs: 1, firstTokenTimeoutMs: 100 },
      ),
    );
    await host.send("open");
    expect((await host.waitForEvent("turnEnded")).failure.message).toContain("100 ms (firstTokenTimeoutMs)");
    expect(await host.describeQueue()).toEqual(["open HELD"]);
  });

  it("recognizes a context overflow in an error body with a top-level message", async () => {
    const { host, request } = await startTurn(name, provider);
    request.fail(400, { body: { message: "Prompt too large for model with 8 maximum context length" } });
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ failure: { code: "context_overflow" } });
  });

  it("redacts the request's API key", async () => {
    const { host, request } = await startTurn(name, provider);
    request.fail(403, { message: `Denied: ${request.raw.headers.authorization}.` });
    expect((await host.waitForEvent("turnEnded")).failure.message).toMatch(/Denied: Bearer \[redacted\]\.$/);
  });

  it("reports a malformed event in a short message", async () => {
    const { host, request } = await startTurn(name, provider);
    request.text("So far");
    request.sendInvalidEvent();
    request.endEarly();
    expect((await host.waitForEvent("turnEnded")).failure.message.length).toBeLessThan(200);
  });
});

it("runs a tool that has no parameters from a call with blank arguments", async () => {
  const now = { inputSchema: jsonSchema({ type: "object" }), needsApproval: false, execute: () => "noon" };
  const { model, request } = await startTurn("loop", "openai-compatible", { tools: { now } });
  request.toolCall({ name: "now", partial: 0 });
  request.finish();
  expect(formatConversation(await model.nextRequest()).at(-1)).toBe("tool_result: noon");
});

it.each(["loop", "ai-sdk", "pi"])("%s keeps the input tokens of a stream that is stopped", async (name) => {
  const { host, request } = await startTurn(name, "anthropic");
  request.text("So far");
  await host.waitForEvent("textDelta");
  await stopTurn(host);
  expect((await host.waitForEvent("stepEnded")).usage.inputTokens).toBeGreaterThan(0);
});

it("keeps the usage of a step whose tool ignores the stop", async () => {
  const { promise: started, resolve: markStarted } = Promise.withResolvers();
  const execute = () => new Promise(markStarted);
  const tools = { hang: { inputSchema: jsonSchema({ type: "object" }), needsApproval: false, execute } };
  const { host, model } = await startAgent(
    ({ modelUrl }) => createLoop({ model: models.compatible(modelUrl), tools }),
    () => ({ stopDeadlineMs: 1 }),
  );
  await host.send("open");
  const request = await model.nextRequest();
  request.toolCall({ name: "hang" });
  request.finish({ usage });
  const releaseTool = await started;
  await stopTurn(host);
  releaseTool("late");
  expect(await host.waitForEvent("stepEnded")).toMatchObject({
    usage: { inputTokens: 100, outputTokens: 20 },
  });
});
