import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Receipt, Steering } from "@midturn/sdk-client";
import { expect, test, vi } from "vitest";
import { callTool, getUserTexts, startAgent, startMockAgent } from "./testing/agent.js";
import { openTerminal, startChatMidTurn } from "./testing/tmux.js";

vi.setConfig({ testTimeout: 90_000 });

test("Enter steers, Tab queues, and the steer is displayed where the model received it", async () => {
  const { terminal, request, model, queueMessages } = await startChatMidTurn();
  const run = await callTool(request).started();
  await terminal.waitForText("Enter steer: joins the turn at its next step");
  await queueMessages("later");
  terminal.enter("skip the closed ones");
  await terminal.waitForText(
    /^2 skip the closed ones +steering: joins the turn at its next step\n1 later +queued/m,
  );

  run.release("12 tickets");
  const secondRequest = await model.nextRequest();
  expect(getUserTexts(secondRequest)).toEqual(["first", "skip the closed ones"]);
  secondRequest.reply("Skipped them.");
  (await model.nextRequest()).reply("And that.");
  await terminal.waitForText(
    /Working on it.*│ 12 tickets\n\n▌ skip the closed ones\n▌ ↳ steered here\n\n {2}Skipped them.\n\n▌ later\n\n {2}And that.*── idle/s,
  );
});

test("Ctrl+G steers now, and Ctrl+X stops and sends", async () => {
  const { terminal, request, model } = await startChatMidTurn();
  terminal.type("wait\x07");
  await request.waitForHangUp();
  const secondRequest = await model.nextRequest();
  secondRequest.text("Waiting");
  await terminal.waitForText(/Working on it…\n\n▌ wait\n▌ ↳ steered here\n\n {2}Waiting/);

  terminal.type("something else\x18");
  const thirdRequest = await model.nextRequest();
  expect(getUserTexts(thirdRequest)).toEqual(["first", "wait", "something else"]);
  thirdRequest.reply("Sure.");
  await terminal.waitForText(/■ interrupted.*▌ something else\n\n {2}Sure/s);
});

test("the Enter hint follows the agent's setting, whichever client changes it", async () => {
  const { terminal, client } = await startChatMidTurn();
  terminal.enter("/setting queue");
  await terminal.waitForText("Enter queue: runs after this turn");
  terminal.enter("by Enter");
  terminal.type("by key\x13");
  await terminal.waitForText(/by key +steering.*\n. by Enter +queued/);

  await client.updateAgent("main", { midStreamBehavior: "steer" });
  await terminal.waitForText("Enter steer:");
});

test("shows that an agent cannot be steered, before and after sending", async () => {
  const agent = await startMockAgent();
  const terminal = await (await openTerminal(agent)).startChat();
  terminal.enter("first");
  const firstTurn = await agent.waitForTurn(1);
  await terminal.waitForText("Enter queue: this agent can't be steered");
  terminal.enter("/steer go left");
  await terminal.waitForText(/go left +queued: this agent can't be steered/);

  terminal.enter(`/send ${/^(\d+) go left/m.exec(terminal.captureScreen())[1]}`);
  await agent.waitForTurn(2);
  expect(firstTurn.context.signal.aborted).toBe(true);
});

test("a steer with an inferred receipt keeps its position before and after confirmation", async () => {
  const agent = await startMockAgent({ steering: Steering.NATIVE, receipt: Receipt.INFERRED });
  const terminal = await (await openTerminal(agent)).startChat();
  terminal.enter("first");
  const { context, emitText, finish } = await agent.waitForTurn(1);
  await emitText("Before.");
  terminal.enter("turn left");
  await context.waitForSteer();
  await context.take();
  await emitText("After.");
  await context.emit({ type: "stepEnded" });
  await emitText("More.");
  await terminal.waitForText(/▌ first.*Before.*▌ turn left\n▌ ↳ steer, not yet confirmed.*After.*More/s);
  finish();
  await terminal.waitForText(/▌ first\n\n {2}Before.\n\n▌ turn left\n▌ ↳ steered here\n\n {2}After/);
});

test("only a command answers an approval", async () => {
  const { terminal, request, model } = await startChatMidTurn({ approval: "always" });
  const call = callTool(request);
  await terminal.waitForText(/needs approval\n {2}│ \{"ticket".*\/approve or \/deny/s);
  terminal.enter("yes");
  await terminal.waitForText(/yes +steering: joins the turn once the approval is answered/);
  terminal.enter("/deny not today");
  const secondRequest = await model.nextRequest();
  expect(call.executions).toBe(0);
  expect(secondRequest.items.slice(-2)).toMatchObject([
    { text: expect.stringContaining("not today") },
    { text: "yes" },
  ]);
  await terminal.waitForText("denied: it did not run");

  const nextCall = callTool(secondRequest);
  await terminal.waitForText("/approve or /deny");
  terminal.enter("/approve");
  (await nextCall.started()).release("it ran");
  await terminal.waitForText("│ it ran");
});

test("/approve never answers an approval that was requested while it was being typed", async () => {
  const { terminal, request, model, session } = await startChatMidTurn({ approval: "always" });
  callTool(request);
  await terminal.waitForText("/approve or /deny");
  terminal.type("/approve");
  await terminal.waitForText("› /approve");
  await session.answerApproval((await session.get()).turn.approvals[0].id, false);
  const nextCall = callTool(await model.nextRequest());
  await terminal.waitForText(/denied.*needs approval/s);
  terminal.press("Enter");
  await terminal.waitForText("Too late: it was already denied.");
  expect(nextCall.executions).toBe(0);
});

test("/attach adds a file to the next message, and an invalid command stays in the input", async () => {
  const agent = await startAgent();
  const terminal = await (await openTerminal(agent)).startChat();
  writeFileSync(join(terminal.directory, "my code.ts"), "const answer = 42;\n");
  terminal.enter("/attach missing.txt");
  await terminal.waitForText(/› \/attach missing.txt\n.*there is no such file/s);
  terminal.enter("\x15/atach x");
  await terminal.waitForText(/› \/atach x\n.*There is no \/atach/s);
  terminal.enter("\x15/attach my\\ code.ts");
  await terminal.waitForText("[my code.ts, 19 B]");
  terminal.enter("//help me read it");
  const texts = getUserTexts(await agent.model.nextRequest());
  expect(texts.join("\n")).toMatch(/^\/help me read it\n.*const answer = 42;/s);
});
