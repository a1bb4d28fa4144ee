import { MessageState, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import {
  Agent,
  defineToolOutputGuardrail,
  Runner,
  ToolGuardrailFunctionOutputFactory,
  tool,
} from "@openai/agents";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { answerApproval, formatConversation, startAgent } from "../../../../test/steps/testing/agent-host.js";
import { createOpenAiAgents, createPlainOpenAiAgent } from "./index.js";

const createLookupTool = (execute, options = {}) =>
  tool({ name: "lookup", description: "", parameters: z.object({ id: z.string() }), execute, ...options });

async function callLookup(model) {
  const request = await model.nextRequest();
  request.toolCall({ name: "lookup", arguments: { id: "7" } });
  request.finish();
}

describe.each(["openai", "openai-compatible"])("with the provider %s", (provider) => {
  const startAdapter = (agentOptions, options = {}) =>
    startAgent(({ modelUrl: baseUrl }) => {
      const agent = createPlainOpenAiAgent({ model: { provider, id: "scripted", baseUrl } }).clone(
        agentOptions,
      );
      return createOpenAiAgents({ agent, ...options });
    });

  it("runs the agent's own tool only after approval, and sends a steer after its result", async () => {
    const execute = vi.fn(({ id }) => `order ${id}`);
    const { host, model } = await startAdapter({ tools: [createLookupTool(execute)] });
    await host.send("open");
    await callLookup(model);
    await host.waitForEvent("approvalRequested");
    await host.send("steer");
    expect(execute).not.toHaveBeenCalled();

    await answerApproval(host, { approved: true });
    const request = await model.nextRequest();
    expect(formatConversation(request).slice(-2)).toEqual([
      expect.stringContaining("order 7"),
      "user_text: steer",
    ]);
    request.reply("Done.");
    expect((await host.waitForEvent("turnEnded")).reason).toBe(TurnEndReason.COMPLETED);
    expect(execute).toHaveBeenCalledOnce();
  });

  it("honors a tool's own needsApproval, and does not run a denied call", async () => {
    const execute = vi.fn();
    const tools = [createLookupTool(execute, { needsApproval: true })];
    const { host, model } = await startAdapter({ tools }, { needsApproval: () => false });
    await host.send("open");
    await callLookup(model);
    await answerApproval(host, { approved: false, note: "not that order" });
    expect(formatConversation(await model.nextRequest()).at(-1)).toContain("not that order");
    expect(execute).not.toHaveBeenCalled();
  });

  it("requests approval if the tool's own policy depends on its parsed input", async () => {
    const parameters = z.object({ id: z.string().overwrite((id) => `order-${id}`) });
    const tools = [
      createLookupTool(vi.fn(), { parameters, needsApproval: async (_, { id }) => id === "order-7" }),
    ];
    const { host, model } = await startAdapter({ tools }, { needsApproval: () => false });
    await host.send("open");
    await callLookup(model);
    const event = await host.waitForMatchingEvent(
      ({ case: kind }) => kind === "approvalRequested" || kind === "toolResult",
    );
    expect(event.$typeName).toBe("midturn.v1.Approval");
  });

  it("starts a tool's timeout after its approval", async () => {
    const execute = vi.fn(() => new Promise(() => {}));
    const { host, model } = await startAdapter({ tools: [createLookupTool(execute, { timeoutMs: 1 })] });
    await host.send("open");
    await callLookup(model);
    await answerApproval(host, { approved: true });
    expect((await host.waitForEvent("toolResult")).output).toContain("timed out");
    expect(execute).toHaveBeenCalledOnce();
  });

  it("stores a tool's output after its guardrails", async () => {
    const guardrail = defineToolOutputGuardrail({
      name: "redact",
      run: async () => ToolGuardrailFunctionOutputFactory.rejectContent("redacted"),
    });
    const tools = [createLookupTool(() => "secret", { outputGuardrails: [guardrail] })];
    const { host, model } = await startAdapter({ tools }, { needsApproval: () => false });
    await host.send("open");
    await callLookup(model);
    expect((await host.waitForEvent("toolResult")).output).toBe("redacted");
  });

  it("reports an error that a tool does not convert to text", async () => {
    const tools = [
      createLookupTool(() => Promise.reject(new Error("no such order")), { errorFunction: null }),
    ];
    const { host, model } = await startAdapter({ tools }, { needsApproval: () => false });
    await host.send("open");
    await callLookup(model);
    expect(await host.waitForEvent("toolResult")).toMatchObject({
      outcome: ToolOutcome.ERROR,
      output: "no such order",
    });
  });

  it("fails a message that an input guardrail rejects, and delivers the next one", async () => {
    const execute = async ({ input }) => ({ tripwireTriggered: JSON.stringify(input).includes("forbidden") });
    const { host, model } = await startAdapter({ inputGuardrails: [{ name: "topics", execute }] });
    await host.send("forbidden");
    expect((await host.waitForEvent("turnEnded")).failure.message).toContain('guardrail "topics"');
    expect((await host.getMessage("forbidden")).state).toBe(MessageState.FAILED);

    await host.send("allowed");
    expect(formatConversation(await model.nextRequest())).toEqual(["user_text: allowed"]);
  });

  it("reports no receipt for a message that callModelInputFilter removes", async () => {
    const callModelInputFilter = ({ modelData }) => ({
      ...modelData,
      input: modelData.input.map((item) => ({ ...item, content: "a placeholder" })),
    });
    const runner = new Runner({ tracingDisabled: true, callModelInputFilter });
    const { host, model } = await startAdapter({}, { runner });
    await host.send("open");
    await host.waitForEvent("turnEnded");
    expect([(await host.getMessage("open")).state, model.requests]).toEqual([MessageState.FAILED, []]);
  });

  it("rejects an agent with a handoff, whose tools would run without approval", async () => {
    const { host } = await startAdapter({ handoffs: [new Agent({ name: "other" })] });
    await host.send("open");
    expect((await host.waitForEvent("turnEnded")).failure.message).toContain("only function tools");
  });
});
