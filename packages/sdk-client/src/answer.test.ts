import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HarnessError, openSqliteStore } from "@midturn/sdk-server";
import { expect, onTestFinished, test } from "vitest";
import { MessageState, Steering, StepOutcome, TurnEndReason } from "./index.js";
import { collectItems, createFixture, recordSnapshots, waitUntil } from "./testing/fixture.js";

const expectText = (reader, text) => waitUntil(() => expect(reader.items.join("")).toBe(text));

test("text() streams deltas, and yields the same text when started during or after the turn", async () => {
  const { session, other, waitForRun } = await createFixture();
  const message = session.send("hi");
  const earlyReader = collectItems(message.text());
  const run = await waitForRun();
  await run.startStep();
  await run.emitText("One");
  await expectText(earlyReader, "One");
  const midTurnReader = collectItems(other.message(message.id).text());
  await expectText(midTurnReader, "One");
  await run.emitText(" two");
  await run.turn.emit({ type: "reasoning", text: "hm" }, { type: "stepEnded" });
  await run.completeTurn("Three");
  for (const reader of [earlyReader, midTurnReader, collectItems(message.text())]) {
    expect(await reader.done).toBeUndefined();
    expect(reader.items.join("")).toBe("One two\n\nThree");
  }
  expect(await message.answer()).toBe("One two\n\nThree");
});

test("a steer's answer starts at its delivery, and its events start when the turn takes it", async () => {
  const { session, startHeldTurn } = await createFixture();
  const run = await startHeldTurn();
  await run.emitText("before");
  const steer = session.send("left", { mode: "steer" });
  const [answer, events] = [steer.answer(), collectItems(steer.events())];
  await steer.acknowledged();
  const takenMessages = await run.turn.take();
  await run.emitText(" and still before");
  await run.startStep(takenMessages);
  await run.emitText("after");
  run.finish();
  expect([await answer, await steer.answer()]).toEqual(["after", "after"]);
  await events.done;
  expect(events.items[0].event.value.message).toMatchObject({ id: steer.id, state: MessageState.PROCESSING });
  expect(events.items.at(-1).event.case).toBe("turnEnded");
  const lateReader = collectItems(steer.events());
  await lateReader.done;
  expect(lateReader.items).toEqual(events.items);
});

test("text() and answer() of a returned steer continue in the turn that delivers it", async () => {
  const { session, startHeldTurn, waitForRun } = await createFixture({
    capabilities: { steering: Steering.EMULATED },
  });
  const run = await startHeldTurn();
  const steer = session.send("left", { mode: "steer" });
  const [reader, answer] = [collectItems(steer.text()), steer.answer()];
  await steer.acknowledged();
  await run.turn.take();
  await run.emitText("unrelated");
  await expectText(reader, "unrelated");
  await run.turn.emit({ type: "returned", messageIds: [steer.id] });
  await run.emitText(" more");
  run.finish();
  const nextRun = await waitForRun();
  await nextRun.emitText("going left");
  nextRun.finish();
  expect(await answer).toBe("going left");
  await expectText(reader, "unrelated\n\ngoing left");
});

test("with inferred receipts, text streams before the message is delivered", async () => {
  const { session, waitForRun } = await createFixture({ capabilities: {} });
  const message = session.send("hi");
  const reader = collectItems(message.text());
  const run = await waitForRun();
  await run.emitText("hello");
  await expectText(reader, "hello");
  expect((await message.get()).state).toBe(MessageState.PROCESSING);
  run.finish();
  expect(await reader.done).toBeUndefined();
  expect(await message.answer()).toBe("hello");
});

test("an abandoned step's text is passed to onDiscard, and answer() excludes it", async () => {
  const { session, waitForRun } = await createFixture();
  const message = session.send("hi");
  const discardedTexts = [];
  const readers = [
    collectItems(message.text()),
    collectItems(message.text({ onDiscard: (text) => discardedTexts.push(text) })),
  ];
  const run = await waitForRun();
  await run.startStep();
  await run.emitText("Kept");
  await run.startStep();
  await run.emitText("Brok");
  await run.turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED });
  await run.completeTurn("Whole");
  expect(await message.answer()).toBe("Kept\n\nWhole");
  for (const reader of readers) await expectText(reader, "Kept\n\nBrok\n\nWhole");
  expect(discardedTexts).toEqual(["\n\nBrok"]);
});

test.for([
  [
    "turn_failed",
    TurnEndReason.FAILED,
    ({ run }) => run.fail(new HarnessError("provider_unavailable", "Overloaded")),
  ],
  ["turn_stopped", TurnEndReason.STOPPED, ({ session }) => session.stop()],
  ["turn_interrupted", TurnEndReason.INTERRUPTED, ({ session }) => session.send("no", { mode: "interrupt" })],
])("%s yields the partial text, then throws", async ([reason, endReason, endTurn]) => {
  const { session, startHeldTurn } = await createFixture();
  const run = await startHeldTurn();
  await run.emitText("Half");
  const reader = collectItems(session.message("work").text());
  await expectText(reader, "Half");
  await endTurn({ run, session });
  const error = { kind: "unfinished", reason, turnEnded: { reason: endReason } };
  expect(await reader.done).toMatchObject(error);
  await expect(session.message("work").answer()).rejects.toMatchObject(error);
});

test("result() sums the usage of all steps and compactions, and leaves unknown counts unset", async () => {
  const { session, other, waitForRun } = await createFixture();
  const message = session.send("hi");
  const earlyResult = message.result();
  const run = await waitForRun();
  const usage = { inputTokens: 100, outputTokens: 1 };
  await run.startStep();
  await run.turn.emit({
    type: "stepEnded",
    outcome: StepOutcome.ABANDONED,
    usage: { ...usage, cachedInputTokens: 0 },
  });
  await run.startStep();
  await run.emitText("Done");
  await run.turn.emit(
    { type: "stepEnded", finishReason: "stop", usage: { ...usage, reasoningTokens: 1, model: "large" } },
    { type: "contextCompacted", usage: { ...usage, model: "summarizer" } },
  );
  run.finish();
  const result = await earlyResult;
  expect(result).toMatchObject({ text: "Done", isComplete: true, finishReason: "stop" });
  expect(result.usage).toEqual({
    $typeName: "midturn.v1.Usage",
    inputTokens: 300,
    outputTokens: 3,
    cachedInputTokens: 0,
    reasoningTokens: 1,
    model: "large",
  });
  const results = [];
  const text = await other.message(message.id).answer({ onEnd: (turnResult) => results.push(turnResult) });
  expect(results.map((turnResult) => ({ ...turnResult, text }))).toEqual([result]);
});

test.for([
  ["length", "Half", "turn_limit", "truncated"],
  ["length", "", "turn_limit", "truncated"],
  ["content_filter", "Half", "turn_failed", "content filter"],
])(
  "the finish reason %s after the text %j is an error, except in result()",
  async ([finishReason, text, reason, cause]) => {
    const { session, startHeldTurn } = await createFixture();
    const run = await startHeldTurn();
    if (text) await run.emitText(text);
    await run.turn.emit({ type: "stepEnded", finishReason });
    run.finish();
    const message = session.message("work");
    const reader = collectItems(message.text());
    const error = {
      kind: "unfinished",
      reason,
      turnEnded: { finishReason },
      message: expect.stringContaining(cause),
    };
    expect(await reader.done).toMatchObject(error);
    expect(reader.items.join("")).toBe(text);
    await expect(message.answer()).rejects.toMatchObject(error);
    expect(await message.result()).toMatchObject({ text, isComplete: false, finishReason, usage: undefined });
  },
);

test("answer() rejects when the provider refuses the message", async () => {
  const { session, waitForRun } = await createFixture();
  const answer = session.send("hi").answer();
  (await waitForRun()).fail(new HarnessError("provider_refused", "Too long"));
  await expect(answer).rejects.toMatchObject({
    kind: "undelivered",
    reason: "provider_refused",
    message: "The message is failed: Too long",
  });
});

test("fifty message handles share one stream", async () => {
  const { session, network, startHeldTurn, waitForRun } = await createFixture();
  const firstRun = await startHeldTurn();
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  const messages = Array.from({ length: 50 }, (_, index) => session.send(`q${index}`, { mode: "queue" }));
  const answers = Promise.all(messages.map((message) => message.answer()));
  const deliveries = Promise.all(messages.map((message) => message.delivered()));
  await view.waitForSnapshot(({ queue }) => queue.length === 50);
  firstRun.finish();
  for (const { id } of messages) await (await waitForRun()).completeTurn(id);
  expect(await answers).toEqual(messages.map(({ id }) => id));
  await deliveries;
  const callCounts = ["StreamSessions", "StreamTurn", "GetMessage"].map(
    (name) => network.getCalls(name).length,
  );
  expect(callCounts).toEqual([1, 0, 0]);
});

test("text() neither skips nor duplicates text when the snapshot is reloaded", async () => {
  const { session, network, startHeldTurn } = await createFixture();
  const run = await startHeldTurn();
  await run.emitText("a");
  const reader = collectItems(session.message("work").text());
  await expectText(reader, "a");
  let hasDroppedFrame = false;
  network.rewrite("StreamSessions", ({ events }) => {
    if (hasDroppedFrame || events.length === 0) return undefined;
    hasDroppedFrame = true;
    return [];
  });
  await run.emitText("b");
  await waitUntil(() => expect(hasDroppedFrame).toBe(true));
  network.once("StreamTurn", () => Promise.reject(new TypeError("fetch failed")));
  await run.emitText("c");
  await expectText(reader, "abc");
  await run.emitText("d");
  run.finish();
  expect(await reader.done).toBeUndefined();
  expect(reader.items.join("")).toBe("abcd");
});

test("answer() and send() complete after a host restart", async () => {
  const directory = mkdtempSync(join(tmpdir(), "midturn-client-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const openStore = () => openSqliteStore(join(directory, "data"));
  const { server, session, startHeldTurn } = await createFixture({ store: openStore() });
  const run = await startHeldTurn();
  await run.emitText("Brok");
  const message = session.message("work");
  const [reader, answer] = [collectItems(message.text()), message.answer()];
  await expectText(reader, "Brok");
  await server.close();
  const nextAnswer = session.send("next", { mode: "queue" }).answer();

  const { waitForRun } = await createFixture({ store: openStore(), port: Number(new URL(server.url).port) });
  await (await waitForRun()).completeTurn("Whole");
  await (await waitForRun()).completeTurn("Second");
  expect([await answer, await nextAnswer]).toEqual(["Whole", "Second"]);
});
