import {
  defineFault,
  getSnapshot,
  rewriteEvents,
  rewriteField,
  rewriteReports,
  rewriteResponse,
} from "./builders.js";

const omitEventKind = (kind) =>
  rewriteEvents((events) =>
    events.map(({ [kind]: dropped, ...event }) =>
      dropped ? { ...event, custom: { name: "x", json: "0" } } : event,
    ),
  );
const stopAllTurns = async ({ sessions = [] }, send) => {
  for (const sessionCursor of sessions)
    await send(
      { sessionId: sessionCursor.sessionId, turnId: (await getSnapshot(sessionCursor, send)).turn?.id },
      "StopTurn",
    );
};

/** Maps the cursor of each frame with events to the cursor of the preceding frame. */
const previousCursors = new Map();

export default [
  defineFault(
    "EVENT-1",
    "event/every-reader-gets-the-same",
    "timestamps events at send time",
    rewriteEvents((events) => events.map((event) => ({ ...event, time: event.time + Math.random() }))),
  ),
  defineFault(
    "EVENT-2",
    "event/snapshot-in-mid-step",
    "omits the open step's text from a snapshot",
    rewriteResponse("GetSession", (response) =>
      response.turn?.step
        ? { ...response, turn: { ...response.turn, step: { number: response.turn.step.number } } }
        : response,
    ),
  ),
  defineFault(
    "EVENT-3",
    "order/four-stretches",
    "puts every message first in the queue",
    rewriteField("position", () => 0),
  ),
  defineFault(
    "EVENT-4",
    "event/actor-names-the-caller",
    "omits actor",
    rewriteField("actor", () => undefined),
  ),
  defineFault(
    "EVENT-5",
    "event/a-plain-turn",
    "omits turn_id from deltas",
    rewriteEvents((events) =>
      events.map((event) => (event.textDelta ? { ...event, turnId: undefined } : event)),
    ),
  ),
  defineFault(
    "EVENT-6",
    "event/a-plain-turn",
    "omits message_ids from turn_started",
    rewriteField("messageIds", () => undefined),
  ),
  defineFault("EVENT-7", "event/a-plain-turn", "never ends a step", omitEventKind("stepEnded")),
  defineFault(
    "EVENT-8",
    "event/text-is-exact",
    "trims each delta",
    rewriteReports((report) => (report.type === "text" ? { ...report, text: report.text.trim() } : report)),
  ),
  defineFault(
    "EVENT-8",
    "event/text-streams-as-it-comes",
    "buffers text until the step ends",
    (() => {
      const bufferedReportsByTurn = new WeakMap();
      return rewriteReports((report, turn) => {
        if (report.type !== "text" && report.type !== "stepEnded") return report;
        const bufferedReports = [...(bufferedReportsByTurn.get(turn) ?? []), report];
        bufferedReportsByTurn.set(turn, report.type === "text" ? bufferedReports : []);
        return report.type === "text" ? [] : bufferedReports;
      });
    })(),
  ),
  defineFault(
    "EVENT-9",
    "event/retry-abandons-its-step",
    "keeps a retried step as finished",
    rewriteReports((report) => (report.type === "stepEnded" ? { type: "stepEnded" } : report)),
  ),
  defineFault("STREAM-1", "stream/resume-from-every-cursor", "resumes one frame early", {
    frames(frame, _, streamState) {
      if (frame.events) previousCursors.getOrInsert(frame.cursor, streamState[frame.sessionId]);
      streamState[frame.sessionId] = frame.cursor;
      return [frame];
    },
    onStreamOpen: {
      StreamSessions: ({ sessions }) => ({
        sessions: sessions.map((sessionCursor) => ({
          ...sessionCursor,
          cursor: previousCursors.get(sessionCursor.cursor) ?? sessionCursor.cursor,
        })),
      }),
    },
  }),
  defineFault(
    "STREAM-2",
    "stream/caught-up-is-truthful",
    "never sets caught_up",
    rewriteField("caughtUp", () => undefined),
  ),
  defineFault("STREAM-3", "stream/foreign-cursor", "streams from the start for an unknown cursor", {
    onStreamOpen: {
      async StreamSessions({ sessions }, send) {
        const dropUnknownCursor = async (sessionCursor) =>
          sessionCursor.cursor?.startsWith((await getSnapshot(sessionCursor, send)).cursor?.split(".")[0])
            ? sessionCursor
            : { sessionId: sessionCursor.sessionId };
        return { sessions: await Promise.all(sessions.map(dropUnknownCursor)) };
      },
    },
  }),
  defineFault("STREAM-4", "stream/heartbeats", "sends no heartbeats", {
    frames(frame, _, streamState) {
      const isFirst = !streamState[frame.sessionId];
      streamState[frame.sessionId] = true;
      return isFirst || frame.events || frame.error ? [frame] : [];
    },
  }),
  defineFault(
    "STREAM-5",
    "stream/one-error-spares-the-rest",
    "stops sending frames after one session's error",
    {
      frames(frame, _, streamState) {
        const frames = streamState.failed ? [] : [frame];
        streamState.failed ||= frame.error;
        return frames;
      },
    },
  ),
  defineFault(
    "STREAM-6",
    "turn-stream/ended-turn",
    "omits turn_ended from StreamTurn",
    rewriteEvents((events, name) => events.filter((event) => name !== "StreamTurn" || !event.turnEnded)),
  ),
  defineFault(
    "STREAM-7",
    "turn-stream/follows-a-queued-message",
    "follows the running turn and not the message",
    {
      onStreamOpen: {
        StreamTurn: async (body, send) => ({
          sessionId: body.sessionId,
          turnId: (await getSnapshot(body, send)).turn?.id ?? body.turnId,
        }),
      },
    },
  ),
  defineFault(
    "STREAM-8",
    "stream/hanging-up-stops-nothing",
    "stops the turn when a stream client disconnects",
    {
      onStreamClose: {
        StreamSessions: stopAllTurns,
        StreamTurn: (body, send) => stopAllTurns({ sessions: [body] }, send),
      },
    },
  ),
];
