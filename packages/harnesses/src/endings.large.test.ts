import { Mode, ToolOutcome, textOf } from "@midturn/protocol";
import { describe, expect, test, vi } from "vitest";
import { startSession } from "./stdio/testing/agent-session.js";
import { findMarkers } from "./stdio/testing/harness-host.js";

vi.setConfig({ testTimeout: 120_000 });

const usage = {
  inputTokens: 100,
  outputTokens: 20,
  cachedTokens: 30,
  cacheWriteTokens: 10,
  reasoningTokens: 7,
};
const replyDone = (request) => request.reply("Done.");

const agentNames = ["claude", "codex", "codex-acp", "claude-agent-acp"];

// `claude-hook` differs from `claude` only in how it sends a steer.
describe.each(agentNames)("%s", (name) => {
  const isAcp = name.endsWith("acp");

  test("reports usage, truncation, a refusal, a provider error and an overflow, and continues after each", async () => {
    const { model, summaries, runTurn, getEntries } = await startSession(name);
    expect(await runTurn("FIRST", (request) => request.reply("Done.", { usage }))).toMatchObject({
      reason: "COMPLETED",
      finishReason: "stop",
      usage: {
        inputTokens: 100,
        outputTokens: 20,
        cachedInputTokens: 30,
        cacheWriteTokens: 10,
        ...(name !== "claude-agent-acp" && { reasoningTokens: 7 }),
        model: expect.stringMatching(/^(scripted|claude-)/),
      },
    });

    const truncatedTurn = await runTurn("LONG", (request) => request.reply("Half", { reason: "length" }));
    expect(truncatedTurn).toMatchObject({ reason: "LIMIT", finishReason: "length", state: "DELIVERED" });
    if (!isAcp) expect(truncatedTurn.usage.inputTokens).toBe(10);

    const replyWithContentFilter = (request) => request.reply("Half", { reason: "content_filter" });
    expect(await runTurn("REFUSED", replyWithContentFilter)).toMatchObject({
      reason: "FAILED",
      failure: { code: "content_filtered" },
      finishReason: "content_filter",
    });

    expect((await runTurn("NEXT", replyDone)).reason).toBe("COMPLETED");
    // Anthropic refuses every request that contains a refused turn.
    expect(findMarkers(model.requests.at(-1), "FIRST", "LONG", "REFUSED", "NEXT")).toEqual(
      name.includes("claude") ? ["FIRST", "LONG", "NEXT"] : ["FIRST", "LONG", "REFUSED", "NEXT"],
    );

    const message = `Unknown key sk-${"x".repeat(20)}. ${"Details. ".repeat(500)}`;
    const { failure } = await runTurn("INVALID", (request) => request.fail(400, { message }));
    expect(failure.code).toBe("provider_refused");
    expect(failure.message).toContain("Unknown key [redacted]");
    expect(failure.message.length).toBeLessThan(1100);
    expect((await getEntries("step")).map(textOf).join("")).toMatch(/^(Done\.|Half)+$/);

    summaries.respondWith((request) => request.failWithOverflow());
    expect(await runTurn("HUGE", (request) => request.failWithOverflow())).toMatchObject({
      reason: "FAILED",
      failure: { code: "context_overflow" },
      state: isAcp ? "UNCONFIRMED" : name === "codex" ? "DELIVERED" : "FAILED",
    });

    summaries.respondWith((request) => request.reply("<summary>SUMMARY</summary>"));
    expect(await runTurn("LAST", replyDone)).toMatchObject({ reason: "COMPLETED", state: "DELIVERED" });
    if (name !== "codex") return;
    expect(findMarkers(model.requests.at(-1), "SUMMARY", "LAST")).toEqual(["SUMMARY", "LAST"]);
    expect(await getEntries("contextCompacted")).toMatchObject([{ usage: { inputTokens: 10 } }]);
  });

  test("keeps a steer sent during a truncated response, and the usage of a step stopped during its tool", async () => {
    const { host, model, startTool, getEntries } = await startSession(name);
    await host.send("FIRST");
    const request = await model.nextRequest();
    request.text("Half");
    await host.waitForEvent("textDelta");
    await host.send("STEER", { mode: Mode.STEER });
    if (!/^claude(-hook)?$/.test(name)) await host.waitForState("STEER", "PROCESSING");
    model.respondWith(replyDone);
    request.finish({ reason: "length" });
    await host.waitForState("STEER", "DELIVERED");
    await vi.waitUntil(async () => !(await host.getSnapshot()).turn, { timeout: 60_000 });

    model.respondWith(undefined);
    const { turnId } = await host.send("LAST");
    await startTool({ usage });
    expect(findMarkers(model.requests.at(-1), "STEER", "LAST")).toEqual(["STEER", "LAST"]);
    await host.stopTurn();
    await host.waitForTurnEvent(turnId, "turnEnded");
    expect((await getEntries("step")).at(-1)).toMatchObject({
      usage: { inputTokens: 100, outputTokens: 20 },
      results: [{ outcome: ToolOutcome.CANCELLED }],
    });
  });
});

test.each([...agentNames, "claude-hook"])(
  "%s reports a compaction, and delivers the steers around it once and in order",
  async (name) => {
    const { host, model, summaries, getEntries, runTurn, startTool } = await startSession(name);
    expect((await host.getSnapshot()).capabilities.features).toContain("compaction");
    await runTurn("FIRST", replyDone);
    model.respondWith(undefined);
    await host.send("SECOND");
    const toolRun = await startTool({ usage: { inputTokens: 990_000 } });
    await host.send("EARLIER_STEER", { mode: Mode.STEER });
    if (!/^claude(-hook)?$/.test(name)) await host.waitForState("EARLIER_STEER", "PROCESSING");
    toolRun.release("OUTPUT");

    const summaryRequest = await summaries.nextRequest();
    const steerIds = ["DURING_1", "DURING_2"];
    for (const id of steerIds) await host.send(id, { mode: Mode.STEER });
    model.respondWith(replyDone);
    summaries.respondWith((request) => request.reply("<summary>SUMMARY</summary>"));
    summaryRequest.reply("<summary>SUMMARY</summary>");
    await host.waitForState("DURING_2", "DELIVERED");
    await host.waitForEvent("turnEnded", 2);

    const lastRequest = await model.waitForRequest("DURING_2");
    expect(findMarkers(lastRequest, "EARLIER_STEER", ...steerIds)).toEqual(["EARLIER_STEER", ...steerIds]);
    expect(lastRequest.includes("SUMMARY")).toBe(true);
    expect(await getEntries("contextCompacted")).toMatchObject([
      { summary: name.includes("claude") ? expect.stringContaining("SUMMARY") : "" },
    ]);
    expect(JSON.stringify(await getEntries("step"))).not.toMatch(/SUMMARY|Compact/);
  },
);

test("claude reports no receipt for a response that fails before any output", async () => {
  const { runTurn } = await startSession("claude");
  const { reason, state } = await runTurn("FIRST", (request) => request.accept().failInStream());
  expect([reason, state]).toEqual(["FAILED", "HELD"]);
});

test("claude ends a turn with LIMIT at maxTurns", async () => {
  const { host, startTool, getEntries } = await startSession("claude", { maxTurns: 1 });
  await host.send("FIRST");
  (await startTool()).release("OUTPUT");
  expect(await host.waitForTurnEnd()).toBe("LIMIT");
  expect(await getEntries("step")).toMatchObject([{ finishReason: "tool_calls" }]);
});
