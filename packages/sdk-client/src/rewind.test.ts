import { Receipt, Steering } from "@midturn/protocol";
import { expect, test } from "vitest";
import { MessageState, textOf } from "./index.js";
import { collectItems, createFixture, recordSnapshots, waitUntil } from "./testing/fixture.js";
import { dropResponse } from "./testing/network.js";

const capabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.MODEL_REQUEST,
  features: ["reports_steps", "rewind", "context_messages"],
  mediaTypes: ["*/*"],
  options: { model: { choices: ["small", "large"] }, effort: { choices: ["low", "high"] } },
};

const getTexts = ({ transcript }) =>
  transcript.flatMap(({ entry }) => (entry.case === "turnEnded" ? [] : textOf(entry.value)));

/** Creates a fixture whose session has one completed turn for each of `texts`, with the text as the message id. */
async function createConversation(texts, options) {
  const fixture = await createFixture({ capabilities, ...options });
  for (const text of texts) {
    const answer = fixture.other.send(text, { id: text }).answer();
    await (await fixture.waitForRun()).completeTurn(`re ${text}`);
    await answer;
  }
  return fixture;
}

test("after a rewind, every view reloads without reporting an outage, and the send is always visible once", async () => {
  const { session, other, network, waitForRun } = await createConversation(["a", "b", "c"]);
  const views = [recordSnapshots(session.view), recordSnapshots(other.view)];
  for (const view of views) await view.waitUntilLive();
  const startIndex = views[0].history.length;
  network.once("SendMessage", dropResponse);
  const answer = session.send("B", { id: "B", replaces: "b" }).answer();
  await (await waitForRun()).completeTurn("re B");
  expect(await answer).toBe("re B");
  for (const view of views) {
    const snapshot = await view.waitForSnapshot(
      (snapshot) => !snapshot.turn && getTexts(snapshot).includes("re B"),
    );
    expect(getTexts(snapshot)).toEqual(["a", "re a", "B", "re B"]);
    expect(view.history.map(({ connection }) => connection)).not.toContain("reconnecting");
  }
  for (const { outbox, queue, transcript } of views[0].history.slice(startIndex))
    expect(
      [...outbox, ...queue, ...transcript.map(({ entry }) => entry.value)].filter(({ id }) => id === "B"),
    ).toHaveLength(1);
});

test("a rewind ends the running turn's readers without duplicating text, and holds waiting messages", async () => {
  const { session, other, startHeldTurn, waitForRun } = await createConversation([]);
  const run = await startHeldTurn();
  await run.emitText("Half");
  const reader = collectItems(session.message("work").text());
  const waitingMessage = session.send("later", { mode: "queue" });
  const waitingAnswer = waitingMessage.answer().catch((error) => error);
  await waitingMessage.acknowledged();
  await waitUntil(() => expect(reader.items).toEqual(["Half"]));

  const answer = other.send("other work", { replaces: "work" }).answer();
  await (await waitForRun()).completeTurn("Whole");
  expect(await answer).toBe("Whole");
  expect(await reader.done).toMatchObject({ kind: "unfinished" });
  expect(reader.items).toEqual(["Half"]);
  expect(await waitingAnswer).toMatchObject({
    kind: "undelivered",
    reason: "rewound",
    userMessage: { state: MessageState.HELD },
  });
  expect(await session.message("work").result()).toMatchObject({ isComplete: false });
});

test("loadOlder() after a rewind returns only the remaining entries", async () => {
  const { session, waitForRun } = await createConversation(["a", "b", "c"], { client: { pageSize: 2 } });
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  const answer = session.send("B", { replaces: "b" }).answer();
  await (await waitForRun()).completeTurn("re B");
  await answer;
  await view.waitForSnapshot(({ turn }) => !turn);
  while (session.view.getSnapshot().hasOlder) await session.view.loadOlder();
  expect(getTexts(session.view.getSnapshot())).toEqual(["a", "re a", "B", "re B"]);
});

test("regenerate() resends the content, metadata and options once for one id", async () => {
  const { session, waitForRun } = await createConversation(["a"]);
  const originalMessage = session.send(["b", { data: new Uint8Array([7]) }], {
    metadata: { k: "v" },
    options: { effort: "high" },
  });
  await (await waitForRun()).completeTurn("first");
  await originalMessage.answer();

  const message = await session.regenerate(undefined, { id: "again", options: { model: "large" } });
  const run = await waitForRun();
  expect(run.turn.options).toEqual({ model: "large", effort: "high" });
  const duplicateMessage = await session.regenerate(undefined, { id: "again" });
  await run.completeTurn("second");
  expect([await message.answer(), await duplicateMessage.answer()]).toEqual(["second", "second"]);
  expect(getTexts(await session.get())).toEqual(["a", "re a", "b", "second"]);
  const { metadata, content } = await message.get();
  expect([metadata, [...(await session.getFile(content[1].part.value))]]).toEqual([{ k: "v" }, [7]]);

  const earlierMessage = await session.regenerate("a");
  await (await waitForRun()).completeTurn("third");
  await earlierMessage.answer();
  expect(getTexts(await session.get())).toEqual(["a", "third"]);
});

test("regenerate() is refused without a delivered message, and while the latest one awaits its receipt", async () => {
  const { session, startHeldTurn, waitForRun } = await createConversation([]);
  await expect(session.regenerate()).rejects.toMatchObject({ reason: "message_not_found" });
  (await startHeldTurn()).finish();
  session.send("b", { mode: "queue" });
  await waitForRun();
  await expect(session.regenerate()).rejects.toMatchObject({ reason: "session_busy" });
});

test("regenerate() never resends a context message as a user's", async () => {
  const { session, startHeldTurn } = await createConversation([]);
  await session.send("CI failed", { id: "context", mode: "context" }).acknowledged();
  await startHeldTurn();
  await expect((await session.regenerate("context")).acknowledged()).rejects.toMatchObject({
    reason: "invalid_request",
  });
  await (await session.regenerate()).acknowledged();
  expect(getTexts(await session.get())).not.toContain("work");
});
