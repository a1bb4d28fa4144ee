import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { callTool, expectWithPolling, getUserTexts, startAgent, startMockAgent } from "./testing/agent.js";

vi.setConfig({ testTimeout: 90_000 });

test("prints only the answer, for text from arguments or standard input", async () => {
  const { run, model, client } = await startAgent();
  model.respondWith((request) => request.reply("Red \x1b[31m\r\nend"));
  const firstResult = await run(["send", "two", "words"]).exited;
  const [{ id, metadata }] = (await client.listSessions()).sessions;
  expect(firstResult).toEqual({
    code: 0,
    stdout: "Red ␛[31m\nend\n",
    stderr: `midturn: New session ${id}\n`,
  });
  expect(metadata).toEqual({ title: "two words" });

  const secondResult = await run(["send", "-s", id, "--json"], "\uFEFFone\r\ntwo\r\n").exited;
  expect(getUserTexts(model.requests[1])).toEqual(["two words", "one\ntwo"]);
  expect(JSON.parse(secondResult.stdout)).toMatchObject({
    sessionId: id,
    answer: "Red \x1b[31m\r\nend",
    message: { state: "MESSAGE_STATE_DELIVERED", content: [{ text: "one\ntwo" }] },
  });
});

test("steers with --no-wait, and a retry with the same --id is stored once", async () => {
  const { run, model } = await startAgent();
  const firstSend = run(["send", "-s", "s", "first"]);
  const toolRun = await callTool(await model.nextRequest()).started();
  const steerArgs = ["send", "-s", "s", "--id", "m", "--no-wait", "--mode", "steer", "go left"];
  const expectedResult = { code: 0, stdout: "m\tsteering: joins the turn at its next step\n" };
  expect(await run(steerArgs).exited).toMatchObject(expectedResult);
  expect(await run(steerArgs).exited).toMatchObject(expectedResult);
  expect(await run(["send", "-s", "s", "--mode", "if-idle", "no"]).exited).toMatchObject({
    code: 1,
    stdout: "",
  });

  toolRun.release("ok");
  const secondRequest = await model.nextRequest();
  secondRequest.reply("Left.");
  expect(getUserTexts(secondRequest)).toEqual(["first", "go left"]);
  expect(await firstSend.exited).toMatchObject({ code: 0, stdout: "Left.\n" });
});

test("attaches files, and creates no session for invalid input", async () => {
  const { run, model, host, client } = await startAgent();
  const [notes, binary] = ["notes.md", "a.bin"].map((name) => join(host.directory, name));
  writeFileSync(notes, "# Notes");
  writeFileSync(binary, Buffer.of(0, 255));
  for (const [args, cause] of [
    [[], "There is nothing to send"],
    [["--attach", host.directory], "it is not a file"],
    [["--attach", binary], "not application/octet-stream"],
    [["--agent", "nobody", "hi"], "nobody"],
    [["--id", "m", "hi"], "--id needs --session"],
    [["-s", "", "hi"], "Expected a non-empty value"],
  ]) {
    expect(await run(["send", ...args]).exited).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(cause),
    });
  }
  expect((await client.listSessions()).sessions).toEqual([]);

  run(["send", "--attach", notes], "read this");
  expect(getUserTexts(await model.nextRequest()).join("\n")).toMatch(/^read this\n.*# Notes/s);
});

test("exits with 3 when the turn is stopped or the message is held", async () => {
  const { run, model, client } = await startAgent();
  const session = client.session("s");
  const runningSend = run(["send", "-s", "s", "first"]);
  (await model.nextRequest()).text("So far");
  const waitingSend = run(["send", "-s", "s", "--mode", "queue", "--json", "second"]);
  await expectWithPolling(() => session.get()).toMatchObject({
    queue: [{}],
    turn: { step: { parts: [{}] } },
  });
  await session.stop();

  const stderr = "midturn: The turn did not finish (stopped).\n";
  expect(await runningSend.exited).toEqual({ code: 3, stdout: "So far\n", stderr });
  const heldResult = await waitingSend.exited;
  expect(heldResult).toMatchObject({
    code: 3,
    stderr: "midturn: The message is held: the turn was stopped\n",
  });
  expect(JSON.parse(heldResult.stdout)).toMatchObject({
    message: { state: "MESSAGE_STATE_HELD" },
    error: { kind: "undelivered", reason: "turn_stopped" },
  });
});

test("exits with 3 when --fallback fail applies, also with --no-wait", async () => {
  const { run, client, waitForTurn } = await startMockAgent();
  (await client.createSession({ id: "s" })).send("first");
  await waitForTurn(1);
  const result = await run(["send", "-s", "s", "--mode", "steer", "--fallback", "fail", "--no-wait", "x"])
    .exited;
  expect(result).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("failed: this agent can't be steered"),
  });
});

test("exits with 4 on an approval, and --approvals deny applies only to its own turn", async () => {
  const { run, model, client } = await startAgent({ approval: "always" });
  const firstSend = run(["send", "-s", "s", "first"]);
  const request = await model.nextRequest();
  request.text("May I?");
  callTool(request);
  const stderr = expect.stringMatching(/scripted_tool needs approval. Answer it with: midturn chat s\n$/);
  expect(await firstSend.exited).toEqual({ code: 4, stdout: "May I?\n", stderr });
  expect(await run(["send", "-s", "s", "--approvals", "deny", "yes"]).exited).toMatchObject({
    code: 4,
    stderr,
  });
  expect((await client.session("s").get()).turn.approvals).toHaveLength(1);

  const denyingSend = run(["send", "-s", "t", "--approvals", "deny", "first"]);
  const call = callTool(await model.nextRequest());
  (await model.nextRequest()).reply("Then I won't.");
  expect(await denyingSend.exited).toMatchObject({ code: 0, stdout: "Then I won't.\n" });
  expect(call.executions).toBe(0);
});

test("--approvals wait prints the approval and waits for its answer", async () => {
  const { run, model, client } = await startAgent({ approval: "always" });
  const waitingSend = run(["send", "-s", "s", "--approvals", "wait", "first"]);
  const call = callTool(await model.nextRequest());
  await expectWithPolling(() => waitingSend.output.stderr).toContain("needs approval");
  const session = client.session("s");
  await session.answerApproval((await session.get()).turn.approvals[0].id, true);
  (await call.started()).release("ok");
  (await model.nextRequest()).reply("Done.");
  expect(await waitingSend.exited).toMatchObject({ code: 0, stdout: "Done.\n" });
});

test("prints only the final answer after a host crash, or exits with 2 after --retry-for", async () => {
  const { run, model, host } = await startAgent();
  const retryingSend = run(["send", "-s", "s", "--retry-for", "80", "--id", "m", "first"]);
  (await model.nextRequest()).text("A false start");
  const tailCommand = run(["tail", "s", "--retry-for", "0"]);
  await expectWithPolling(() => tailCommand.output.stdout).toContain("A false start");
  await host.kill();
  expect(await tailCommand.exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Could not reconnect"),
  });

  await host.start();
  (await model.nextRequest()).reply("The answer.");
  expect(await retryingSend.exited).toMatchObject({ code: 0, stdout: "The answer.\n" });
});
