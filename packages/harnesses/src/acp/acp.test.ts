import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MessageState, Mode, Steering } from "@midturn/protocol";
import { expect, onTestFinished, test, vi } from "vitest";
import { createTemporaryDirectory, isRunning } from "../stdio/testing/harness-host.js";
import { createMockAcp, startMockHost } from "./testing/mock-host.js";

const approvalScript = [
  ["echo"],
  ["toolCall", { title: "Remove", rawInput: {} }],
  ["requestPermission", { rawInput: { path: "notes" } }],
  ["completeTool"],
];

test("declares no steering without the extension, and runs a steer as the next turn", async () => {
  const host = await startMockHost();
  expect((await host.getSnapshot()).capabilities.steering).toBe(Steering.NONE);
  await host.runScript(...approvalScript);
  await host.waitForEvent("approvalRequested");
  expect(await host.send("later", { mode: Mode.STEER })).toMatchObject({
    fallbackReason: "steering_unsupported",
  });

  expect(await host.answerApproval(1, true)).toMatchObject({ name: "Remove", arguments: '{"path":"notes"}' });
  expect(await host.waitForToolResult()).toBe("OK allow_once");
  expect((await host.waitForEcho(2)).texts).toEqual(["later"]);
});

test("without steering, sends a denial note as the next prompt of the same turn", async () => {
  const host = await startMockHost();
  await host.runScript(...approvalScript);
  await host.answerApproval(1, false, "keep them");
  expect((await host.waitForEcho(2)).texts).toEqual([expect.stringContaining("keep them")]);
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
});

test("sends no extra prompt for a denial without a note", async () => {
  const host = await startMockHost();
  await host.runScript(...approvalScript);
  await host.answerApproval(1, false);
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  await host.send("next");
  expect((await host.waitForEcho(2)).texts).toEqual(["next"]);
});

test("sends a steer that the agent rejects as the next prompt of the same turn", async () => {
  const host = await startMockHost({ agent: { initialize: { _meta: { steering: { supported: true } } } } });
  const { turnId } = await host.runScript(["echo"], ["waitFor", "_session/steering"]);
  await host.waitForEcho();
  await host.steer("late");
  expect((await host.waitForEcho(2)).texts).toEqual(["late"]);
  const { message } = await host.waitForState("late", "DELIVERED");
  expect(message).toMatchObject({ turnId, fallbackReason: "" });
});

test("passes only the configured variables, escapes a slash command, and preserves U+2028", async () => {
  vi.stubEnv("MIDTURN_TOKEN", "secret");
  onTestFinished(() => vi.unstubAllEnvs());
  const host = await startMockHost({ env: { CONFIGURED: "yes" } });
  await host.sendText("m", "/logout\u2028now");
  const { env, texts } = await host.waitForEcho();
  expect([env.CONFIGURED, env.MIDTURN_TOKEN]).toEqual(["yes", undefined]);
  expect(texts).toEqual(["The user wrote:\n/logout\u2028now"]);
});

test("stops an idle process, and replays the transcript if the agent cannot load sessions", async () => {
  const host = await startMockHost({ idleMs: 1 });
  await host.send("first");
  const { pid } = await host.waitForEcho();
  await vi.waitUntil(() => !isRunning(pid), { timeout: 20_000 });

  await host.send("second");
  expect((await host.waitForEcho(2)).texts).toEqual([expect.stringContaining('{"user":"first"}'), "second"]);
});

test("killing the agent ends the turn LOST and leaves the message UNCONFIRMED, and the agent restarts", async () => {
  const host = await startMockHost();
  await host.runScript(...approvalScript);
  process.kill((await host.waitForEcho()).pid, "SIGKILL");
  expect(await host.waitForTurnEnd()).toBe("LOST");
  expect(await host.describeQueue()).toEqual(["script UNCONFIRMED"]);

  await host.send("again");
  expect(await host.waitForTurnEnd(2)).toBe("COMPLETED");
});

test.each([
  ["end_turn", "stop", "COMPLETED", undefined],
  ["max_tokens", "length", "LIMIT", undefined],
  ["max_turn_requests", "max_turn_requests", "LIMIT", undefined],
  ["refusal", "content_filter", "FAILED", "content_filtered"],
])(
  "stopReason %s is the finish reason %s, and ends the turn %s",
  async (stopReason, finishReason, reason, code) => {
    const host = await startMockHost();
    await host.runScript(["echo"], ["stopReason", stopReason]);
    expect(await host.waitForTurnEnd()).toBe(reason);
    expect((await host.waitForEvent("turnEnded")).failure?.code).toBe(code);
    const stepEnded = await host.waitForEvent("stepEnded");
    expect([stepEnded.finishReason, stepEnded.usage]).toEqual([finishReason, undefined]);
    expect((await host.getMessage("script")).state).toBe(MessageState.DELIVERED);
  },
);

test.each([
  ["includes cache and reasoning tokens", { inputTokens: 100, outputTokens: 20 }],
  ["excludes cache tokens", { inputTokens: 70, outputTokens: 20 }],
  ["excludes cache and reasoning tokens", { inputTokens: 70, outputTokens: 13 }],
])("converts usage that %s", async (_, counts) => {
  const host = await startMockHost();
  const usage = { ...counts, totalTokens: 120, cachedReadTokens: 30, thoughtTokens: 7 };
  await host.runScript(["echo"], ["stopReason", "end_turn", usage]);
  const { $typeName, ...reportedUsage } = (await host.waitForEvent("stepEnded")).usage;
  expect(reportedUsage).toEqual({
    inputTokens: 100,
    outputTokens: 20,
    cachedInputTokens: 30,
    reasoningTokens: 7,
    model: "",
  });
});

test("reports the compaction of an unknown agent once, as a custom event", async () => {
  const host = await startMockHost();
  const createUpdate = (sessionUpdate, fields) => ["update", { sessionUpdate, compactionId: "c", ...fields }];
  const completedUpdate = createUpdate("compaction_update", { status: "completed" });
  await host.runScript(
    createUpdate("compaction_update", { status: "in_progress" }),
    ...["SUM", "MARY"].map((text) =>
      createUpdate("compaction_summary_chunk", { content: { type: "text", text } }),
    ),
    completedUpdate,
    completedUpdate,
    ["update", { sessionUpdate: "notice", severity: "info", title: "Next" }],
    ["text", "Done."],
  );
  await host.waitForTurnEnd();
  expect(await host.waitForEvent("custom")).toMatchObject({
    name: "acp.compaction",
    json: '{"summary":"SUMMARY"}',
  });
  expect((await host.waitForEvent("custom", 2)).name).toBe("acp.notice");
  expect(await host.getModelText()).toBe("Done.");
});

test("reports the cause of a start failure", async () => {
  await expect(createMockAcp({ command: "./no-such-agent" })).rejects.toThrow(
    /could not start: .*no-such-agent ENOENT/,
  );
  const args = ["-e", "console.error('no key'); process.exitCode = 3"];
  await expect(createMockAcp({ args })).rejects.toThrow(/code 3\nno key/);
  await expect(createMockAcp({ mcpServers: { work: { url: "http://127.0.0.1/mcp" } } })).rejects.toThrow(
    "mcpServers.work has a url",
  );
});

test("forget rejects while the thread cannot be deleted, and deletes it on a retry", async () => {
  const directory = createTemporaryDirectory();
  const [log, failureFlag] = [join(directory, "log"), join(directory, "fail")];
  const initialize = { agentCapabilities: { sessionCapabilities: { delete: {} } } };
  const agent = { initialize, log, rejects: { "session/delete": failureFlag } };
  const host = await startMockHost({ folder: directory, agent });
  const run = vi.spyOn(host.harness, "run");
  await host.send("first");
  await host.waitForTurnEnd();
  const [session] = run.mock.lastCall;

  writeFileSync(failureFlag, "");
  await expect(host.harness.forget(session)).rejects.toThrow("session/delete failed");
  rmSync(failureFlag);
  writeFileSync(log, "");
  await host.harness.forget(session);
  await host.harness.forget(session);
  expect(readFileSync(log, "utf8")).toBe("session/delete\n");
});

test("forget rejects if the thread index is unreadable", async () => {
  const directory = createTemporaryDirectory();
  const { harness } = await startMockHost({ folder: directory });
  writeFileSync(join(directory, "threads"), "");
  await expect(harness.forget({ tenant: "", sessionId: "s" })).rejects.toThrow("ENOTDIR");
});

test("reports output between turns as an agent turn, with its approval, and then runs a queued message", async () => {
  const host = await startMockHost();
  await host.runScript(
    ["echo"],
    ["runInBackground", ["text", "The build has ended."], ...approvalScript.slice(1)],
  );
  const { pid } = await host.waitForEcho();
  await host.waitForTurnEnd();
  process.kill(pid, "SIGUSR2");

  expect((await host.waitForEvent("turnStarted", 2)).messageIds).toEqual([]);
  expect((await host.waitForEvent("textDelta", 2)).text).toBe("The build has ended.");
  await host.send("next");
  await host.answerApproval(1, true);
  expect(await host.waitForToolResult()).toBe("OK allow_once");
  expect(await host.waitForTurnEnd(2)).toBe("COMPLETED");
  expect((await host.waitForEcho(3)).texts).toEqual(["next"]);
});
