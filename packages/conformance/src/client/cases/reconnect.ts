import type { ClientTestContext } from "../context/test-context.js";
import { createUnavailableError } from "../host/refusals.js";
import type { StreamFault } from "../host/stream.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";
import { appendEveryEventType } from "./event-fixtures.js";

const reconnectOptions = { covers: ["CLIENT-9"], needs: ["watch"] } as const;
const idleTimeoutOptions = { ...reconnectOptions, covers: ["CLIENT-10"] };
const heartbeatIntervalMs = 200;

function defineResumeCase(id: string, fault: StreamFault): ClientCase {
  return defineCase(`reconnect/${id}`, reconnectOptions, async (context) => {
    const { session } = context;
    await context.watch();
    session.appendText("Before. ");
    await context.expectView();
    await context.expectResume(fault, () => session.appendText("Meanwhile. "));
    await context.expectView();
  });
}

/** Stalls the open stream, and returns the time in milliseconds until the client opens a new one. */
async function expectIdleTimeout(context: ClientTestContext): Promise<number> {
  const stream = await context.waitForOpenStream();
  const stallStartMs = context.trace.getElapsedMs();
  stream.isStalled = true;
  context.session.appendText("Not streamed. ");
  const nextStream = await context.waitForNextStream(
    `With heartbeat_interval_ms ${heartbeatIntervalMs}, the client replaces a stalled stream.`,
  );
  await context.expectView();
  return nextStream.atMs - stallStartMs;
}

/** The client reopens a failed or stalled stream from the correct cursor. */
export const reconnectCases: ClientCase[] = [
  defineCase("silence/heartbeats-are-healthy", idleTimeoutOptions, async (context) => {
    context.host.capabilities.heartbeatIntervalMs = heartbeatIntervalMs;
    await context.watch();
    // The idle timeout is client-defined. Measure it, then require a new client to stay connected for longer.
    const observationMs = 1.5 * (await expectIdleTimeout(context));
    for (let attempt = 1; ; attempt++) {
      await context.restartClient();
      await context.watch();
      const stream = await context.waitForOpenStream();
      if (
        !(await context.trace.tryWaitUntil(
          Math.max(observationMs, 4 * heartbeatIntervalMs),
          () => !stream.isOpen,
        ))
      )
        return;
      // Under load the suite's heartbeat can be late, which makes a disconnect correct. Retry in that case.
      const wasLate = stream.maxFrameIntervalMs > heartbeatIntervalMs && attempt < 3;
      assertCondition(
        wasLate,
        "The client keeps a stream that sends only heartbeats.",
        `The client disconnected, although frames were at most ${stream.maxFrameIntervalMs} ms apart.`,
      );
    }
  }),

  defineCase("silence/mid-stream", idleTimeoutOptions, async (context) => {
    context.host.capabilities.heartbeatIntervalMs = heartbeatIntervalMs;
    await context.watch();
    context.session.appendText("Streamed. ");
    await context.expectView();
    await expectIdleTimeout(context);
  }),

  // Simulates a buffering proxy, which forwards nothing, not even the response headers.
  defineCase("silence/from-the-start", idleTimeoutOptions, async (context) => {
    const { host } = context;
    host.capabilities.heartbeatIntervalMs = heartbeatIntervalMs;
    host.onStream = (stream) => {
      stream.isStalled = host.streams.length === 1;
    };
    context.sendCommand("watch", {});
    await context.waitForNextStream("The client opens a stream.");
    context.session.appendText("Not streamed. ");
    await context.waitForNextStream("The client replaces a stream whose first frame never arrives.");
    await context.expectView();
  }),

  defineCase("reconnect/after-each-event", reconnectOptions, async (context) => {
    const { session } = context;
    await context.watch();
    session.maxStreamedSequence = session.state.sequence;
    appendEveryEventType(session);
    while (session.maxStreamedSequence < session.state.sequence) {
      await context.expectResume("disconnect");
      session.maxStreamedSequence++;
      context.trace.notify();
      await context.expectView();
    }
  }),

  defineResumeCase("within-a-frame", "disconnect_mid_frame"),
  defineResumeCase("after-unavailable", createUnavailableError()),
  defineResumeCase("after-an-early-end", "end"),

  defineCase("reconnect/through-an-outage", reconnectOptions, async (context) => {
    const { host, session } = context;
    await context.watch();
    const outageFaults: StreamFault[] = [
      createUnavailableError(),
      "disconnect",
      "end",
      createUnavailableError(),
      "disconnect",
    ];
    for (const fault of outageFaults) {
      host.onStream = (stream) => stream.injectFault(fault);
      await context.expectResume("disconnect", () => session.appendText("Meanwhile. "));
    }
    host.onStream = undefined;
    await context.expectView();
  }),

  defineCase("reconnect/each-session-from-its-cursor", reconnectOptions, async (context) => {
    const sessions = [context.session, context.host.addSession()];
    for (const session of sessions) await context.watch(session);
    for (const session of sessions) session.startNextTurn();
    for (const session of sessions) await context.expectView(session);
    context.host.injectStreamFault("disconnect");
    for (const session of sessions) session.appendText("Meanwhile. ");
    for (const session of sessions) await context.expectView(session);
  }),
];
