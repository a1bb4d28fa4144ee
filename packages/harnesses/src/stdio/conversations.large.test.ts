import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Mode, ToolOutcome, textOf } from "@midturn/protocol";
import { describe, expect, test, vi } from "vitest";
import { startSession } from "./testing/agent-session.js";
import { findMarkers } from "./testing/harness-host.js";

vi.setConfig({ testTimeout: 120_000 });

const replyDone = (request) => request.reply("Done.");
const backgroundCall = {
  name: "Bash",
  arguments: JSON.stringify({
    command: "until [ -e released ]; do sleep 0.05; done",
    run_in_background: true,
  }),
};

/** Completes a turn in which Claude starts a background command. `endCommand` makes that command exit. */
async function startBackgroundCommand() {
  const session = await startSession("claude", { allowedTools: ["Bash"], idleMs: 1 });
  await session.host.send("FIRST");
  const request = await session.model.nextRequest();
  request.toolCall(backgroundCall);
  request.finish();
  (await session.model.nextRequest()).reply("Started.");
  await session.host.waitForTurnEnd();
  return { ...session, endCommand: () => writeFileSync(join(session.directory, "work", "released"), "") };
}

describe("a turn that the agent starts", () => {
  test("reports the end of Claude's background command after the idle timeout, with an approval and a steer", async () => {
    const { host, model, startTool, endCommand, getEntries } = await startBackgroundCommand();
    endCommand();
    const toolRun = await startTool();
    expect((await host.waitForEvent("turnStarted", 2)).messageIds).toEqual([]);
    await host.send("STEER", { mode: Mode.STEER });
    toolRun.release("OUTPUT");
    const request = await model.nextRequest();
    expect(findMarkers(request, "FIRST", "OUTPUT", "STEER")).toEqual(["FIRST", "OUTPUT", "STEER"]);
    request.reply("The command has ended.");
    expect(await host.waitForTurnEnd(2)).toBe("COMPLETED");
    expect(textOf((await getEntries("step")).at(-1))).toBe("The command has ended.");
  });

  test("is reported before the answer to a queued message, if Claude starts it first", async () => {
    const { host, model, endCommand, getEntries } = await startBackgroundCommand();
    await host.send("SECOND");
    const secondRequest = await model.nextRequest();
    await host.send("QUEUED", { mode: Mode.QUEUE });
    endCommand();
    model.respondWith((request) => request.reply(request.includes("QUEUED") ? "Answer." : "Notified."));
    secondRequest.reply("Done.");
    await host.waitForState("QUEUED", "DELIVERED");
    await model.waitForRequest("task-notification");
    const getTexts = async () => (await getEntries("step")).map(textOf).slice(3);
    await expect
      .poll(async () => (await getTexts()).length, { timeout: 30_000 })
      .toBe(model.requests.length - 3);
    expect(await getTexts()).toContain("Answer.");
    expect(findMarkers(model.requests.at(-1), "QUEUED")).toEqual(["QUEUED"]);
  });

  test("reports Codex's continuation of a goal, and can be stopped", async () => {
    const { host, model } = await startSession("codex", { config: { features: { goals: true } } });
    await host.send("FIRST");
    const request = await model.nextRequest();
    request.toolCall({
      name: "create_goal",
      arguments: JSON.stringify({ objective: "Finish the migration." }),
    });
    request.finish();
    (await model.nextRequest()).reply("Started.");

    const continuation = (await model.nextRequest()).text("CONTINUED");
    expect((await host.waitForEvent("turnStarted", 2)).messageIds).toEqual([]);
    expect((await host.waitForEvent("textDelta", 2)).text).toBe("CONTINUED");
    await host.stopTurn();
    expect(await host.waitForTurnEnd(2)).toBe("STOPPED");
    await continuation.waitForHangUp();
  });
});

test.each(["claude", "codex"])(
  "%s attributes senders and context, and forwards an elicitation",
  async (name) => {
    const { host, model, runTurn, startTool } = await startSession(name);
    await runTurn("FIRST", replyDone);
    model.respondWith(undefined);
    await host.send("WEBHOOK", { mode: Mode.CONTEXT });
    await host.as("guest").send("SECOND");
    const toolRun = await startTool();
    const userText = model.requests.at(-1).userTexts.join("\n");
    expect(userText).toMatch(
      /<context-message from="owner">\nWEBHOOK\n.*<user-message from="guest"[^>]*>\nSECOND/s,
    );

    const requestedSchema = { type: "object", properties: { size: { type: "string", enum: ["S", "L"] } } };
    const elicitation = toolRun.elicit({ message: "Which size?", requestedSchema });
    const { id: inputId, prompt } = await host.waitForEvent("inputRequested");
    expect(prompt).toBe("Which size?");
    await host.rpc.answerInput({ sessionId: "s", inputId, json: '{"size":"L"}' });
    expect(await elicitation).toMatchObject({ action: "accept", content: { size: "L" } });
  },
);

test.each([
  ["claude", "anthropic"],
  ["codex", "openai"],
  ["claude-agent-acp", "anthropic"],
  ["codex-acp", "openai"],
])("%s continues after an empty tool error, and while an MCP server is down", async (name, profile) => {
  const mcpServers = { down: { command: "/bin/false" } };
  const { host, model, startTool } = await startSession(name, { mcpServers, providerOptions: { profile } });
  await host.send("FIRST");
  const toolRun = await startTool();
  model.respondWith(replyDone);
  toolRun.fail("");
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(model.refusals).toEqual([]);
  if (profile === "anthropic")
    expect(JSON.stringify(model.requests.at(-1).raw.body)).toContain("cache_control");
  if (name.endsWith("acp")) return;
  const { json } = await host.waitForMatchingEvent(({ value }) => value.name === "mcp_server_unavailable");
  expect(JSON.parse(json).server).toBe("down");
});

test("deleting a session leaves its text in none of Codex's files, and other sessions continue", async () => {
  const { directory, host, model, runTurn } = await startSession("codex");
  const findFiles = (text) =>
    readdirSync(directory, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
      .map(({ name }) => name);
  await runTurn("KEPT_TEXT", replyDone);
  await host.rpc.createSession({ sessionId: "other" });
  const { turnId } = await host.send("DELETED_TEXT", { sessionId: "other" });
  await Array.fromAsync(
    host.rpc.streamTurn({ sessionId: "other", target: { case: "turnId", value: turnId } }),
  );
  expect(findFiles("DELETED_TEXT").join()).toContain(".sqlite");

  await host.rpc.deleteSession({ sessionId: "other" });
  expect(findFiles("DELETED_TEXT")).toEqual([]);
  expect((await runTurn("NEXT", replyDone)).reason).toBe("COMPLETED");
  expect(findMarkers(model.requests.at(-1), "KEPT_TEXT", "NEXT")).toEqual(["KEPT_TEXT", "NEXT"]);
});

test("claude continues an imported history whose tool calls the provider would reject", async () => {
  const { host, model } = await startSession("claude", { providerOptions: { profile: "anthropic" } });
  const call = {
    part: { case: "toolCall", value: { id: "call.1", name: "orders.lookup", arguments: "[]" } },
  };
  const step = { parts: [call], results: [{ callId: "call.1", outcome: ToolOutcome.OK, output: " " }] };
  const content = [{ part: { case: "text", value: "IMPORTED" } }];
  const history = [
    { entry: { case: "message", value: { id: "imported", content } } },
    { entry: { case: "step", value: step } },
  ];
  await host.rpc.createSession({ sessionId: "import", history });
  await host.send("NEXT", { sessionId: "import" });
  const request = await model.nextRequest();
  expect(findMarkers(request, "IMPORTED", "no output", "NEXT")).toEqual(["IMPORTED", "no output", "NEXT"]);
});
