import { Code } from "@connectrpc/connect";
import { foldEvents, MessageState, Mode, SessionStatus } from "@midturn/protocol";
import { describe, expect, it } from "vitest";
import { collectStream, createTextPart, getRefusal, startHost } from "../testing/test-host.js";

const sessionId = "s";
const createFrameReader = (stream) => {
  const frames = stream[Symbol.asyncIterator]();
  return async () => (await frames.next()).value;
};
const getEvents = (frames) => frames.flatMap(({ events }) => events);
const formatEvent = ({ event }) =>
  event.case === "queueStatus"
    ? `${event.value.message.id} ${MessageState[event.value.message.state]}`
    : event.case;
const streamMessageTurn = (host, messageId, cursor) =>
  host.rpc.streamTurn({ sessionId, target: { case: "messageId", value: messageId }, cursor });

async function completeTurn(turn, text) {
  await turn.deliver();
  await turn.emit({ type: "text", text });
  turn.finish();
}

describe("StreamSessions", () => {
  it("returns events that fold into the snapshot, from the start or from any cursor", async () => {
    const host = await startHost();
    const snapshots = [await host.getSnapshot()];
    for (const id of ["a", "b"]) {
      await host.send(id);
      const turn = await host.harness.next();
      await turn.deliver();
      await turn.emit({ type: "text", text: "so far" }, { type: "custom", name: "n", value: 1 });
      snapshots.push(await host.getSnapshot());
      if (id === "a") await host.rpc.stopTurn({ sessionId, turnId: turn.turnId });
    }
    const { session, turn, queue, transcript, sequence } = snapshots.at(-1);
    for (const startSnapshot of snapshots) {
      const frame = await createFrameReader(
        host.rpc.streamSessions({ sessions: [{ sessionId, cursor: startSnapshot.cursor }] }),
      )();
      expect(frame).toMatchObject({ caughtUp: true, cursor: snapshots.at(-1).cursor });
      expect(foldEvents(startSnapshot, frame.events)).toMatchObject({
        session,
        turn,
        queue,
        transcript,
        sequence,
      });
    }
  });

  it("reports one session's invalid cursor or deletion, and continues with the others", async () => {
    const host = await startHost();
    for (const id of ["foreign", "ahead", "deleted"]) await host.rpc.createSession({ sessionId: id });
    const { cursor } = await host.getSnapshot();
    const futureCursor = (await host.getSnapshot({ sessionId: "ahead" })).cursor.replace(/0$/, "9");
    const sessions = [
      { sessionId: "foreign", cursor },
      { sessionId: "ahead", cursor: futureCursor },
      { sessionId: "deleted" },
      { sessionId, cursor },
    ];
    const readFrame = createFrameReader(host.rpc.streamSessions({ sessions }));
    const cursorExpiredError = { code: "out_of_range", reason: "cursor_expired" };
    expect([await readFrame(), await readFrame(), await readFrame(), await readFrame()]).toMatchObject([
      { error: cursorExpiredError },
      { error: cursorExpiredError },
      { caughtUp: true },
      { caughtUp: true },
    ]);

    await host.rpc.deleteSession({ sessionId: "deleted" });
    expect(await readFrame()).toMatchObject({ sessionId: "deleted", error: { reason: "session_deleted" } });
    await host.send("m");
    expect(formatEvent((await readFrame()).events[0])).toBe("m QUEUED");
  });

  it("sends heartbeats, and ends as unavailable when the host closes", async () => {
    const host = await startHost({ heartbeatMs: 20 });
    const stream = host.rpc.streamSessions({ sessions: [{ sessionId }] });
    const readFrame = createFrameReader(stream);
    for (let heartbeatCount = 0; heartbeatCount < 3; heartbeatCount++)
      expect(await readFrame()).toMatchObject({ sessionId, events: [], caughtUp: true });
    const streamRefusal = getRefusal(
      (async () => {
        while (await readFrame());
      })(),
    );
    await host.close();
    expect(await streamRefusal).toMatchObject({ code: Code.Unavailable, reason: "unavailable" });
  });

  it("lets a stalled reader catch up, without blocking the turn", async () => {
    const host = await startHost();
    const readFrame = createFrameReader(host.rpc.streamSessions({ sessions: [{ sessionId }] }));
    await readFrame();
    await host.send("m");
    const turn = await host.harness.next();
    const chunks = Array.from({ length: 400 }, (_, index) => `${index}`.padEnd(50_000, "."));
    for (const text of chunks) await turn.emit({ type: "text", text });
    turn.finish();

    const events = [];
    while (!events.some(({ event }) => event.case === "turnEnded"))
      events.push(...(await readFrame()).events);
    expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_, index) => index + 1));
    expect(events.map(({ event }) => event.value.text ?? "").join("") === chunks.join("")).toBe(true);
  });
});

describe("StreamTurn", () => {
  it("streams only the turn that delivers a queued message, live or on replay", async () => {
    const host = await startHost();
    await host.send("open");
    await host.send("m", { mode: Mode.QUEUE });
    const readFrame = createFrameReader(streamMessageTurn(host, "m"));
    const frames = [await readFrame()];
    await completeTurn(await host.harness.next(), "not this");
    await completeTurn(await host.harness.next(), "this");
    for (let frame = await readFrame(); frame; frame = await readFrame()) frames.push(frame);

    const expectedEvents = [
      "m QUEUED",
      "turnStarted",
      "m PROCESSING",
      "m DELIVERED",
      "stepStarted",
      "textDelta",
      "stepEnded",
      "turnEnded",
    ];
    expect(getEvents(frames).map(formatEvent)).toEqual(expectedEvents);
    expect(getEvents(await collectStream(streamMessageTurn(host, "m")))).toEqual(getEvents(frames));
    expect(
      getEvents(await collectStream(streamMessageTurn(host, "m", frames[0].cursor))).map(formatEvent),
    ).toEqual(expectedEvents.slice(1));
    expect(getEvents(await collectStream(streamMessageTurn(host, "m", frames.at(-1).cursor)))).toEqual([]);
  });

  it("includes turnStarted when a large message causes a frame split at that event", async () => {
    const host = await startHost();
    await host.send("open");
    await host.send("m", { mode: Mode.QUEUE, content: [createTextPart("x".repeat(300_000))] });
    const readFrame = createFrameReader(streamMessageTurn(host, "m"));
    const frames = [await readFrame()];
    await completeTurn(await host.harness.next(), "one");
    await completeTurn(await host.harness.next(), "two");
    for (let frame = await readFrame(); frame; frame = await readFrame()) frames.push(frame);
    expect(getEvents(frames).map(formatEvent).slice(0, 3)).toEqual([
      "m QUEUED",
      "turnStarted",
      "m PROCESSING",
    ]);
  });

  it("ends early for a message that is currently held, but not for one that was released", async () => {
    const host = await startHost();
    const { turnId } = await host.send("open");
    await (await host.harness.next()).deliver();
    await host.send("m");
    await host.rpc.stopTurn({ sessionId, turnId });
    expect(getEvents(await collectStream(streamMessageTurn(host, "m"))).map(formatEvent)).toEqual([
      "m STEERING",
      "m HELD",
    ]);

    await host.rpc.updateMessage({
      sessionId,
      messageId: "m",
      requestId: "r",
      revision: 1,
      change: { case: "release", value: {} },
    });
    const frames = collectStream(streamMessageTurn(host, "m"));
    await completeTurn(await host.harness.next(), "at last");
    expect(
      getEvents(await frames)
        .map(formatEvent)
        .at(-1),
    ).toBe("turnEnded");
  });

  it("refuses an unknown message or turn id", async () => {
    const host = await startHost();
    expect(await getRefusal(collectStream(streamMessageTurn(host, "none")))).toMatchObject({
      reason: "message_not_found",
    });
    expect(
      await getRefusal(
        collectStream(host.rpc.streamTurn({ sessionId, target: { case: "turnId", value: "none" } })),
      ),
    ).toMatchObject({ reason: "turn_not_found" });
  });
});

it("WatchSessions reports the caller's created, updated and deleted sessions only", async () => {
  const host = await startHost();
  const readFrame = createFrameReader(host.rpc.watchSessions({}));
  expect(await readFrame()).toMatchObject({ sessions: [{ id: "s" }] });
  await host.as("guest").rpc.createSession({ sessionId: "private" });
  await host.rpc.createSession({ sessionId: "new" });
  expect(await readFrame()).toMatchObject({ sessions: [{ id: "new" }] });
  await host.send("m");
  expect(await readFrame()).toMatchObject({ sessions: [{ id: "s", status: SessionStatus.RUNNING }] });
  await host.rpc.deleteSession({ sessionId: "new" });
  expect(await readFrame()).toMatchObject({ sessions: [], deletedSessionIds: ["new"] });
});
