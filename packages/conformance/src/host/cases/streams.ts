import { randomBytes } from "node:crypto";
import { CaseTimeoutError } from "../../assertion-error.js";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEvents } from "../invariants/reads.js";
import { formatValue } from "../kit/describe.js";
import { expectEqual, expectRefusal, expectThat } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import type { TestSession } from "../kit/session.js";
import { SkipError } from "../kit/skip.js";
import type { StreamReader } from "../kit/stream-reader.js";

/** Asserts that `StreamSessions` rejects `cursor` with `cursor_expired`. */
export async function expectCursorExpired(session: TestSession, cursor: string): Promise<void> {
  const reader = session.openStream(cursor);
  const { error, events } = await reader.waitForFrame("a first frame");
  expectThat(
    error?.reason === "cursor_expired" && events.length === 0,
    "an error frame with cursor_expired",
    formatValue(error ?? "a frame with no error"),
  );
  await reader.waitForEnd();
}

const minTextBytes = 2000;

async function expectHeartbeats(host: TestHost, reader: StreamReader<unknown>, count = 2): Promise<void> {
  const intervalMs = host.capabilities.heartbeatIntervalMs;
  await reader.waitForFrame("a first frame");
  for (let heartbeatCount = 0; heartbeatCount < count; heartbeatCount++) {
    const frameCount = reader.frames.length;
    const hasNewFrame = () => reader.frames.length > frameCount;
    const dueInMs = reader.lastFrameAt + intervalMs * 1.1 + 250 - performance.now();
    await host.scope.waitUntil("a heartbeat", hasNewFrame, Math.max(dueInMs, 1)).catch(async (error) => {
      if (!(error instanceof CaseTimeoutError)) throw error;
      // Tolerate CPU starvation: a host that was only delayed sends the overdue frame before it responds to
      // these calls.
      for (let callCount = 0; callCount < 4 && !hasNewFrame(); callCount++)
        await host.agents.getCapabilities({ agentId: host.agentId });
      expectThat(
        hasNewFrame(),
        `a frame at least every ${intervalMs} ms`,
        `no frame for ${Math.round(performance.now() - reader.lastFrameAt)} ms`,
      );
    });
  }
}

/** `StreamSessions`, cursors and heartbeats. */
export const streamCases: HostCase[] = [
  defineCase(
    "stream/first-frame-at-once",
    { covers: ["STREAM-2"], live: true },
    async ({ host, session }) => {
      const otherSession = await host.openSession();
      await session.withdraw({ id: "A" });
      const { cursor } = await session.takeSnapshot();
      const reader = host.openSessionsStream(
        { sessionId: session.id, cursor },
        { sessionId: otherSession.id },
      );
      const firstFrameTimeoutMs = Math.min(
        host.scope.timeoutMs,
        Math.max(host.capabilities.heartbeatIntervalMs / 2, 3000),
      );
      const hasFrameForEachSession = () =>
        [session, otherSession].every(({ id }) => reader.frames.some(({ sessionId }) => sessionId === id));
      await host.scope
        .waitUntil("a first frame for each session", hasFrameForEachSession, firstFrameTimeoutMs)
        .catch(() => otherSession.takeSnapshot().then(() => session.takeSnapshot()));
      expectThat(
        hasFrameForEachSession(),
        "a first frame for each session, without waiting for a new event or a heartbeat",
        `${reader.frames.length} frames`,
      );
      expectThat(
        reader.frames.every(({ caughtUp, events }) => caughtUp && events.length === 0),
        "empty frames with caught_up",
        formatValue(reader.frames),
      );
    },
  ),

  defineCase("stream/caught-up-is-truthful", { covers: ["STREAM-2"] }, async ({ session }) => {
    await session.runTurn();
    const { sequence } = await session.takeSnapshot();
    const reader = await session.openStream().waitUntilCaughtUp();
    const framesUntilCaughtUp = reader.frames.slice(
      0,
      reader.frames.findIndex(({ caughtUp }) => caughtUp) + 1,
    );
    expectThat(
      framesUntilCaughtUp.flatMap(({ events }) => events).length >= sequence,
      `all ${sequence} events before caught_up`,
      "fewer events",
    );

    await session.withdraw({ id: "A" });
    await reader.waitForSequence(session.log.length);
    await reader.waitForFrame(
      "caught_up again after a new event",
      (frame) => frame.caughtUp && frame === reader.frames.at(-1),
    );
  }),

  defineCase("stream/resume-from-every-cursor", { covers: ["STREAM-1"] }, async ({ session }) => {
    const liveStream = await session.openStream().waitUntilCaughtUp();
    await session.start();
    await session.steer("S");
    await session.send("Q");
    await session.runUntilIdle();
    const { events } = session.log;
    let sequence = 0;
    for (const frame of [...(await liveStream.waitForSequence(events.length)).frames]) {
      sequence += frame.events.length;
      const resumedStream = await session.openStream(frame.cursor).waitUntilCaughtUp();
      resumedStream.close();
      expectEvents(resumedStream.events, session.log.events.slice(sequence));
    }
  }),

  defineCase("stream/join-during-output", { covers: ["STREAM-1"] }, async ({ session }) => {
    const { answer } = await session.start();
    const readers = [];
    for (let round = 0; round < 6; round++) {
      readers.push(session.openStream());
      for (let count = 0; count < 3; count++) answer.streamToken();
      await session.withdraw({ id: `W${round}` });
    }
    await session.runUntilIdle();
    const { events } = session.log;
    for (const reader of readers)
      expectEvents((await reader.waitForSequence(events.length)).events.slice(0, events.length), events);
  }),

  defineCase(
    "stream/many-sessions-on-one",
    { covers: ["STREAM-1", "SESSION-3"] },
    async ({ host, session }) => {
      const count = Math.min(7, host.capabilities.limits?.maxSessionsPerStream || 7);
      const testSessions = [
        session,
        ...(await Promise.all(Array.from({ length: count - 1 }, () => host.openSession()))),
      ];
      await Promise.all(testSessions.map((testSession) => testSession.withdraw({ id: "before" })));
      const reader = host.openSessionsStream(...testSessions.map(({ id }) => ({ sessionId: id })));
      const turn = await session.start();
      await Promise.all(testSessions.map((testSession) => testSession.withdraw({ id: "after" })));
      await session.stop(turn);
      await session.runUntilIdle();

      for (const { id, log } of testSessions) {
        const { events } = log;
        const getReceivedEvents = () =>
          reader.frames.filter(({ sessionId }) => sessionId === id).flatMap((frame) => frame.events);
        await host.scope.waitUntil(
          "every event of each session",
          () => getReceivedEvents().length >= events.length,
        );
        expectEvents(getReceivedEvents().slice(0, events.length), events);
      }
    },
  ),

  defineCase("stream/malformed-cursor", { covers: ["STREAM-3"], live: true }, async ({ session }) => {
    const turn = await session.runTurn();
    const { cursor } = await session.takeSnapshot();
    for (const malformedCursor of ["not a cursor", "1", `${cursor}${cursor}!`]) {
      await expectCursorExpired(session, malformedCursor);
      await expectRefusal(
        session.openTurnStream("turnId", turn, malformedCursor).waitForEnd(),
        "cursor_expired",
      );
    }
  }),

  defineCase("stream/foreign-cursor", { covers: ["STREAM-3"], live: true }, async ({ host, session }) => {
    const otherSession = await host.openSession();
    const turn = await session.runTurn();
    const cursors = [(await otherSession.takeSnapshot()).cursor];
    await otherSession.withdraw({ id: "A" });
    cursors.push((await otherSession.takeSnapshot()).cursor);
    for (const cursor of cursors) {
      await expectCursorExpired(session, cursor);
      await expectRefusal(session.openTurnStream("turnId", turn, cursor).waitForEnd(), "cursor_expired");
    }
    await expectCursorExpired(otherSession, (await session.takeSnapshot()).cursor);
  }),

  defineCase("stream/heartbeats", { covers: ["STREAM-4"], slow: true }, async ({ host, session }) => {
    const turn = await session.start();
    const idleSession = await host.openSession();
    await Promise.all(
      [idleSession.openStream(), session.openTurnStream("turnId", turn)].map((reader) =>
        expectHeartbeats(host, reader),
      ),
    );
  }),

  defineCase(
    "stream/heartbeats-of-a-watch",
    { covers: ["STREAM-4"], needs: ["session_management"], exclusive: true },
    async ({ host }) => {
      await expectHeartbeats(
        host,
        host.openStream((options) => host.sessions.watchSessions({ pageSize: 1 }, options)),
        1,
      );
    },
  ),

  defineCase(
    "stream/one-error-spares-the-rest",
    { covers: ["STREAM-5"], live: true },
    async ({ host, session }) => {
      const [missingSessionId, expiredCursorSession] = [host.generateSessionId(), await host.openSession()];
      const reader = host.openSessionsStream(
        { sessionId: missingSessionId },
        { sessionId: expiredCursorSession.id, cursor: "not a cursor" },
        { sessionId: session.id },
      );
      for (const [id, reason] of [
        [missingSessionId, "session_not_found"],
        [expiredCursorSession.id, "cursor_expired"],
      ]) {
        const { error } = await reader.waitForFrame(
          `a frame with ${reason}`,
          ({ sessionId }) => sessionId === id,
        );
        expectEqual(error?.reason, reason, "the frame's error");
      }
      await expiredCursorSession.withdraw({ id: "A" });
      await session.withdraw({ id: "A" });
      await reader.waitForSequence(1);
    },
  ),

  defineCase("stream/ends-when-none-is-left", { covers: ["STREAM-5"], live: true }, async ({ host }) => {
    const { frames } = await host
      .openSessionsStream({ sessionId: host.generateSessionId() }, { sessionId: host.generateSessionId() })
      .waitForEnd();
    expectEqual(
      frames.map(({ error }) => error?.reason),
      ["session_not_found", "session_not_found"],
      "the frames' errors",
    );
  }),

  defineCase("stream/hanging-up-stops-nothing", { covers: ["STREAM-8"] }, async ({ session }) => {
    const turn = await session.start();
    const queued = await session.send("Q");
    for (const reader of [
      session.openStream(),
      session.openTurnStream("turnId", turn),
      session.openTurnStream("messageId", turn.openingMessage),
    ])
      (await reader.waitUntilCaughtUp()).close();
    session.log.unsubscribe();
    await session.takeSnapshot();
    await session.takeSnapshot();
    session.log.subscribe();

    await session.waitForText(turn.answer.streamToken());
    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");
    session.expectDelivered(queued);
  }),

  defineCase(
    "stream/work-needs-no-reader",
    { covers: ["STREAM-8", "ORDER-2"] },
    async ({ host, session, model }) => {
      session.log.unsubscribe();
      const [firstMessage, secondMessage] = [session.createDraft("A"), session.createDraft("B")];
      await model.withoutSnapshots(async () => {
        await session.submit(firstMessage);
        await session.submit(secondMessage);
        await host.scope.waitUntil("a model request containing the second message", () =>
          model.exchanges.some((exchange) => exchange.contains(secondMessage)),
        );
      });
      session.log.subscribe();
      await session.takeSnapshot();
      await session.runUntilIdle();
      session.expectTurns([firstMessage], [secondMessage]);
    },
  ),

  defineCase("stream/slow-reader", { covers: ["STREAM-8"], slow: true }, async ({ host, session }) => {
    const turn = await session.start();
    const slowReader = await session.openStream().waitUntilCaughtUp();
    const resumeReading = slowReader.pause();
    // Exceed the HTTP/2 flow-control window or the socket buffers. Withdrawn messages add bytes to the stream
    // without being sent to the model.
    const size = Math.min(host.capabilities.limits?.maxTextBytes || 2 ** 19, 2 ** 19);
    const totalBytes = host.fixture.target.protocol === "grpc" ? 5e5 : 3e6;
    if (size < minTextBytes)
      throw new SkipError(
        "not_run",
        `maxTextBytes is ${size}, too low to fill a stream's buffers. Raise it to at least ${minTextBytes}.`,
      );
    for (let count = 0; count < totalBytes / size; count++)
      await session.withdraw(
        await session.send(`W${count}`, { content: () => [randomBytes(size / 2).toString("hex")] }),
      );
    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");

    resumeReading();
    const { events } = session.log;
    const getLastSequence = () =>
      slowReader.frames.findLast(({ events }) => events[0])?.events.at(-1)?.sequence;
    for (const { sequence } of events)
      await host.scope.waitUntil(
        `the slow reader to receive event ${sequence}, or be disconnected`,
        () => (getLastSequence() ?? 0) >= sequence || slowReader.end,
      );
    const remainingEvents = slowReader.end
      ? (await session.openStream(slowReader.frames.at(-1)?.cursor).waitUntilCaughtUp()).events
      : [];
    expectEvents([...slowReader.events, ...remainingEvents].slice(0, events.length), events);
  }),

  defineCase(
    "stream/asks-proxies-not-to-buffer",
    { covers: ["STREAM-9"], live: true },
    async ({ host, session }) => {
      let headers = new Headers();
      const sessions = [{ sessionId: session.id }];
      await host
        .openStream((options) =>
          host.sessions.streamSessions(
            { sessions },
            { ...options, onHeader: (responseHeaders) => (headers = responseHeaders) },
          ),
        )
        .waitForFrame("a first frame");
      const disablesBuffering =
        headers.get("x-accel-buffering") === "no" || headers.get("cache-control")?.includes("no-transform");
      expectThat(
        disablesBuffering,
        "X-Accel-Buffering: no, or Cache-Control: no-transform",
        "neither header",
      );
    },
  ),
];
