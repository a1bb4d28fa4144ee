import { textOf } from "@midturn/sdk-client";
import { expect, test, vi } from "vitest";
import { callTool, expectWithPolling, getUserTexts, startAgent, startMockAgent } from "./testing/agent.js";

vi.setConfig({ testTimeout: 90_000 });

const replyWithEcho = (request) => request.reply(`re: ${getUserTexts(request).at(-1)}`);

test("sends lines in order, prints plain text, and exits when all are answered", async () => {
  const { run, model } = await startAgent();
  model.respondWith(replyWithEcho);
  const result = await run(["chat", "s", "--mode", "queue"], "\uFEFFone\r\n\r\n/quit\r\n\x1b[2Jthree").exited;
  const stdout = "> one\nre: one\n\n> /quit\nre: /quit\n\n> ␛[2Jthree\nre: ␛[2Jthree\n\n";
  expect(result).toEqual({ code: 0, stdout, stderr: "" });
  expect(await run(["chat", "s"], "").exited).toEqual({ code: 0, stdout: "", stderr: "" });
});

test("a line read during a turn steers it, and is printed where the model received it", async () => {
  const { run, model, client } = await startAgent();
  const chat = run(["chat", "s"], null);
  chat.child.stdin.write("first\n");
  const request = await model.nextRequest();
  request.text("Looking.");
  await expectWithPolling(() => chat.output.stdout).toContain("Looking.");
  const toolRun = await callTool(request).started();
  chat.child.stdin.end("go left\n");
  await expectWithPolling(async () => (await client.session("s").get()).queue).toHaveLength(1);
  toolRun.release("a\nb");
  replyWithEcho(await model.nextRequest());
  const { code, stdout } = await chat.exited;
  expect(stdout).toMatch(
    /^> first\nLooking.\n\[tool\] .*\n\[\w+ done\] a ↵ b\nsteer> go left\nre: go left\n\n$/,
  );
  expect(code).toBe(0);
});

test("a fallback is explained, and inferred receipts keep the order", async () => {
  const { run, waitForTurn } = await startMockAgent();
  const chat = run(["chat", "s", "--mode", "steer"], "one\ntwo\n");
  await expectWithPolling(() => chat.output.stdout).toContain("steered");
  for (const turnNumber of [1, 2]) {
    const { emitText, finish } = await waitForTurn(turnNumber);
    await emitText(`answer ${turnNumber}`);
    finish();
  }
  const stdout = "> one\n[queued: this agent can't be steered] two\nanswer 1\n\n> two\nanswer 2\n\n";
  expect(await chat.exited).toMatchObject({ code: 0, stdout });
});

test("applies backpressure at maxQueueDepth, and prints a refused line on stderr", async () => {
  const { run, model } = await startAgent({ limits: { maxQueueDepth: 2, maxTextBytes: 10 } });
  model.respondWith(replyWithEcho);
  const lines = Array.from({ length: 12 }, (_, index) => `line ${index}`);
  const input = lines.toSpliced(2, 0, "far too many words").join("\n");
  const { code, stderr } = await run(["chat", "s", "--mode", "queue"], input).exited;
  expect(getUserTexts(model.requests.at(-1))).toEqual(lines);
  expect(stderr).toMatch(/^midturn: Line 3: .*\nmidturn: Line 3 was not sent: far too many words\n$/);
  expect(code).toBe(1);
});

test("prints an approval immediately, never answers it with a line, and exits with 4", async () => {
  const { run, model, client } = await startAgent({ approval: "always" });
  const chat = run(["chat", "s"], null);
  chat.child.stdin.write("first\n");
  const call = callTool(await model.nextRequest());
  await expectWithPolling(() => chat.output.stdout).toContain("needs approval");
  chat.child.stdin.end("yes\n/approve\n");
  expect(await chat.exited).toMatchObject({ code: 4, stderr: expect.stringContaining("midturn chat s") });
  expect((await client.session("s").get()).queue.map(textOf)).toEqual(["yes", "/approve"]);
  expect(call.executions).toBe(0);
});

test("exits with 3 after a failed turn, and lists the held lines", async () => {
  const { run, model, client } = await startAgent();
  const chat = run(["chat", "s", "--mode", "queue"], "one\ntwo\n");
  const request = await model.nextRequest();
  await expectWithPolling(async () => (await client.session("s").get()).queue).toHaveLength(2);
  request.fail(429);
  const stderr = expect.stringContaining("Line 2: The message is held: the turn failed");
  expect(await chat.exited).toMatchObject({ code: 3, stderr });
});

test("prints unacknowledged lines on stderr", async () => {
  const { run, model, host } = await startAgent();
  const chat = run(["chat", "s", "--retry-for", "4"], null);
  chat.child.stdin.write("one\n");
  (await model.nextRequest()).text("So far");
  await expectWithPolling(() => chat.output.stdout).toContain("So far");
  await host.kill();
  chat.child.stdin.end("two\nthree\n");
  const stderr = expect.stringMatching(
    /Line 2 may not have been sent: two\n.*Line 3 may not have been sent: three/,
  );
  expect(await chat.exited).toMatchObject({ code: 2, stderr });
});
