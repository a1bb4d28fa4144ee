import { expect, test } from "vitest";
import { createDeferred } from "./async.js";
import { MessageState, textOf } from "./index.js";
import { createFixture, getIds, recordSnapshots, waitUntil } from "./testing/fixture.js";
import { dropResponse } from "./testing/network.js";

const getQueueOptions = (id) => ({ id, mode: "queue" });

test("changes wait for the acknowledgement and for each other", async () => {
  const { session, startHeldTurn } = await createFixture();
  await startHeldTurn();
  session.send("a", getQueueOptions("a"));
  const messageB = session.send("b", getQueueOptions("b"));
  await Promise.all([messageB.hold(), messageB.edit("edited"), messageB.move("a"), messageB.release()]);
  const { queue } = await session.get();
  expect(getIds(queue)).toEqual(["b", "a"]);
  expect([textOf(queue[0]), queue[0].state]).toEqual(["edited", MessageState.QUEUED]);
  expect((await messageB.changeMode("steer")).state).toBe(MessageState.STEERING);
});

test("an edit keeps a stored file without uploading it again", async () => {
  const { session, network, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const message = session.send(
    { data: new Uint8Array([1, 2]), mediaType: "image/png" },
    getQueueOptions("a"),
  );
  const { content } = await message.acknowledged();
  expect((await message.edit(["look", ...content])).content[1]).toEqual(content[0]);
  expect(network.getCalls("UpdateMessage")[0].request.change.value.content[1].part.value.data).toHaveLength(
    0,
  );
});

test("a change based on a stale revision fails with revision_conflict", async () => {
  const { session, other, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const view = recordSnapshots(session.view);
  const sendHandle = session.send("first", getQueueOptions("a"));
  const { queue } = await view.waitForSnapshot(({ queue }) => queue.length === 1);
  const idHandle = session.message("a");
  await other.message("a").edit("remote edit");
  await view.waitForSnapshot(({ queue }) => queue[0].revision === 2);

  for (const handle of [sendHandle, sendHandle, idHandle, session.message(queue[0])]) {
    const error = await handle.edit("local edit").catch((error) => error);
    expect([error.reason, textOf(error.userMessage)]).toEqual(["revision_conflict", "remote edit"]);
  }
  await session.message("a").edit("based on the view's revision");
  await sendHandle.get();
  await sendHandle.edit("based on the fetched revision");
  expect((await idHandle.edit("based on an explicit revision", { revision: 4 })).revision).toBe(5);
});

test("a retried change does not adopt another client's later revision", async () => {
  const { session, other, network, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const message = session.send("first", getQueueOptions("a"));
  network.once("UpdateMessage", (forward) =>
    dropResponse(forward).finally(() => other.message({ id: "a", revision: 2 }).edit("remote edit")),
  );
  await message.hold();
  await expect(message.edit("local edit")).rejects.toMatchObject({ reason: "revision_conflict" });
});

test("the client's own updateQueue does not cause a revision_conflict", async () => {
  const { session, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const message = session.send("first", getQueueOptions("a"));
  await message.acknowledged();
  await session.updateQueue("hold");
  expect(textOf(await message.edit("second"))).toBe("second");
});

test("a change to a delivered message fails with too_late", async () => {
  const { session, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const message = session.message("work");
  for (const change of [() => message.edit("x"), message.withdraw]) {
    await expect(change()).rejects.toMatchObject({
      reason: "too_late",
      userMessage: { state: MessageState.DELIVERED },
    });
  }
  await expect(session.message("missing").delivered()).rejects.toMatchObject({ reason: "message_not_found" });
});

test("delivered() rejects while the message is held, and resolves after a release that is not yet streamed", async () => {
  const { session, network, startHeldTurn, waitForRun } = await createFixture();
  await startHeldTurn();
  const view = recordSnapshots(session.view);
  const message = session.send("a", getQueueOptions("a"));
  await message.acknowledged();
  const heldError = message.delivered().catch((error) => error);
  await session.stop();
  expect(await heldError).toMatchObject({
    kind: "undelivered",
    reason: "turn_stopped",
    userMessage: { state: MessageState.HELD },
  });

  await view.waitForSnapshot(({ queue }) => queue[0]?.state === MessageState.HELD);
  const streamDelay = createDeferred();
  network.rewrite("StreamSessions", () => streamDelay.promise);
  await message.release();
  const lookupCount = network.getCalls("GetMessage").length;
  const delivered = message.delivered();
  await waitUntil(() => expect(network.getCalls("GetMessage")).toHaveLength(lookupCount + 1));
  streamDelay.resolve();
  await (await waitForRun()).startStep();
  expect((await delivered).state).toBe(MessageState.DELIVERED);
});

test("a wait rejects and closes the stream when its session is deleted or its signal aborts", async () => {
  const { session, network, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const message = session.send("a", getQueueOptions("a"));
  const controller = new AbortController();
  const abortError = message.delivered({ signal: controller.signal }).catch((error) => error);
  await waitUntil(() => expect(network.getOpenCalls("StreamSessions")).toHaveLength(1));
  controller.abort("cancelled");
  expect(await abortError).toBe("cancelled");
  await waitUntil(() => expect(network.getOpenCalls("StreamSessions")).toEqual([]));

  const answer = message.answer().catch((error) => error);
  await waitUntil(() => expect(network.getOpenCalls("StreamSessions")).toHaveLength(1));
  await session.delete();
  expect(await answer).toMatchObject({ kind: "refused", reason: "session_deleted" });
});
