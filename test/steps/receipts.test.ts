import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { Fallback, MessageState, TurnEndReason } from "@midturn/protocol";
import { createLoop } from "@midturn/sdk-server/loop";
import { ToolLoopAgent, wrapLanguageModel } from "ai";
import { createAgent, createMiddleware } from "langchain";
import { describe, expect, it } from "vitest";
import {
  callTools,
  createChatModel,
  createFilePart,
  createModelOptions,
  createTextPart,
  models,
  startAgent,
} from "./testing/agent-host.js";

const wrapModel = ({ modelUrl }, hook, createModel = models.compatible) =>
  wrapLanguageModel({
    model: createModel(modelUrl),
    middleware: { transformParams: async ({ params }) => ({ ...params, prompt: hook(params.prompt) }) },
  });
const createPiWithHooks = (provider, mcpServers, hooks) =>
  createPi({
    mcpServers,
    agent: () => Object.assign(createPlainPiAgent({ model: createModelOptions(provider) }), hooks),
  });
/** pi declares its tools in system messages, so those bypass the hook. */
const applyToConversation = (hook, messages) => [
  ...messages.filter(({ role }) => role === "system"),
  ...hook(messages.filter(({ role }) => role !== "system")),
];

/** Each function creates a harness in which `hook` transforms the messages at one extension point. */
const extensionPoints = {
  ...Object.fromEntries(
    Object.entries(models).map(([name, createModel]) => [
      `loop's model middleware on ${name}`,
      (provider, mcpServers, hook) =>
        createLoop({ mcpServers, model: wrapModel(provider, hook, createModel) }),
    ]),
  ),
  "ai-sdk's model middleware": (provider, mcpServers, hook) =>
    createAiSdk({ mcpServers, agent: new ToolLoopAgent({ model: wrapModel(provider, hook) }) }),
  "ai-sdk's prepareStep": ({ modelUrl }, mcpServers, hook) => {
    const prepareStep = ({ messages }) => ({ messages: hook(messages) });
    return createAiSdk({
      mcpServers,
      agent: new ToolLoopAgent({ model: models.compatible(modelUrl), prepareStep }),
    });
  },
  "ai-sdk's prepareCall": (provider, mcpServers, hook) => {
    const prepareCall = (call) => ({ ...call, model: wrapModel(provider, hook) });
    const model = models.compatible(provider.modelUrl);
    return createAiSdk({ mcpServers, agent: new ToolLoopAgent({ model, prepareCall }) });
  },
  "langchain's wrapModelCall": (provider, mcpServers, hook) => {
    const wrapModelCall = (request, handler) => handler({ ...request, messages: hook(request.messages) });
    const middleware = [steeringMiddleware(), createMiddleware({ name: "Hook", wrapModelCall })];
    return createLangChain({
      mcpServers,
      agent: createAgent({ model: createChatModel(provider), middleware }),
    });
  },
  "pi's transformContext": (provider, mcpServers, hook) =>
    createPiWithHooks(provider, mcpServers, {
      transformContext: async (messages) => applyToConversation(hook, messages),
    }),
  "pi's convertToLlm": (provider, mcpServers, hook) =>
    createPiWithHooks(provider, mcpServers, {
      convertToLlm: (messages) => applyToConversation(hook, messages),
    }),
  "pi's onPayload": (provider, mcpServers, hook) =>
    createPiWithHooks(provider, mcpServers, {
      onPayload: (payload) => ({ ...payload, messages: applyToConversation(hook, payload.messages) }),
    }),
};

const selectFirstAndLastTwo = (messages) =>
  messages.length > 3 ? [messages[0], ...messages.slice(-2)] : messages;

/** Returns a hook that copies each user message with new content, in any framework's message class. */
const mapUserContent = (mapParts) => (messages) =>
  messages.map((message) => {
    if (message.role !== "user" && message.type !== "human") return message;
    const { content } = message;
    const parts = mapParts(typeof content === "string" ? [{ type: "text", text: content }] : content);
    return Object.assign(Object.create(Object.getPrototypeOf(message)), message, { content: parts });
  });
const mapUserText = (mapText) =>
  mapUserContent((parts) =>
    parts.map((part) => (part.type === "text" ? { ...part, text: mapText(part.text) } : part)),
  );

describe.each(Object.entries(extensionPoints))("receipts with %s", (_, createHarness) => {
  const startWithHook = (hook) =>
    startAgent((provider) =>
      createHarness(provider, { work: { url: provider.mcpUrl, approval: "never" } }, hook),
    );

  /** Sends `steers`, a map from message id to fields, during a tool call. Returns the next request's user texts. */
  async function steerDuringTool({ host, model }, steers) {
    await host.send("open");
    const run = await (await callTools(model, {}))[0].started();
    for (const [id, fields] of Object.entries(steers)) await host.send(id, fields);
    run.release("result");
    const request = await model.nextRequest();
    request.reply("Done.");
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    return request.userTexts;
  }
  const getStates = (host, ...ids) =>
    Promise.all(ids.map(async (id) => MessageState[(await host.getMessage(id)).state]));

  it("returns a steer that the hook dropped, and delivers it in its own turn", async () => {
    const agent = await startWithHook(selectFirstAndLastTwo);
    const { host, model } = agent;
    expect(await steerDuringTool(agent, { alpha: {}, beta: {}, gamma: {} })).toEqual([
      "open",
      "beta",
      "gamma",
    ]);
    expect(await getStates(host, "alpha", "beta", "gamma")).toEqual(["PROCESSING", "DELIVERED", "DELIVERED"]);

    const request = await model.nextRequest();
    expect(request.userTexts).toEqual(["open", "alpha"]);
    request.reply("Noted.");
    await host.waitForEvent("turnEnded", 2);
    expect(await host.getMessage("alpha")).toMatchObject({
      state: MessageState.DELIVERED,
      fallbackReason: "steer_undelivered",
    });
  });

  it.each([
    ["equals an earlier message", "open"],
    ["is a substring of a later steer", "beta"],
  ])("does not deliver a dropped steer whose text %s", async (_, droppedText) => {
    const agent = await startWithHook(selectFirstAndLastTwo);
    const dropped = { content: [createTextPart(droppedText)], fallback: Fallback.FAIL };
    await steerDuringTool(agent, { dropped, "beta too": {}, gamma: {} });
    expect(await getStates(agent.host, "dropped", "beta too", "gamma")).toEqual([
      "FAILED",
      "DELIVERED",
      "DELIVERED",
    ]);
    expect(await agent.host.getMessage("dropped")).toMatchObject({
      reason: "steer_undelivered",
      mayHaveBeenSeen: false,
    });
  });

  it("delivers a duplicate text when the hook drops the earlier message", async () => {
    const agent = await startWithHook((messages) => messages.slice(-3));
    expect(await steerDuringTool(agent, { duplicate: { content: [createTextPart("open")] } })).toEqual([
      "open",
    ]);
    expect(await getStates(agent.host, "duplicate")).toEqual(["DELIVERED"]);
  });

  it("delivers a steer that the hook redacted, but not one that it replaced with a placeholder", async () => {
    const agent = await startWithHook(
      mapUserText((value) => value.replace(/\d+/, "[NUMBER]").replace(/^drop.*/, "[omitted]")),
    );
    const userTexts = await steerDuringTool(agent, {
      "my card is 4111": {},
      "drop this one": { fallback: Fallback.FAIL },
    });
    expect(userTexts).toEqual(["open", "my card is [NUMBER]", "[omitted]"]);
    expect(await getStates(agent.host, "my card is 4111", "drop this one")).toEqual(["DELIVERED", "FAILED"]);
  });

  it("does not deliver a steer whose file the hook removed", async () => {
    const agent = await startWithHook(mapUserContent((parts) => parts.filter(({ type }) => type === "text")));
    const image = createFilePart({ mediaType: "image/png", name: "a.png", data: Uint8Array.of(1, 2, 3) });
    await steerDuringTool(agent, {
      steer: { content: [createTextPart("look"), image], fallback: Fallback.FAIL },
    });
    expect(await agent.host.getMessage("steer")).toMatchObject({
      state: MessageState.FAILED,
      mayHaveBeenSeen: true,
    });
  });

  it("fails a turn's first message after one turn if the hook always removes it", async () => {
    const { host, model } = await startWithHook(mapUserText(() => "[blocked]"));
    model.respondWith((request) => request.reply("Done."));
    await host.send("secret");
    expect((await host.waitForEvent("turnEnded")).failure.message).toContain('removed message "secret"');
    expect(await host.describeQueue()).toEqual(["secret FAILED"]);
    expect((await host.getSnapshot()).turn).toBeUndefined();
  });
});
