import { expect, onTestFinished, test } from "vitest";
import { Code, textOf } from "./index.js";
import { createFixture, recordSnapshots, waitUntil } from "./testing/fixture.js";
import { neverRespond } from "./testing/network.js";

/** Waits until the view equals the host's snapshot. */
function waitUntilConverged(session, other) {
  const pickState = ({ session, turn, queue, transcript, sequence }) => ({
    session,
    turn,
    queue,
    transcript,
    sequence,
  });
  return waitUntil(async () =>
    expect(pickState(session.view.getSnapshot())).toEqual(pickState(await other.get())),
  );
}

/** Runs a turn with a steer, then starts a queued message's turn and leaves it running. */
async function runConversation({ other, startHeldTurn, waitForRun }) {
  const run = await startHeldTurn();
  await run.emitText("one");
  await other.send("steer", { mode: "steer" }).acknowledged();
  await other.send("queued", { mode: "queue" }).acknowledged();
  await run.startStep(await run.turn.take());
  await run.emitText("two");
  run.finish();
  const nextRun = await waitForRun();
  await nextRun.startStep();
  await nextRun.emitText("three");
  await other.update({ title: "done" });
}

function recordSequences(session) {
  const sequences = [];
  onTestFinished(session.view.onEvent(({ sequence }) => sequences.push(sequence)));
  return sequences;
}

const createRange = (length) => Array.from({ length }, (_, index) => index + 1);

test("snapshots are immutable, and keep their identity between changes", async () => {
  const { session, startHeldTurn } = await createFixture();
  const { getSnapshot } = session.view;
  expect(getSnapshot()).toMatchObject({ connection: "idle", session: undefined, queue: [] });
  const run = await startHeldTurn();
  const view = recordSnapshots(session.view);
  const snapshotBefore = await view.waitUntilLive();
  expect(getSnapshot()).toBe(snapshotBefore);
  await run.emitText("hi");
  const snapshotAfter = await view.waitForSnapshot(({ turn }) => textOf(turn.step) === "hi");
  expect(textOf(snapshotBefore.turn.step)).toBe("");
  for (const key of ["session", "transcript", "queue", "approvals", "outbox"])
    expect(snapshotAfter[key]).toBe(snapshotBefore[key]);
});

test.for([
  ["is intact", () => undefined],
  ["duplicates every frame", (frame) => [frame, frame]],
  [
    "disconnects after every frame, in the middle of the next",
    (frame, call) => {
      if (frame.events.length === 0) return [frame];
      if (call.hasDeliveredFrame) return [];
      call.hasDeliveredFrame = true;
      setTimeout(call.disconnect);
      return [frame, new Uint8Array([0, 0, 0, 0, 9, 1])];
    },
  ],
])(
  "the view converges with no reload and no lost or duplicate event when the stream %s",
  async ([, rewrite]) => {
    const fixture = await createFixture();
    const { session, other, network } = fixture;
    network.rewrite("StreamSessions", rewrite);
    await recordSnapshots(session.view).waitUntilLive();
    const sequences = recordSequences(session);
    await runConversation(fixture);
    await waitUntilConverged(session, other);
    expect(sequences).toEqual(createRange(session.view.getSnapshot().sequence));
    expect(network.getCalls("GetSession")).toHaveLength(1);
  },
);

test("a sequence gap reloads the snapshot", async () => {
  const fixture = await createFixture();
  const { session, other, network } = fixture;
  await recordSnapshots(session.view).waitUntilLive();
  network.rewrite("StreamSessions", (frame) => [
    { ...frame, events: frame.events.filter(({ sequence }) => sequence !== 1) },
  ]);
  await runConversation(fixture);
  await waitUntilConverged(session, other);
  expect(network.getCalls("GetSession")).toHaveLength(2);
});

test("an expired cursor reloads the snapshot", async () => {
  const fixture = await createFixture();
  const { session, other, network } = fixture;
  network.rewrite("StreamSessions", (frame) => [{ ...frame, cursor: "from another log" }]);
  await recordSnapshots(session.view).waitUntilLive();
  network.rewrite("StreamSessions", undefined);
  network.getOpenCalls("StreamSessions")[0].disconnect();
  await waitUntil(() => expect(network.getCalls("GetSession")).toHaveLength(2));
  await runConversation(fixture);
  await waitUntilConverged(session, other);
});

test("unknown events and fields are ignored", async () => {
  const { session, other, network } = await createFixture();
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  const $unknown = [{ no: 99, wireType: 2, data: new Uint8Array([1, 7]) }];
  const addUnknownFields = (event) => ({
    ...event,
    $unknown,
    event: event.sequence === 1 ? { case: undefined } : event.event,
  });
  network.rewrite("StreamSessions", (frame) => [
    { ...frame, $unknown, events: frame.events.map(addUnknownFields) },
  ]);
  await other.update({ n: "1" });
  expect((await view.waitForSnapshot(({ sequence }) => sequence === 1)).session.metadata).toEqual({});
  await other.update({ n: "2" });
  expect((await view.waitForSnapshot(({ sequence }) => sequence === 2)).session.metadata).toEqual({ n: "2" });
  expect(network.getCalls("GetSession")).toHaveLength(1);
});

function dropFramesAfterFirst(network) {
  let firstCall = null;
  network.rewrite("StreamSessions", (frame, call) => {
    if (call === firstCall) return [];
    firstCall ??= call;
    return [frame];
  });
}

test.for([
  ["becomes idle", dropFramesAfterFirst],
  ["never sends a frame", (network) => network.once("StreamSessions", neverRespond)],
])("a stream that %s is replaced", async ([, injectFault]) => {
  const { session, other, network } = await createFixture({ heartbeatMs: 20 });
  injectFault(network);
  const view = recordSnapshots(session.view);
  await waitUntil(() => expect(network.getCalls("StreamSessions")).toHaveLength(1));
  await other.update({ title: "new" });
  await waitUntil(() =>
    expect(view.history.map(({ error }) => error?.code)).toContain(Code.DeadlineExceeded),
  );
  const { error } = await view.waitForSnapshot(
    ({ connection, session }) => connection === "live" && session.metadata.title,
  );
  expect(error).toBeUndefined();
  expect(network.getCalls("StreamSessions")[0].signal.aborted).toBe(true);
});

test("heartbeats do not notify subscribers", async () => {
  const { session, other, network } = await createFixture();
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  const startIndex = view.history.length;
  network.rewrite("StreamSessions", (frame) => [{ ...frame, events: [], cursor: "" }, frame]);
  await other.update({ title: "new" });
  await view.waitForSnapshot(({ sequence }) => sequence === 1);
  expect(view.history.slice(startIndex)).toHaveLength(1);
});

test("a refused token fails the view until reconnect() is called", async () => {
  let token = "secret";
  const { session, network } = await createFixture({ client: { token: () => token } });
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  token = "expired";
  network.getOpenCalls("StreamSessions")[0].disconnect();
  const { error } = await view.waitForSnapshot(({ connection }) => connection === "failed");
  expect(error).toMatchObject({ kind: "refused", code: Code.Unauthenticated });
  expect(network.getCalls("StreamSessions")).toHaveLength(2);
  token = "secret";
  session.view.reconnect();
  await view.waitUntilLive();
});

test("a listener that throws does not affect other listeners", async () => {
  const errors = new Set();
  const { session, other } = await createFixture({
    client: { onListenerError: (error) => errors.add(error.message) },
  });
  const createThrowingListener = (name) => () => {
    throw new Error(name);
  };
  onTestFinished(session.view.subscribe(createThrowingListener("view")));
  onTestFinished(session.view.onEvent(createThrowingListener("event")));
  const view = recordSnapshots(session.view);
  const sequences = recordSequences(session);
  await view.waitUntilLive();
  await other.update({ title: "new" });
  await waitUntil(() => expect(sequences).toEqual([1]));
  expect(view.history.at(-1)).toMatchObject({ connection: "live", sequence: 1 });
  expect([...errors]).toEqual(["view", "event"]);
});

test("loadOlder() merges pages in order, including a late receipt", async () => {
  const { session, other, waitForRun } = await createFixture({
    capabilities: { features: ["reports_steps"] },
    client: { pageSize: 2 },
  });
  await other.send("hi").acknowledged();
  const run = await waitForRun();
  for (const text of "abcde")
    await run.turn.emit({ type: "stepStarted" }, { type: "text", text }, { type: "stepEnded" });
  const view = recordSnapshots(session.view);
  expect(await view.waitUntilLive()).toMatchObject({ hasOlder: true, transcript: { length: 2 } });
  run.finish();
  await view.waitForSnapshot(({ turn }) => !turn);
  await Promise.all([session.view.loadOlder(), session.view.loadOlder()]);
  const texts = session.view
    .getSnapshot()
    .transcript.slice(0, -1)
    .map(({ entry }) => textOf(entry.value));
  expect(texts).toEqual(["hi", "b", "c", "d", "e"]);
  while (session.view.getSnapshot().hasOlder) await session.view.loadOlder();
  await waitUntilConverged(session, other);
});

test("resubscribing immediately reuses the stream, and unsubscribing closes it", async () => {
  const { session, network } = await createFixture();
  const firstView = recordSnapshots(session.view);
  await firstView.waitUntilLive();
  firstView.stop();
  const secondView = recordSnapshots(session.view);
  await session.update({ title: "new" });
  await secondView.waitForSnapshot(({ sequence }) => sequence === 1);
  expect(network.getCalls("StreamSessions")).toHaveLength(1);
  secondView.stop();
  await secondView.waitForSnapshot(({ connection }) => connection === "idle");
  expect(network.getOpenCalls("StreamSessions")).toEqual([]);
});
