import { expect, test } from "vitest";
import { createDeferred } from "./async.js";
import { createClient, MessageState, Mode, textOf } from "./index.js";
import { createFixture, getIds, recordSnapshots, waitUntil } from "./testing/fixture.js";
import { dropResponse, failConnection, neverRespond } from "./testing/network.js";
import { getDeliveredMessages } from "./transcript.js";

const noRetryOptions = { client: { retry: { giveUpAfterMs: 0 } } };
const getQueueOptions = (id) => ({ id, mode: "queue" });
const fetchQueueIds = async (session) => getIds((await session.get()).queue);
const getVisibleIds = ({ outbox, queue, transcript }) =>
  getIds([...outbox, ...queue, ...getDeliveredMessages(transcript)]);

function createSlowBlob() {
  const gate = createDeferred();
  const blob = new File(["bytes"], "a.txt", { type: "text/plain" });
  blob.arrayBuffer = () => gate.promise.then(() => Blob.prototype.arrayBuffer.call(blob));
  return { blob, gate };
}

test("sends arrive once and in order, despite a slow file read and a lost response", async () => {
  const { session, network, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const { blob, gate } = createSlowBlob();
  network.once("SendMessage", dropResponse);
  session.send(["", blob], getQueueOptions("a"));
  session.send("b", getQueueOptions("b"));
  const lastMessage = session.send("c", getQueueOptions("c"));
  expect(session.view.getSnapshot().outbox[0].content).toMatchObject([
    { part: { value: { name: "a.txt", size: 5 } } },
  ]);
  expect(await fetchQueueIds(session)).toEqual([]);
  gate.resolve();
  await lastMessage.acknowledged();
  expect(network.getCalls("SendMessage").map(({ request }) => request.messageId)).toEqual([
    "a",
    "a",
    "b",
    "c",
  ]);
  const { queue } = await session.get();
  expect(getIds(queue)).toEqual(["a", "b", "c"]);
  expect(new TextDecoder().decode(await session.getFile(queue[0].content[0].part.value))).toBe("bytes");
});

test("the timeout of an attempt grows with the upload's size", async () => {
  const { server, network } = await createFixture();
  const retry = { attemptTimeoutMs: 1, giveUpAfterMs: 0 };
  const session = createClient({ url: server.url, token: "secret", fetch: network.fetch, retry }).session(
    "s",
  );
  network.intercept("SendMessage", (forward) =>
    new Promise((resolve) => setTimeout(resolve, 30)).then(forward),
  );
  await session.send({ data: new Uint8Array(1_000_000) }).acknowledged();
  await expect(session.send("small").acknowledged()).rejects.toMatchObject({ kind: "unknown" });
});

test.for(["acknowledgement", "event"])(
  "a send is visible immediately and exactly once when its %s arrives first",
  async (firstSource) => {
    const { session, network } = await createFixture();
    const view = recordSnapshots(session.view);
    await view.waitUntilLive();
    const gate = createDeferred();
    if (firstSource === "event")
      network.once("SendMessage", (forward) => forward().finally(() => gate.promise));
    else network.rewrite("StreamSessions", () => gate.promise);
    const startIndex = view.history.length;
    const message = session.send("hi");
    expect(session.view.getSnapshot().outbox).toMatchObject([{ id: message.id, status: "sending" }]);
    await view.waitForSnapshot(({ queue, outbox }) =>
      firstSource === "event" ? queue.length : outbox[0].status === "sent",
    );
    gate.resolve();
    await message.acknowledged();
    await view.waitForSnapshot(({ queue, outbox }) => queue.length === 1 && outbox.length === 0);
    for (const snapshot of view.history.slice(startIndex))
      expect(getVisibleIds(snapshot)).toEqual([message.id]);
  },
);

test("a refused send keeps its content until it is retried, and does not block later sends", async () => {
  const { session, startHeldTurn } = await createFixture({ limits: { maxQueueDepth: 1 } });
  await startHeldTurn();
  const view = recordSnapshots(session.view);
  const firstMessage = session.send("a", getQueueOptions("a"));
  const refusedMessage = session.send("my text", getQueueOptions("b"));
  const { outbox } = await view.waitForSnapshot(
    ({ outbox }) => outbox.length === 1 && outbox[0].status === "failed",
  );
  expect(outbox).toMatchObject([
    { id: "b", parts: ["my text"], error: { kind: "refused", reason: "queue_full" } },
  ]);
  await expect(refusedMessage.answer()).rejects.toBe(outbox[0].error);
  await firstMessage.withdraw();
  session.message("b").retry();
  expect(textOf(await refusedMessage.acknowledged())).toBe("my text");
  await view.waitForSnapshot(({ outbox, queue }) => outbox.length === 0 && queue[0]?.id === "b");
});

test("invalid input fails in the outbox with its cause, and can be dismissed", async () => {
  const { session } = await createFixture();
  const { blob, gate } = createSlowBlob();
  gate.reject(new Error("it was moved"));
  const invalidMessages = [
    session.send(blob),
    session.send("a", { mode: "stear" }),
    session.send([{ text: "a" }]),
    session.send(""),
  ];
  await session.send("good").acknowledged();
  const errors = session.view.getSnapshot().outbox.map(({ error }) => error);
  expect(errors.map(({ reason }) => reason)).toEqual(Array(4).fill("invalid_request"));
  expect(errors.map(({ message }) => message).join()).toMatch(
    /it was moved.*mode must be one of.*Part 1 is not/,
  );
  for (const message of invalidMessages) message.dismiss();
  expect(session.view.getSnapshot().outbox).toEqual([]);
});

test.for([
  ["never arrived", failConnection],
  ["was stored", dropResponse],
])("later sends stay ordered after a send that exhausted its retries and %s", async ([, fault]) => {
  const { session, network, startHeldTurn } = await createFixture(noRetryOptions);
  await startHeldTurn();
  network.once("SendMessage", fault);
  const a = session.send("a", getQueueOptions("a"));
  const b = session.send("b", getQueueOptions("b"));
  await expect(b.acknowledged()).rejects.toMatchObject({ kind: "unknown" });
  expect(network.getCalls("SendMessage")).toHaveLength(1);
  expect(session.view.getSnapshot().outbox).toMatchObject([{ status: "failed" }, { status: "failed" }]);

  await session.send("c", getQueueOptions("c")).acknowledged();
  expect(await fetchQueueIds(session)).toEqual(["a", "b", "c"]);
  expect((await a.acknowledged()).id).toBe("a");
  expect(session.view.getSnapshot().outbox).toEqual([]);
});

test("a send that exhausted its retries is removed from the outbox once the view contains it", async () => {
  const { session, network } = await createFixture(noRetryOptions);
  network.once("SendMessage", dropResponse);
  const message = session.send("a");
  await expect(message.acknowledged()).rejects.toMatchObject({ kind: "unknown" });
  expect(getVisibleIds(await recordSnapshots(session.view).waitUntilLive())).toEqual([message.id]);
  expect((await message.acknowledged()).id).toBe(message.id);
});

test("a withdrawal bypasses a hung send, and takes effect even if that send arrives later", async () => {
  const { session, network, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const hungRequest = createDeferred();
  network.once("SendMessage", (_, { request }) => {
    hungRequest.resolve(request);
    return neverRespond();
  });
  const [a, b, c] = ["a", "b", "c"].map((id) => session.send(id, getQueueOptions(id)));
  await hungRequest.promise;
  expect((await b.withdraw()).state).toBe(MessageState.WITHDRAWN);
  await a.withdraw();
  await c.acknowledged();
  await expect(a.delivered()).rejects.toMatchObject({ kind: "undelivered", reason: "withdrawn" });
  expect((await session.send("a", getQueueOptions("a")).acknowledged()).state).toBe(MessageState.WITHDRAWN);
  expect(await fetchQueueIds(session)).toEqual(["c"]);
  expect(session.view.getSnapshot().outbox).toEqual([]);
});

test("a send is not resumed after a withdrawal that could not reach the host", async () => {
  const { session, network, startHeldTurn } = await createFixture(noRetryOptions);
  await startHeldTurn();
  network.once("SendMessage", failConnection);
  network.once("WithdrawMessage", failConnection);
  const a = session.send("a", getQueueOptions("a"));
  await expect(a.acknowledged()).rejects.toMatchObject({ kind: "unknown" });
  await expect(a.withdraw()).rejects.toMatchObject({ kind: "unknown" });
  await session.send("b", getQueueOptions("b")).acknowledged();
  expect(await fetchQueueIds(session)).toEqual(["b"]);
  expect(session.view.getSnapshot().outbox).toMatchObject([{ id: "a", status: "failed" }]);
});

test("a stop bypasses pending sends, which are then held with the rest of the queue", async () => {
  const { session, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const { blob, gate } = createSlowBlob();
  const earlierMessages = [session.send(blob), session.send("b", { mode: "queue" })];
  await session.stop();
  const laterMessage = session.send("c");
  gate.resolve();
  for (const message of earlierMessages) expect((await message.acknowledged()).state).toBe(MessageState.HELD);
  expect((await laterMessage.acknowledged()).state).not.toBe(MessageState.HELD);
});

test("a duplicate send is stored once, and the same id with different content is a conflict", async () => {
  const { session, startHeldTurn } = await createFixture();
  await startHeldTurn();
  const [originalMessage, duplicateMessage] = [
    session.send("a", getQueueOptions("a")),
    session.send("a", getQueueOptions("a")),
  ];
  expect(await duplicateMessage.acknowledged()).toEqual(await originalMessage.acknowledged());
  await expect(session.send("other", getQueueOptions("a")).acknowledged()).rejects.toMatchObject({
    reason: "message_conflict",
  });
  expect(await fetchQueueIds(session)).toEqual(["a"]);
});

test("a duplicate of a message older than the loaded page is removed from the outbox", async () => {
  const { session, startHeldTurn } = await createFixture({ client: { pageSize: 1 } });
  (await startHeldTurn()).finish();
  await waitUntil(async () => expect((await session.get()).turn).toBeUndefined());
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  expect((await session.send("work", { id: "work" }).delivered()).id).toBe("work");
  await view.waitForSnapshot(({ outbox }) => outbox.length === 0);
});

test("steer() calls the Steer RPC", async () => {
  const { session, network, startHeldTurn } = await createFixture();
  const { turn } = await startHeldTurn();
  const message = await session.steer(turn.turnId, "left", { metadata: { k: "v" } }).acknowledged();
  expect(message).toMatchObject({ state: MessageState.STEERING, mode: Mode.STEER, metadata: { k: "v" } });
  expect(network.getCalls("Steer")).toHaveLength(1);
});
