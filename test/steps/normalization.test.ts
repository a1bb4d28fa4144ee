import { MessageState, Timing } from "@midturn/protocol";
import { openSqliteStore } from "@midturn/sdk-server";
import { describe, expect, it } from "vitest";
import {
  combinations,
  harnessNames,
  pngBase64,
  respondWithCalls,
  startServers,
} from "./normalization-setup.js";
import { createTemporaryDirectory } from "./testing/agent-host.js";

const listViolatedRules = (model) => model.refusals.map(({ rule }) => rule);
const listItemTypes = (request) => request.items.map(({ type }) => type);
const createStoreFactory = () => {
  const path = `${createTemporaryDirectory()}/midturn.db`;
  return () => openSqliteStore(path);
};

describe.each(harnessNames)("%s", (name) => {
  it.each([
    ["llama.cpp", ["alternating_roles", "no_user_after_tool"]],
    ["mistral", ["alternating_roles", "no_user_after_tool", "no_reasoning_content"]],
    ["groq", ["no_reasoning_content"]],
    ["deepseek", ["require_reasoning_content"]],
    ["openrouter", ["require_reasoning_details"]],
    ["gemini", ["require_thought_signature"]],
  ])("learns the Chat Completions rules of %s from at most one rejection each", async (profile, rules) => {
    const { model, start } = await startServers({ profile });
    const host = await start(name, "openai-compatible");
    const callWithoutReasoning = (request) => {
      request.toolCall({ name: "lookup" });
      request.finish();
    };
    for (const turn of ["a", "b"]) {
      const respondWithSteers = respondWithCalls([{}], { host, steers: [`${turn}1`, `${turn}2`] });
      expect(await host.runTurn(turn, respondWithCalls([{}]), callWithoutReasoning, respondWithSteers)).toBe(
        "COMPLETED",
      );
    }
    expect(model.requests.at(-1).userTexts).toEqual(["a", "a1", "a2", "b", "b1", "b2"]);
    expect(await host.getMessage("a2")).toMatchObject({ state: MessageState.DELIVERED, step: 4 });
    expect(rules).toEqual(expect.arrayContaining(listViolatedRules(model)));
    expect(listViolatedRules(model)).toEqual([...new Set(listViolatedRules(model))]);
  });

  it("alternates roles after a steer that aborts a request before its first token", async () => {
    const { model, start } = await startServers({ profile: "llama.cpp" });
    const host = await start(name, "openai-compatible");
    expect(await host.runTurn("open", () => host.send("now", { timing: Timing.NOW }))).toBe("COMPLETED");
    expect(await host.runTurn("next")).toBe("COMPLETED");
    expect(model.requests.at(-1).userTexts).toEqual(["open", "now", "next"]);
    expect(listViolatedRules(model)).toEqual(["alternating_roles"]);
  });

  it("omits Anthropic's thinking blocks from before a change of instructions, and keeps later ones", async () => {
    const { model, start } = await startServers({ profile: "anthropic" });
    const openStore = createStoreFactory();
    const firstHost = await start(name, "anthropic", { store: await openStore(), instructions: "Be brief." });
    expect(await firstHost.runTurn("one", respondWithCalls([{}]))).toBe("COMPLETED");
    expect(listItemTypes(model.requests.at(-1))).toContain("reasoning");
    await firstHost.close();

    const secondHost = await start(name, "anthropic", {
      store: await openStore(),
      instructions: "Be thorough.",
    });
    expect(await secondHost.runTurn("two", respondWithCalls([{}]))).toBe("COMPLETED");
    expect(await secondHost.runTurn("three")).toBe("COMPLETED");
    expect(listViolatedRules(model)).toEqual(["bound_thinking"]);
    expect(listItemTypes(model.requests.at(-1)).filter((type) => type === "reasoning")).toHaveLength(1);
  });

  it("omits a turn that Anthropic refused, and names the tools that it called", async () => {
    const { model, start } = await startServers({ profile: "anthropic" });
    const host = await start(name, "anthropic");
    await host.runTurn("first");
    const respondWithRefusal = (request) => request.reply("I can", { reason: "refusal" });
    expect(await host.runTurn("refused", respondWithCalls([{}]), respondWithRefusal)).toMatch(/^FAILED/);
    expect(await host.runTurn("next")).toBe("COMPLETED");
    expect(model.requests.at(-1).userTexts).toEqual(["first", expect.stringContaining('["lookup"]'), "next"]);
    expect(model.refusals).toEqual([]);
  });

  it("omits a tool's image whose type is not in mediaTypes", async () => {
    const { model, start } = await startServers();
    const host = await start(name, "anthropic", { mediaTypes: ["text/*"] });
    expect(await host.runTurn("one", respondWithCalls([{ arguments: { result: "image" } }]))).toBe(
      "COMPLETED",
    );
    expect(model.requests[1].items.at(-1).text).toContain("which the model does not accept");
    expect(JSON.stringify(model.requests[1].raw.body)).not.toContain(pngBase64);
  });

  it("omits a tool's image that the server rejects", async () => {
    const { model, start } = await startServers();
    const host = await start(name, "openai-compatible");
    const respondWithError = (request) => request.fail(500, { message: "image input is not supported" });
    expect(
      await host.runTurn("one", respondWithCalls([{ arguments: { result: "image" } }]), respondWithError),
    ).toBe("COMPLETED");
    expect(await host.runTurn("two")).toBe("COMPLETED");
    expect(model.requests.map(({ raw }) => JSON.stringify(raw.body).includes(pngBase64))).toEqual([
      false,
      true,
      false,
      false,
    ]);
  });
});

it.each(combinations)("%s on %s sends a tool's image as an image", async (name, provider) => {
  const { model, start } = await startServers({ profile: "strict" });
  const host = await start(name, provider);
  expect(await host.runTurn("open", respondWithCalls([{ arguments: { result: "image" } }]))).toBe(
    "COMPLETED",
  );
  const { raw, items } = model.requests.at(-1);
  expect(JSON.stringify(raw.body)).toContain(pngBase64);
  expect(items.filter(({ text }) => text?.includes(pngBase64))).toEqual([]);
});

it("continues one session on every harness and provider in sequence, and then without tools", async () => {
  const { model, start } = await startServers({ profile: "strict" });
  const openStore = createStoreFactory();
  for (const [name, provider] of combinations) {
    const host = await start(name, provider, { store: await openStore() });
    expect(await host.runTurn(`${name} ${provider}`, respondWithCalls([{}])), `${name} on ${provider}`).toBe(
      "COMPLETED",
    );
    await host.close();
  }
  for (const [name, provider] of combinations) {
    const host = await start(name, provider, { store: await openStore(), mcpServers: {} });
    expect(await host.runTurn(`${name} ${provider} without tools`), `${name} on ${provider}`).toBe(
      "COMPLETED",
    );
    await host.close();
  }
  expect(model.requests.at(-1).userTexts).toHaveLength(2 * combinations.length);
});
