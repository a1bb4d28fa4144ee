// Each workload takes the host URLs and returns one sample. With two hosts, a session is read through the
// host that is not running its turn.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { mapConcurrently, measureDuration } from "../fixtures/measure.js";
import { callMethod, sendText, watchAnswers, watchSessions } from "../fixtures/plain-client.js";
import { encodeScript, getExpectedAnswer } from "../fixtures/script.js";
import { computeMedian, getMonotonicMs } from "../shared/stats.js";

function createSessions(urls, count) {
  return mapConcurrently(count, 16, async (index) => {
    const session = {
      sessionId: crypto.randomUUID(),
      writerUrl: urls[index % urls.length],
      readerUrl: urls[(index + 1) % urls.length],
    };
    await callMethod(session.writerUrl, "createSession", { sessionId: session.sessionId });
    return session;
  });
}

/** Opens `count` sessions with readers. Passes `operation` one function per session that runs and verifies a turn. */
async function withReaders(urls, count, operation) {
  const sessions = await createSessions(urls, count);
  const readers = await Promise.all(
    sessions.map(({ readerUrl, sessionId }) => watchAnswers(readerUrl, [sessionId])),
  );
  const result = await operation(
    sessions.map(({ writerUrl, sessionId }, index) => async (fields, expected) => {
      const [answer] = await Promise.all([
        readers[index].next(sessionId),
        sendText(writerUrl, sessionId, encodeScript(fields)),
      ]);
      assert.equal(answer, expected);
    }),
  );
  for (const { close } of readers) close();
  return result;
}

export const workloads = {
  async "Sends acknowledged per second: 64 busy sessions"(urls) {
    const [sessions, messagesPerSession] = [await createSessions(urls, 64), 25];
    await Promise.all(
      sessions.map(({ writerUrl, sessionId }) =>
        sendText(writerUrl, sessionId, encodeScript({ end: "hold" })),
      ),
    );
    const sendAll = ({ writerUrl, sessionId }) =>
      mapConcurrently(messagesPerSession, 1, () => sendText(writerUrl, sessionId, "x".repeat(200)));
    const durationMs = await measureDuration(() => Promise.all(sessions.map(sendAll)));
    for (const { readerUrl, sessionId } of sessions) {
      assert.equal(
        (await callMethod(readerUrl, "getSession", { sessionId })).session.waitingCount,
        messagesPerSession,
      );
      await callMethod(readerUrl, "deleteSession", { sessionId });
    }
    return (sessions.length * messagesPerSession * 1000) / durationMs;
  },

  "Completed turns per second: 64 sessions": (urls) =>
    withReaders(urls, 64, async (turnRunners) => {
      const durationMs = await measureDuration(() =>
        Promise.all(
          turnRunners.map((runTurn) => mapConcurrently(10, 1, () => runTurn({}, getExpectedAnswer(1)))),
        ),
      );
      return (turnRunners.length * 10 * 1000) / durationMs;
    }),

  "Deltas read per second: 100 unthrottled sessions": (urls) =>
    withReaders(urls, 100, async (turnRunners) => {
      const [deltaCount, expected] = [5000, getExpectedAnswer(5000)];
      const durationMs = await measureDuration(() =>
        Promise.all(turnRunners.map((runTurn) => runTurn({ deltas: deltaCount }, expected))),
      );
      return (turnRunners.length * deltaCount * 1000) / durationMs;
    }),

  "A single turn, from the send to its end at the reader, ms": (urls) =>
    withReaders(urls, 1, async ([runTurn]) =>
      computeMedian(
        await mapConcurrently(50, 1, () => measureDuration(() => runTurn({}, getExpectedAnswer(1)))),
      ),
    ),

  async "A delta to its reader: 100 sessions at 20 a second, ms"(urls) {
    const [sessions, deltaCount, latenciesMs] = [await createSessions(urls, 100), 40, []];
    await Promise.all(
      sessions.map(async ({ writerUrl, readerUrl, sessionId }, index) => {
        const turn = new EventEmitter();
        const close = await watchSessions(readerUrl, [sessionId], (event) => {
          if (event.case === "turnEnded") turn.emit("ended");
          if (event.case !== "textDelta") return;
          for (const writeTime of event.value.text.trim().split(/ +/))
            latenciesMs.push(getMonotonicMs() - Number(writeTime));
        });
        await setTimeout(3 * index);
        await Promise.all([
          once(turn, "ended"),
          sendText(
            writerUrl,
            sessionId,
            encodeScript({ deltas: deltaCount, intervalMs: 50, timestamped: true }),
          ),
        ]);
        close();
      }),
    );
    assert.equal(latenciesMs.length, sessions.length * deltaCount);
    return computeMedian(latenciesMs);
  },
};
