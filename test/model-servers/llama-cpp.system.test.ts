import { FinishReason, MessageState, Mode, StepOutcome, Timing, TurnEndReason } from "@midturn/protocol";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { aiSdk } from "../../packages/cli/src/harnesses/ai-sdk.js";
import { langchain } from "../../packages/cli/src/harnesses/langchain.js";
import { loop } from "../../packages/cli/src/harnesses/loop.js";
import { pi } from "../../packages/cli/src/harnesses/pi.js";
import { createTextPart, startHost } from "../../packages/sdk-server/src/testing/test-host.js";
import { createMessage, findDeliveryViolations } from "./check-delivery.js";
import { contextWindow, startLlamaServer } from "./llama-server.js";
import { startRecordingProxy } from "./recording-proxy.js";

let server;
beforeAll(async () => {
  server = await startLlamaServer();
});
afterAll(() => server?.close());

const combinations = [loop, pi, langchain, aiSdk].flatMap((entry) =>
  ["openai-compatible", "anthropic"].map((provider) => [entry.name, provider, entry]),
);
const formatRequest = ({ messages }) =>
  messages.filter(({ role }) => role !== "system").map(({ role, text }) => `${role}: ${text}`);

describe.each(combinations)("%s with the provider %s", (harness, provider, entry) => {
  /** Starts a host from an agent config, with a recording proxy between it and the server. */
  async function startSession(modelFields = {}) {
    const proxy = await startRecordingProxy(server.url);
    onTestFinished(() => proxy.close());
    const model = { provider, id: "tiny", baseUrl: `${proxy.url}/v1`, maxOutputTokens: 1024, ...modelFields };
    const agent = entry.schema.parse({ harness, model });
    const host = await startHost({ harness: await entry.create(agent, { readVariable: () => "dummy" }) });
    const messages = [];
    return {
      host,
      proxy,
      async sendMessage(body, fields = {}) {
        const message = createMessage(messages.length, body);
        messages.push(message);
        await host.send(message.id, { content: [createTextPart(message.text)], ...fields });
        return message;
      },
      async expectDelivered() {
        const { transcript } = await host.getSnapshot({ pageSize: 200 });
        expect(findDeliveryViolations({ messages, transcript, requests: proxy.requests })).toEqual([]);
      },
    };
  }

  it("delivers two steers in one request to a template that requires alternating roles", async () => {
    const { host, proxy, sendMessage, expectDelivered } = await startSession();
    const responsePaused = proxy.holdNextResponse("afterFirstToken");
    await sendMessage("open");
    const { record, release } = await responsePaused;
    await sendMessage("first", { mode: Mode.STEER });
    await sendMessage("second", { mode: Mode.STEER });
    release();

    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    expect(proxy.requests.filter(({ status }) => status === 200).map(formatRequest)).toEqual([
      ["user: [m0] open"],
      [
        "user: [m0] open",
        `assistant: ${record.responseText}`,
        expect.stringMatching(/^user: \[m1\] first\s+\[m2\] second$/),
      ],
    ]);
    await expectDelivered();
  });

  it("aborts the response for a steer with timing NOW, and keeps the partial text", async () => {
    const { host, proxy, sendMessage, expectDelivered } = await startSession();
    const responsePaused = proxy.holdNextResponse("afterFirstToken");
    await sendMessage("open");
    const { closed } = await responsePaused;
    const { text } = await host.waitForEvent("textDelta");
    await sendMessage("now", { mode: Mode.STEER, timing: Timing.NOW });
    await closed;

    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    expect(await host.waitForEvent("stepEnded")).toMatchObject({ outcome: StepOutcome.CUT });
    expect(formatRequest(proxy.requests.at(-1))).toEqual([
      "user: [m0] open",
      `assistant: ${text}`,
      "user: [m1] now",
    ]);
    await expectDelivered();
  });

  it("emits no receipt before the first token, and continues after an interrupt at that point", async () => {
    const { host, proxy, sendMessage, expectDelivered } = await startSession();
    const responsePaused = proxy.holdNextResponse("beforeFirstToken");
    await sendMessage("open");
    const { closed } = await responsePaused;
    await sendMessage("interrupt", { mode: Mode.INTERRUPT });
    await closed;

    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.INTERRUPTED });
    expect(await host.waitForEvent("turnEnded", 2)).toMatchObject({ reason: TurnEndReason.COMPLETED });
    const { turnId } = (await host.getSnapshot()).transcript.at(-1);
    expect(await host.getMessage("m0")).toMatchObject({ state: MessageState.DELIVERED, turnId });
    await expectDelivered();
  });

  it("ends the turn with LIMIT at maxOutputTokens, and reports the server's usage", async () => {
    const { host, proxy, sendMessage } = await startSession({ maxOutputTokens: 1 });
    for (const ordinal of [1, 2]) {
      await sendMessage("a message that the second request reads from the prompt cache");
      expect(await host.waitForEvent("turnEnded", ordinal)).toMatchObject({
        reason: TurnEndReason.LIMIT,
        finishReason: FinishReason.LENGTH,
      });
    }

    const { usage } = proxy.requests.at(-1);
    const cachedInputTokens = usage.cache_read_input_tokens ?? usage.prompt_tokens_details.cached_tokens;
    const inputTokens = usage.prompt_tokens ?? usage.input_tokens + cachedInputTokens;
    expect(cachedInputTokens).toBeGreaterThan(0);
    expect(await host.waitForEvent("stepEnded", 2)).toMatchObject({
      finishReason: FinishReason.LENGTH,
      usage: { inputTokens, cachedInputTokens, outputTokens: 1 },
    });
  });

  it("compacts when the context overflows, with no contextWindow configured", {
    timeout: 120_000,
  }, async () => {
    const { host, proxy, sendMessage, expectDelivered } = await startSession();
    for (let ordinal = 1; ordinal <= 18; ordinal++) {
      await sendMessage("x".repeat(500));
      expect(await host.waitForEvent("turnEnded", ordinal)).toMatchObject({
        reason: TurnEndReason.COMPLETED,
      });
    }

    const overflows = proxy.requests.filter(({ error }) => error?.includes("exceed_context_size_error"));
    expect(overflows).not.toEqual([]);
    const { summary } = await host.waitForEvent("contextCompacted");
    expect(summary).toBe(proxy.requests.findLast(({ isSummary }) => isSummary).responseText);
    await expectDelivered();
  });

  it("fails a message that exceeds the context window, and delivers the next one", async () => {
    const { host, sendMessage } = await startSession();
    const { id } = await sendMessage("x".repeat(contextWindow));
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.FAILED });
    expect(await host.getMessage(id)).toMatchObject({
      state: MessageState.FAILED,
      failure: { code: "context_overflow" },
    });

    const next = await sendMessage("next");
    expect(await host.waitForEvent("turnEnded", 2)).toMatchObject({ reason: TurnEndReason.COMPLETED });
    expect(await host.getMessage(next.id)).toMatchObject({ state: MessageState.DELIVERED });
  });
});
