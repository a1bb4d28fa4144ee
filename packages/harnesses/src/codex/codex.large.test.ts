import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { MessageState, Mode, QueueAction, StepOutcome } from "@midturn/protocol";
import { expect, test, vi } from "vitest";
import { isolate } from "../environment.js";
import {
  createTemporaryDirectory,
  findMarkers,
  findThreadFiles,
  startHarnessHost,
  startModel,
} from "../stdio/testing/harness-host.js";
import { createCodex } from "./index.js";

vi.setConfig({ testTimeout: 120_000 });

async function startTurn(options = {}) {
  const directory = createTemporaryDirectory();
  const { provider, model } = await startModel();
  const isolation = isolate(directory, provider.modelUrl);
  const harness = createCodex({
    ...isolation,
    folder: directory,
    model: { id: "scripted", baseUrl: provider.modelUrl, apiKey: "dummy-key" },
    mcpServers: { work: { url: provider.mcpUrl, approval: "never" } },
    maxRetries: 1,
    ...options,
  });
  const host = await startHarnessHost(harness);
  await host.send("FIRST");
  return { ...isolation, host, model, firstRequest: await model.nextRequest() };
}

const toolStarters = {
  async "an MCP tool"({ firstRequest }) {
    const call = firstRequest.toolCall();
    firstRequest.finish();
    await call.started();
  },
  async "a command"({ host, firstRequest, cwd }) {
    const cmd = "touch started; sleep 600";
    firstRequest.toolCall({ name: "exec_command", arguments: { cmd, yield_time_ms: 30_000 } });
    firstRequest.finish();
    await host.answerApproval(1, true);
    await vi.waitUntil(() => existsSync(join(cwd, "started")), { timeout: 60_000 });
  },
};

test.each(Object.keys(toolStarters))(
  "a steer that Codex drops on a stop during %s is held, and runs once after a release",
  async (toolKind) => {
    const fixture = await startTurn({ sandbox: "danger-full-access" });
    const { host, model } = fixture;
    await toolStarters[toolKind](fixture);
    await host.steer("STEER");
    await host.stopTurn();

    expect(await host.waitForTurnEnd()).toBe("STOPPED");
    expect(await host.getMessage("STEER")).toMatchObject({ reason: "turn_stopped", mayHaveBeenSeen: false });
    expect(await host.describeQueue()).toEqual(["STEER HELD"]);
    expect(await host.waitForToolResult()).toMatch(/^CANCELLED/);

    await host.rpc.updateQueue({ sessionId: "s", requestId: "r", action: QueueAction.RELEASE });
    expect(findMarkers(await model.nextRequest(), "FIRST", "STEER")).toEqual(["FIRST", "STEER"]);
  },
);

test("a steer during the final answer does not abort the stream, and is answered in the same turn", async () => {
  const { host, model, firstRequest } = await startTurn();
  firstRequest.text("BEGUN ");
  await host.steer("STEER");
  firstRequest.reply("WHOLE");

  const secondRequest = await model.nextRequest();
  expect(findMarkers(secondRequest, "BEGUN", "WHOLE", "STEER")).toEqual(["BEGUN", "WHOLE", "STEER"]);
  secondRequest.reply("Done.");
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(await host.getMessage("STEER")).toMatchObject({ step: 2, fallbackReason: "" });
});

test("a command requires approval and gets no API key, and a denial note reaches the model", async () => {
  const { host, model, firstRequest, cwd } = await startTurn({ config: { features: { view_image: false } } });
  firstRequest.toolCall({ name: "exec_command", arguments: { cmd: "touch denied" } });
  firstRequest.finish();
  expect((await host.answerApproval(1, false, "NOTE")).arguments).toContain("touch denied");

  const secondRequest = await model.nextRequest();
  expect(findMarkers(secondRequest, "NOTE")).toEqual(["NOTE"]);
  expect(existsSync(join(cwd, "denied"))).toBe(false);
  secondRequest.toolCall({ name: "exec_command", arguments: { cmd: "env" } });
  secondRequest.finish();
  await host.answerApproval(2, true);
  expect(await host.waitForToolResult(2)).toMatch(/^OK .*HOME=/s);
  expect(await host.waitForToolResult(2)).not.toContain("dummy-key");
});

test("a truncated response is abandoned, and HTTP 400 fails the turn", async () => {
  const { host, model, firstRequest } = await startTurn();
  firstRequest.text("BROKEN");
  await host.waitForEvent("textDelta");
  firstRequest.break();

  const secondRequest = await model.nextRequest();
  expect(findMarkers(secondRequest, "BROKEN")).toEqual([]);
  expect((await host.waitForEvent("stepEnded")).outcome).toBe(StepOutcome.ABANDONED);
  secondRequest.fail(400);
  expect((await host.waitForEvent("turnEnded")).failure.code).toBe("provider_refused");
});

test("a thread is resumed in a new process, rebuilt from the transcript if it is missing, and deleted with its session", async () => {
  const { host, model, firstRequest, env } = await startTurn({ idleMs: 1 });
  const sessionsDirectory = join(env.CODEX_HOME, "sessions");
  const getAnswerItemType = (request) => request.items.find(({ text }) => text?.includes("ANSWER")).type;
  firstRequest.reply("ANSWER");
  await host.waitForTurnEnd();

  await host.send("SECOND");
  const secondRequest = await model.nextRequest();
  expect(getAnswerItemType(secondRequest)).toBe("assistant_text");
  secondRequest.reply("Half", { reason: "length", usage: { inputTokens: 77 } });
  expect(await host.waitForTurnEnd(2)).toBe("LIMIT");
  expect((await host.waitForEvent("stepEnded", 2)).usage).toMatchObject({ inputTokens: 77, outputTokens: 5 });

  rmSync(sessionsDirectory, { recursive: true });
  await host.send("THIRD");
  const thirdRequest = await model.nextRequest();
  expect(getAnswerItemType(thirdRequest)).toBe("user_text");
  expect(findMarkers(thirdRequest, "FIRST", "ANSWER", "SECOND", "THIRD")).toEqual([
    "FIRST",
    "ANSWER",
    "SECOND",
    "THIRD",
  ]);

  await host.rpc.deleteSession({ sessionId: "s" });
  expect(findThreadFiles(sessionsDirectory, "THIRD")).toEqual([]);
});

test("steers and stops that race with Codex are reported consistently with its history", async () => {
  const { host, model, firstRequest } = await startTurn();
  firstRequest.reply("Done.");
  await host.waitForTurnEnd();
  model.respondWith((request) => request.reply("Done."));
  const ids = [];

  for (const eventKind of ["turnStarted", "textDelta", "stepEnded"]) {
    for (const shouldStop of [false, true]) {
      const [openingId, steerId] = ["OPENING", "STEER"].map((name) => `${name}_${ids.length}_`);
      ids.push(openingId, steerId);
      const { turnId } = await host.send(openingId);
      await host.waitForTurnEvent(turnId, eventKind);
      await host.send(steerId, { mode: Mode.STEER });
      if (shouldStop) await host.rpc.stopTurn({ sessionId: "s", turnId });
      await vi.waitUntil(async () => !(await host.getSnapshot()).turn, { timeout: 60_000 });
      if (!shouldStop) expect(findMarkers(model.requests.at(-1), steerId), eventKind).toEqual([steerId]);
    }
  }

  await host.send("LAST");
  const messages = await Promise.all(ids.map((id) => host.getMessage(id)));
  const getIdsInStates = (...states) =>
    messages.filter(({ state }) => states.includes(state)).map(({ id }) => id);
  const settledIds = getIdsInStates(MessageState.DELIVERED, MessageState.HELD);
  expect(findMarkers(await model.waitForRequest("LAST"), ...settledIds)).toEqual(
    getIdsInStates(MessageState.DELIVERED),
  );
});
