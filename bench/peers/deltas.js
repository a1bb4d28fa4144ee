// Generates text deltas. Runs in the process of each system under test.
import { setTimeout } from "node:timers/promises";
import { getMonotonicMs } from "../shared/stats.js";

export const deltaLength = 20;
const indexLength = 6;

/** Encodes a delta's index and timestamp as `deltaLength` characters. */
function encodeDelta(index, time = 0) {
  const microseconds = Math.round(time * 1000);
  return `${index}`.padStart(indexLength) + `${microseconds}`.padStart(deltaLength - indexLength);
}

export const parseDelta = (text) => ({
  index: Number(text.slice(0, indexLength)),
  time: Number(text.slice(indexLength)) / 1000,
});

export const createDeltas = (count) => Array.from({ length: count }, (_, index) => encodeDelta(index));

/**
 * Creates the delta producers. `getWriter(session)` returns `write(text)`, which may coalesce deltas, and
 * `writeEach(texts)`, which stores one event per text in a single commit.
 */
export function createProducers(getWriter) {
  const produceInSessions = (sessions, produce) =>
    Promise.all(
      sessions.map(async (session, sessionIndex) => produce(await getWriter(session), sessionIndex)),
    ).then(() => {});
  let preparedDeltas = [];

  return {
    prepare(count) {
      preparedDeltas = createDeltas(count);
    },

    flood: (sessions) =>
      produceInSessions(sessions, async ({ write }) => {
        for (const text of preparedDeltas) await write(text);
      }),

    floodUnmerged: (sessions, deltasPerCommit) =>
      produceInSessions(sessions, async ({ writeEach }) => {
        for (let offset = 0; offset < preparedDeltas.length; offset += deltasPerCommit)
          await writeEach(preparedDeltas.slice(offset, offset + deltasPerCommit));
      }),

    // Timestamps are scheduled times, not write times, to avoid coordinated omission.
    pace(sessions, count, intervalMs) {
      const start = getMonotonicMs() + intervalMs;
      return produceInSessions(sessions, async ({ write }, sessionIndex) => {
        for (let index = 0; index < count; index++) {
          const scheduledTime = start + (index + sessionIndex / sessions.length) * intervalMs;
          for (
            let remainingMs = scheduledTime - getMonotonicMs();
            remainingMs > 0;
            remainingMs = scheduledTime - getMonotonicMs()
          )
            await setTimeout(remainingMs);
          await write(encodeDelta(index, scheduledTime));
        }
      });
    },
  };
}

/** Applies Midturn's delta coalescing to a peer: batches writes during a commit, with backpressure at 32 KiB. */
export function createCoalescingWriter(commit) {
  const maxLength = 32 * 1024;
  let pendingBatch;
  let uncommittedLength = 0;
  let lastCommit = Promise.resolve();
  return (text) => {
    if (!pendingBatch) {
      const batch = [];
      pendingBatch = batch;
      lastCommit = lastCommit.then(async () => {
        pendingBatch = undefined;
        const merged = batch.join("");
        await commit(merged);
        uncommittedLength -= merged.length;
      });
    }
    pendingBatch.push(text);
    uncommittedLength += text.length;
    return uncommittedLength < maxLength ? undefined : lastCommit;
  };
}
