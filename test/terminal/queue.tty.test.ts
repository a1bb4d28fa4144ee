import { MessageState, textOf } from "@midturn/sdk-client";
import { expect, test, vi } from "vitest";
import { callTool, getUserTexts } from "./testing/agent.js";
import { startChatMidTurn } from "./testing/tmux.js";

vi.setConfig({ testTimeout: 90_000 });

const getLastUserText = (request) => getUserTexts(request).at(-1);

test("a message is held while it is edited, so the end of the turn does not deliver the old text", async () => {
  const { terminal, request, model, queueMessages, session } = await startChatMidTurn();
  await queueMessages("deploy to staging");
  terminal.enter("/edit 1");
  await terminal.waitForText("held: you are editing it");
  terminal.type("\x17prod");
  request.finish();
  await terminal.waitForText("── idle");
  expect((await session.get()).queue).toMatchObject([{ state: MessageState.HELD }]);

  terminal.enter("uction");
  expect(getUserTexts(await model.nextRequest())).toEqual(["first", "deploy to production"]);
});

test("an edited steer still steers, and Esc cancels an edit", async () => {
  const { terminal, request, model } = await startChatMidTurn();
  const run = await callTool(request).started();
  terminal.enter("go left");
  await terminal.waitForText(/go left +steering/);
  terminal.enter("/edit");
  terminal.type(" nonsense");
  await terminal.waitForText(/editing it.*› go left nonsense/s);
  terminal.press("Escape");
  await terminal.waitForText(/go left +steering.*\n.*\n›\n/);

  terminal.enter("/edit\r\x17right");
  await terminal.waitForText(/go right +steering/);
  run.release("ok");
  expect(getUserTexts(await model.nextRequest())).toEqual(["first", "go right"]);
});

test("an edit that conflicts with another client restores its text to the input", async () => {
  const { terminal, queueMessages, session } = await startChatMidTurn();
  await queueMessages("mine");
  terminal.enter("/edit 1");
  await terminal.waitForText("you are editing it");
  await session.message((await session.get()).queue[0]).edit("theirs");
  terminal.enter(" again");
  await terminal.waitForText(/› mine again\n.*Another client changed this message/s);
  terminal.press("Enter");
  await terminal.waitForText(/mine again +queued/);

  terminal.enter("/edit 1");
  await terminal.waitForText("you are editing it");
  await session.updateQueue("clear");
  terminal.enter(" and more");
  await terminal.waitForText(/› mine again and more\n.*Enter steer.*Not saved/s);
});

test("a stop during an edit keeps the message held", async () => {
  const { terminal, queueMessages, session } = await startChatMidTurn();
  await queueMessages("next");
  terminal.enter("/edit 1");
  await terminal.waitForText("you are editing it");
  await session.stop();
  await terminal.waitForText("── idle");
  terminal.enter(" thing");
  await terminal.waitForText(/next thing +held.*It stays held/s);
});

test("/move, /remove, /hold and /send change the order of model requests", async () => {
  const { terminal, request, model, queueMessages } = await startChatMidTurn();
  await queueMessages("one", "two", "three", "four", "five");
  terminal.enter("/move 3");
  await terminal.waitForText(/3 three.*\n1 one/);
  terminal.enter("/move 1 last");
  await terminal.waitForText(/5 five.*\n1 one/);
  terminal.enter("/remove 2");
  await terminal.waitForNoText("2 two");
  terminal.enter("/hold 4");
  await terminal.waitForText(/4 four +held/);
  terminal.enter("/send 5");
  await request.waitForHangUp();

  for (const text of ["five", "three", "one"]) {
    const modelRequest = await model.nextRequest();
    expect(getLastUserText(modelRequest)).toBe(text);
    modelRequest.reply("ok");
  }
  await terminal.waitForText(/── idle.*\n4 four +held/);
  terminal.enter("/release 4");
  expect(getLastUserText(await model.nextRequest())).toBe("four");
});

test("a message number is not reused while a command is being typed", async () => {
  const { terminal, request, model, queueMessages, session } = await startChatMidTurn();
  await queueMessages("one");
  terminal.type("/remove 1");
  await terminal.waitForText("› /remove 1");
  request.finish();
  await model.nextRequest();
  await session.send("from elsewhere", { mode: "queue" }).acknowledged();
  await terminal.waitForText("2 from elsewhere");
  terminal.press("Enter");
  await terminal.waitForText("Message 1 is not waiting.");
  expect((await session.get()).queue.map(textOf)).toContain("from elsewhere");
});

test("Esc stops only on an empty line, holds the queue, and /release runs it", async () => {
  const { terminal, request, model, queueMessages } = await startChatMidTurn();
  await queueMessages("next");
  terminal.type("draft");
  terminal.press("Escape");
  await terminal.waitForText("only on an empty line");
  expect(request.hasHungUp).toBe(false);

  terminal.press("C-c", "Escape");
  await terminal.waitForText(/■ stopped.*── idle.*1 next +held: the turn was stopped/s);
  terminal.enter("/release");
  expect(getLastUserText(await model.nextRequest())).toBe("next");
});

test("a message that the provider refused can be retried", async () => {
  const { terminal, request, model, queueMessages } = await startChatMidTurn();
  await queueMessages("poison");
  request.finish();
  (await model.nextRequest()).fail(400);
  await terminal.waitForText(/\/retry tries again.*poison\s+failed: the model's provider refused it/s);
  terminal.enter("/retry");
  expect(getLastUserText(await model.nextRequest())).toBe("poison");
});

test("a refused message stays listed, and /edit moves it back to the input", async () => {
  const { terminal } = await startChatMidTurn({ limits: { maxTextBytes: 10 } });
  terminal.enter("far too many words");
  await terminal.waitForText(/1 far too many words\s+not sent: /);
  terminal.enter("/edit 1");
  await terminal.waitForText("› far too many words");
  terminal.enter("\x17\x17\x17off");
  await terminal.waitForText(/far off +steering/);
  expect(terminal.captureScreen()).not.toContain("not sent");
});

test("messages sent while the host is down are stored once and in order after it restarts", async () => {
  const { terminal, host, model, session } = await startChatMidTurn({}, "s --retry-for 0");
  await host.kill();
  await terminal.waitForText("reconnecting…");
  terminal.type("one\ttwo\ta draft");
  await terminal.waitForText(/one +no answer.*\n. two +no answer/);

  await host.start();
  await terminal.waitForText(/one +queued.*\n. two +queued.*\n.*\n› a draft/);
  (await model.nextRequest()).text("Starting over");
  await terminal.waitForText(/▌ first\n\n {2}Starting over/);
  expect((await session.get()).queue.map(textOf)).toEqual(["one", "two"]);
});

test("a long queue is truncated to a third of the screen, and /list shows all of it", async () => {
  const { terminal, session } = await startChatMidTurn();
  for (let taskNumber = 1; taskNumber <= 30; taskNumber++)
    session.send(`task ${taskNumber}`, { mode: "queue" });
  await terminal.waitForText(/Working on it.*task 7 .*… 23 more: \/list/s);
  terminal.enter("/list");
  await terminal.waitForText("Esc closes this");
  terminal.press(...Array(6).fill("PageDown"));
  await terminal.waitForText("task 30");
  terminal.press("Escape");
  await terminal.waitForText(/Working on it.*── working/s);
});
