import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { MessageState, Timing, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { openSqliteStore } from "@midturn/sdk-server";
import { tool as aiTool, streamText } from "ai";
import { createDeepAgent } from "deepagents";
import { createAgent, tool } from "langchain";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import {
  answerApproval,
  callTools,
  createChatModel,
  createModelOptions,
  createTemporaryDirectory,
  formatConversation,
  models,
  startAgent,
  stopTurn,
} from "./testing/agent-host.js";

const schema = z.object({ target: z.string() });
const call = { name: "archive", arguments: '{"target":"tickets"}' };

const createLangChainFactory = (create) => (provider, run) => {
  const archive = tool((input, { signal }) => run(input, signal), {
    name: "archive",
    description: "Archives items.",
    schema,
  });
  const middleware = [steeringMiddleware()];
  return createLangChain({
    agent: create({ model: createChatModel(provider), tools: [archive], middleware }),
  });
};

/** Harness factories by adapter name. Each uses a user-defined agent whose only tool calls `run`. */
const adapters = {
  pi: (provider, run) =>
    createPi({
      agent() {
        const agent = createPlainPiAgent({ model: createModelOptions(provider) });
        const execute = async (_, input, signal) => ({
          content: [{ type: "text", text: await run(input, signal) }],
        });
        agent.state.tools = [
          { name: "archive", description: "Archives items.", parameters: z.toJSONSchema(schema), execute },
        ];
        return agent;
      },
    }),
  langchain: createLangChainFactory(createAgent),
  deepagents: createLangChainFactory(createDeepAgent),
  "ai-sdk": ({ modelUrl }, run) => {
    const archive = aiTool({
      inputSchema: schema,
      execute: (input, { abortSignal }) => run(input, abortSignal),
    });
    return createAiSdk({
      stream: (steerable) =>
        streamText(steerable({ model: models.compatible(modelUrl), tools: { archive } })),
    });
  },
};

describe.each(Object.entries(adapters))("a user-defined tool on %s", (_, createHarness) => {
  async function callTool(run, { calls = [call], hostOptions } = {}) {
    const agent = await startAgent((provider) => createHarness(provider, run), hostOptions);
    await agent.host.send("open");
    await callTools(agent.model, ...calls);
    return agent;
  }

  it("requests all approvals concurrently, runs the approved call and sends the model the denial", async () => {
    const run = vi.fn(async ({ target }) => `archived ${target}`);
    const { host, model } = await callTool(run, { calls: [call, call] });
    await host.waitForEvent("approvalRequested", 2);
    await host.send("steer");
    expect(run).not.toHaveBeenCalled();
    await answerApproval(host, { approved: false, note: "Once is enough." }, 2);
    await answerApproval(host, { approved: true }, 1);

    const lines = formatConversation(await model.nextRequest());
    expect(lines.slice(3, 5).sort()).toEqual([
      expect.stringContaining("Once is enough."),
      "tool_result: archived tickets",
    ]);
    expect(lines.slice(5)).toEqual(["user_text: steer"]);
    expect(run).toHaveBeenCalledOnce();
  });

  it("reports a thrown error, and the turn continues", async () => {
    const { host, model } = await callTool(() => Promise.reject(new Error("No such list.")));
    await answerApproval(host, { approved: true });
    expect(await host.waitForEvent("toolResult")).toMatchObject({
      outcome: ToolOutcome.ERROR,
      output: "No such list.",
    });
    expect(formatConversation(await model.nextRequest()).at(-1)).toContain("No such list.");
  });

  it("runs no call whose arguments are not JSON", async () => {
    const run = vi.fn();
    const { host, model } = await callTool(run, {
      calls: [{ name: "archive", arguments: '{"target":"tick' }],
    });
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.ERROR });
    await model.nextRequest();
    expect(run).not.toHaveBeenCalled();
  });

  it("lets a running tool finish for a NOW steer", async () => {
    let finish;
    const { host, model } = await callTool(() => new Promise((resolve) => (finish = resolve)));
    await answerApproval(host, { approved: true });
    await vi.waitUntil(() => finish, 20_000);
    await host.send("now", { timing: Timing.NOW });
    finish("archived");
    expect(formatConversation(await model.nextRequest()).slice(2)).toEqual([
      "tool_result: archived",
      "user_text: now",
    ]);
  });

  it("cancels a call on a stop, and omits the held steer from the next request", async () => {
    const run = vi.fn((_, signal) => new Promise((_, reject) => signal.addEventListener("abort", reject)));
    const { host, model } = await callTool(run);
    await answerApproval(host, { approved: true });
    await vi.waitUntil(() => run.mock.calls.length > 0, 20_000);
    await host.send("held");
    expect(await stopTurn(host)).toMatchObject({ reason: TurnEndReason.STOPPED });
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.CANCELLED });
    expect(await host.getMessage("held")).toMatchObject({ state: MessageState.HELD });

    await host.send("next");
    expect(formatConversation(await model.nextRequest()).slice(2)).toEqual([
      expect.stringContaining("cancelled"),
      "user_text: next",
    ]);
  });

  it("runs a call that is approved after a restart", async () => {
    const directory = createTemporaryDirectory();
    const run = vi.fn(async () => "archived");
    const { host, model, start } = await callTool(run, {
      hostOptions: async () => ({ store: await openSqliteStore(`${directory}/db`) }),
    });
    await host.waitForEvent("approvalRequested");
    await host.close();

    await answerApproval(await start(), { approved: true });
    expect(formatConversation(await model.nextRequest())).toEqual([
      "user_text: open",
      "tool_call",
      "tool_result: archived",
    ]);
    expect(run).toHaveBeenCalledOnce();
  });
});
