import { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { MessageState } from "@midturn/sdk-client";
import { expect, it } from "vitest";
import { callTool, getUserTexts, startAgent } from "../terminal/testing/agent.js";
import { runProgram } from "../testing/program.js";
import { createTemporaryDirectory, holdInTool, midturnPath } from "../testing/serve.js";

const toPrompt = (text) => [{ type: "text", text }];

/** Starts `midturn acp`, and connects the official SDK's client to it. */
async function connectEditor(agent, handlePermission = () => new Promise(() => {})) {
  const command = agent.run(["acp"], null);
  const { stdin, stdout } = command.child;
  const updates = [];
  const { agent: acp } = client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", handlePermission)
    .connect(
      ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout).pipeThrough(new TextEncoderStream())),
    );
  const initialization = await acp.request("initialize", { protocolVersion: PROTOCOL_VERSION });
  const location = { cwd: "/project", mcpServers: [] };
  return {
    acp,
    command,
    initialization,
    createSession: async () => (await acp.request("session/new", location)).sessionId,
    loadSession: (sessionId) => acp.request("session/load", { sessionId, ...location }),
    sendPrompt: (sessionId, text) => acp.request("session/prompt", { sessionId, prompt: toPrompt(text) }),
    sendSteer: (sessionId, text) =>
      acp.request("_session/steering", {
        sessionId,
        prompt: toPrompt(text),
        _meta: { steering: { idleBehavior: "promptRequired" } },
      }),
    describeUpdates: () =>
      updates.map((update) => `${update.sessionUpdate} ${update.status ?? update.content.text}`),
  };
}

it("runs a steered conversation with a permission request, and replays it in another process", async () => {
  const agent = await startAgent({ approval: "always" });
  const permissionRequests = [];
  const editor = await connectEditor(agent, ({ params }) => {
    permissionRequests.push(params);
    return { outcome: { outcome: "selected", optionId: "allow" } };
  });
  expect(editor.initialization._meta).toEqual({ steering: { supported: true } });
  const sessionId = await editor.createSession();
  expect(await editor.sendSteer(sessionId, "too early")).toEqual({ outcome: "promptRequired" });

  const prompt = editor.sendPrompt(sessionId, "open");
  const { run } = await holdInTool(agent.model);
  expect(permissionRequests).toMatchObject([{ toolCall: { rawInput: { ticket: expect.any(String) } } }]);
  expect(await editor.sendSteer(sessionId, "steer")).toEqual({ outcome: "injected" });
  run.release("result");
  const request = await agent.model.nextRequest();
  expect(getUserTexts(request)).toEqual(["open", "steer"]);
  request.reply("Done.");
  expect(await prompt).toEqual({ stopReason: "end_turn" });
  const toolUpdates = ["tool_call in_progress", "tool_call_update completed"];
  expect(editor.describeUpdates()).toEqual([...toolUpdates, "agent_message_chunk Done."]);

  const secondEditor = await connectEditor(agent);
  const { sessions } = await secondEditor.acp.request("session/list", { cwd: "/project" });
  expect(sessions).toMatchObject([{ sessionId }]);
  await secondEditor.loadSession(sessionId);
  expect(secondEditor.describeUpdates()).toEqual([
    ...["user_message_chunk open", ...toolUpdates],
    ...["user_message_chunk steer", "agent_message_chunk Done."],
  ]);
  await expect(secondEditor.loadSession("missing")).rejects.toMatchObject({
    data: { reason: "session_not_found" },
  });
});

it("keeps a turn and its approval after the editor exits, and after kill -9 of the host", async () => {
  const agent = await startAgent({ approval: "always" });
  const permissionRequested = Promise.withResolvers();
  const editor = await connectEditor(agent, () => new Promise(permissionRequested.resolve));
  const sessionId = await editor.createSession();
  editor.sendPrompt(sessionId, "open").catch(() => {});
  callTool(await agent.model.nextRequest());
  await permissionRequested.promise;
  await editor.command.kill();
  await agent.host.restart();

  const secondEditor = await connectEditor(agent, () => ({
    outcome: { outcome: "selected", optionId: "reject" },
  }));
  await secondEditor.loadSession(sessionId);
  (await agent.model.nextRequest()).reply("Not run.");
  await expect
    .poll(secondEditor.describeUpdates)
    .toEqual([
      ...["user_message_chunk open", "tool_call in_progress"],
      ...["tool_call_update failed", "agent_message_chunk Not run."],
    ]);
});

it("cancels a prompt, and shows the steer that the host then holds", async () => {
  const agent = await startAgent();
  const editor = await connectEditor(agent);
  const sessionId = await editor.createSession();
  const prompt = editor.sendPrompt(sessionId, "open");
  await holdInTool(agent.model);
  await editor.sendSteer(sessionId, "my steer");
  await editor.acp.notify("session/cancel", { sessionId });

  expect(await prompt).toEqual({ stopReason: "cancelled" });
  expect(editor.describeUpdates()).toContainEqual(expect.stringMatching(/\[Midturn\] .*held.*my steer/is));
  expect((await agent.client.session(sessionId).get()).queue).toMatchObject([{ state: MessageState.HELD }]);
});

it("cancels a queued prompt without stopping another client's turn", async () => {
  const agent = await startAgent();
  const editor = await connectEditor(agent);
  const sessionId = await editor.createSession();
  const session = agent.client.session(sessionId);
  const otherMessage = session.send("other");
  const request = await agent.model.nextRequest();
  const prompt = editor.sendPrompt(sessionId, "mine");
  await expect.poll(async () => (await session.get()).queue).toHaveLength(2);
  await editor.acp.notify("session/cancel", { sessionId });

  expect(await prompt).toEqual({ stopReason: "cancelled" });
  request.reply("Done.");
  expect(await otherMessage.answer()).toBe("Done.");
});

it("reports a truncated answer and a provider's refusal of the request", async () => {
  const agent = await startAgent();
  const editor = await connectEditor(agent);
  const sessionId = await editor.createSession();
  const truncatedPrompt = editor.sendPrompt(sessionId, "first");
  const request = await agent.model.nextRequest();
  request.text("Half");
  request.finish({ reason: "length" });
  expect(await truncatedPrompt).toEqual({ stopReason: "max_tokens" });

  const refusedPrompt = editor.sendPrompt(sessionId, "second");
  (await agent.model.nextRequest()).fail(400);
  await expect(refusedPrompt).rejects.toMatchObject({ data: { reason: "provider_refused" } });
});

it("runs a steered conversation with acpx", { timeout: 120_000 }, async () => {
  const agent = await startAgent({ approval: "always" });
  const home = createTemporaryDirectory();
  const acpxPath = fileURLToPath(new URL("../../node_modules/acpx/dist/cli.js", import.meta.url));
  const acpxOptions = ["--agent", `${process.execPath} ${midturnPath} acp`, "--approve-all", "--ttl", "1"];
  const variables = Object.entries({ ...agent.env, HOME: home }).map((entry) => entry.join("="));
  const runAcpx = (...args) =>
    runProgram("env", ["-i", ...variables, process.execPath, acpxPath, ...acpxOptions, ...args], {
      cwd: home,
    }).exited;

  expect(await runAcpx("sessions", "new")).toMatchObject({ code: 0 });
  const prompt = runAcpx("prompt", "open");
  const { run } = await holdInTool(agent.model);
  expect(await runAcpx("steer", "steer")).toMatchObject({ code: 0, stdout: "steered\n" });
  run.release("result");
  const request = await agent.model.nextRequest();
  expect(getUserTexts(request)).toEqual(["open", "steer"]);
  request.reply("Done.");
  expect(await prompt).toMatchObject({ code: 0, stdout: expect.stringContaining("Done.") });
  expect(await runAcpx("sessions", "close")).toMatchObject({ code: 0 });
});
