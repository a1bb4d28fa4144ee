import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, createPlainLangChainAgent } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { MessageState, StepOutcome, Timing, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { ToolLoopAgent } from "ai";
import { describe, expect, it } from "vitest";
import {
  callTools,
  createFilePart,
  createTextPart,
  formatConversation,
  models,
  startAgent,
} from "./testing/agent-host.js";

const createLangChainFactory = (deep) => async (options) =>
  createLangChain({ ...options, agent: await createPlainLangChainAgent({ ...options, deep }) });

const adapters = {
  pi: (options) => createPi({ ...options, agent: () => createPlainPiAgent(options) }),
  langchain: createLangChainFactory(false),
  deepagents: createLangChainFactory(true),
  "ai-sdk": ({ model: { provider, baseUrl }, mcpServers, maxRetries }) => {
    const model = models[provider.replace("openai-", "")](baseUrl);
    return createAiSdk({ mcpServers, agent: new ToolLoopAgent({ model, maxRetries }) });
  },
};
const modelIds = { anthropic: "claude-sonnet-4-5", openai: "gpt-5", "openai-compatible": "scripted" };
const combinations = ["pi", "langchain", "ai-sdk"].flatMap((name) =>
  Object.keys(modelIds).map((provider) => [name, provider]),
);

describe.each([...combinations, ["deepagents", "anthropic"]])("%s on %s", (name, provider) => {
  const startAdapter = () =>
    startAgent(({ modelUrl: baseUrl, mcpUrl: url }) =>
      adapters[name]({
        model: { provider, id: modelIds[provider], baseUrl },
        mcpServers: { work: { url, approval: "never" } },
        maxRetries: 0,
      }),
    );

  it("delivers steers sent during tools, during the final response and with NOW, and keeps them in history", async () => {
    const { host, model } = await startAdapter();
    await host.send("open");
    const runs = await Promise.all((await callTools(model, {}, {})).map((call) => call.started()));
    await host.send("first");
    await host.send("second");
    runs[0].release("one");
    runs[1].release("two");

    const secondRequest = await model.nextRequest();
    await host.send("late");
    secondRequest.reply("Done.");
    const thirdRequest = await model.nextRequest();
    thirdRequest.text("So far");
    await host.waitForMatchingEvent((event) => event.case === "textDelta" && event.value.text === "So far");
    await host.send("now", { timing: Timing.NOW });
    await thirdRequest.waitForHangUp();
    (await model.nextRequest()).reply("Over.");
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    expect(await host.waitForEvent("stepEnded", 3)).toMatchObject({ outcome: StepOutcome.CUT });
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.OK });

    await host.send("again");
    const finalConversation = formatConversation(await model.nextRequest());
    expect(finalConversation).toEqual([
      ...["user_text: open", "tool_call", "tool_call", "tool_result: one", "tool_result: two"],
      ...["user_text: first", "user_text: second", "assistant_text: Done.", "user_text: late"],
      ...["assistant_text: So far", "user_text: now", "assistant_text: Over.", "user_text: again"],
    ]);
    for (const earlierConversation of model.requests.map(formatConversation))
      expect(earlierConversation).toEqual(finalConversation.slice(0, earlierConversation.length));
  });

  it("sends an image, and replays signed reasoning in later turns", async () => {
    const { host, model } = await startAdapter();
    const image = createFilePart({ mediaType: "image/png", name: "a.png", data: Uint8Array.of(1, 2, 3) });
    await host.send("open", { content: [createTextPart("look"), image] });
    const firstRequest = await model.nextRequest();
    expect(firstRequest.items.slice(-2)).toMatchObject([
      { text: "look" },
      { type: "user_file", mediaType: "image/png" },
    ]);
    firstRequest.reasoning("Hmm", "signed");
    firstRequest.reply("A cat.");
    await host.waitForEvent("turnEnded");
    expect(await host.waitForEvent("reasoningDelta")).toMatchObject({ text: "Hmm" });

    await host.send("again");
    const { raw } = await model.nextRequest();
    expect(JSON.stringify(raw.body).includes("signed")).toBe(provider !== "openai-compatible");
  });

  it.each(provider === "anthropic" ? ["break", "endEarly", "failInStream"] : ["endEarly"])(
    "fails the turn after the stream fault %s, and runs no tool call",
    async (fault) => {
      const { host, model } = await startAdapter();
      await host.send("open");
      const firstRequest = await model.nextRequest();
      firstRequest.text("Discarded");
      firstRequest.toolCall();
      await host.waitForEvent("textDelta");
      firstRequest[fault]();
      expect(await host.waitForEvent("turnEnded")).toMatchObject({
        failure: { code: "provider_unavailable" },
      });
      expect(await host.waitForEvent("stepEnded")).toMatchObject({ outcome: StepOutcome.ABANDONED });
      expect(model.toolRuns).toEqual([]);
    },
  );

  it.each([
    [400, MessageState.FAILED],
    [429, MessageState.HELD],
  ])("does not deliver the input of a request that failed with HTTP %i", async (status, state) => {
    const { host, model } = await startAdapter();
    await host.send("open");
    (await model.nextRequest()).fail(status);
    await host.waitForEvent("turnEnded");
    expect(await host.getMessage("open")).toMatchObject({ state, mayHaveBeenSeen: false });
  });
});
