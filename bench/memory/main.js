// Measures host memory with 10,000 idle watched sessions and 1,000 streaming sessions.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startHost } from "../fixtures/host.js";
import { checkThreshold, createRange, mapConcurrently } from "../fixtures/measure.js";
import { callMethod, sendText, watchAnswers } from "../fixtures/plain-client.js";
import { deltaLength, encodeScript, getExpectedAnswer } from "../fixtures/script.js";
import { describeMachine, formatNumber, formatTable } from "../shared/report.js";

const { values } = parseArgs({
  options: {
    seconds: { type: "string", default: "600" },
    // Opens one connection per session. The default is one per client, as in the SDK.
    apart: { type: "boolean" },
    // Uses Node's default heap size, which depends on the machine's memory.
    "default-heap": { type: "boolean" },
  },
});
const seconds = Number(values.seconds);
assert(!values.apart || values["default-heap"], "--apart needs a larger heap: add --default-heap.");
assert(seconds > 0, `--seconds must be a positive number, got "${values.seconds}".`);

const [clientCount, idlePerClient, deltasPerSecond, turnSeconds] = [1_000, 10, 20, 30];
const sampleCount = 10;
const limitBytes = 512e6;
/** Maximum relative RSS growth in the second half of the soak test. */
const maxGrowth = 0.05;

const flags = values["default-heap"] ? [] : ["--max-old-space-size=256", "--max-semi-space-size=16"];
const host = await startHost({ flags });
const formatMegabytes = (bytes) => formatNumber(bytes / 1e6);

/** Creates one client's sessions, each with a reader. The session at index 0 streams. */
async function openClient(index) {
  const ids = createRange(1 + idlePerClient).map((sessionIndex) => `session-${index}-${sessionIndex}`);
  for (const sessionId of ids) await callMethod(host.url, "createSession", { sessionId });
  const sharedReader = !values.apart && (await watchAnswers(host.url, ids));
  return mapConcurrently(ids.length, 1, async (sessionIndex) => ({
    sessionId: ids[sessionIndex],
    ...(sharedReader || (await watchAnswers(host.url, [ids[sessionIndex]]))),
  }));
}

async function runTurn({ sessionId, next }, deltaCount) {
  const [answer] = await Promise.all([
    next(sessionId),
    sendText(host.url, sessionId, encodeScript({ deltas: deltaCount, intervalMs: 1000 / deltasPerSecond })),
  ]);
  assert.equal(answer, getExpectedAnswer(deltaCount));
}

/** Runs consecutive turns. The first turn's duration depends on `index`, to stagger turn ends across sessions. */
async function runTurnsUntilDeadline(session, index) {
  const deadline = performance.now() + (seconds + 2) * 1000;
  await setTimeout(index);
  for (
    let durationSeconds = (turnSeconds * (index + 1)) / clientCount;
    performance.now() < deadline;
    durationSeconds = turnSeconds
  )
    await runTurn(
      session,
      Math.ceil(Math.min(durationSeconds, (deadline - performance.now()) / 1000) * deltasPerSecond) || 1,
    );
}

async function collectSamples(sessions) {
  const readProgress = async () => ({
    ms: performance.now(),
    cpuMs: await host.call("cpuMs"),
    deltas: sessions.reduce((sum, { length }) => sum + length(), 0) / deltaLength,
  });
  await setTimeout(2000);
  const samples = [];
  const start = await readProgress();
  for (let before = start; samples.length < sampleCount;) {
    await setTimeout(start.ms + ((samples.length + 1) * seconds * 1000) / sampleCount - performance.now());
    const after = await readProgress();
    const computeRatePerMs = (field) => (after[field] - before[field]) / (after.ms - before.ms);
    samples.push({
      ...(await host.call("memory")),
      rate: 1000 * computeRatePerMs("deltas"),
      cores: computeRatePerMs("cpuMs"),
    });
    before = after;
  }
  return samples;
}

const emptyMemory = await host.call("memory");
const clients = await mapConcurrently(clientCount, 64, openClient);
const watchedMemory = await host.call("memory");
const streamingSessions = clients.map(([firstSession]) => firstSession);
const [samples] = await Promise.all([
  collectSamples(streamingSessions),
  ...streamingSessions.map(runTurnsUntilDeadline),
]);
const { peak } = await host.call("memory");
const liveHeapBytes = await host.call("liveHeap");
// Verify that the streams of idle sessions are still open.
await mapConcurrently(clientCount, 32, (index) => runTurn(clients[index][1 + (index % idlePerClient)], 1));
for (const { close } of clients.flat()) close();
await host.stop();

const growth = samples.at(-1).rss / samples[sampleCount / 2 - 1].rss - 1;
const rate = samples.reduce((sum, sample) => sum + sample.rate, 0) / sampleCount;
console.log(describeMachine(), ...flags);
console.log(
  formatTable([
    ["Host", "Resident, MB", "Heap in use, MB", "Deltas read per second", "Cores"],
    ["Empty", formatMegabytes(emptyMemory.rss), formatMegabytes(emptyMemory.heapUsed), "", ""],
    [
      "All watched, none streaming",
      formatMegabytes(watchedMemory.rss),
      formatMegabytes(watchedMemory.heapUsed),
      "",
      "",
    ],
    ...samples.map(({ rss, heapUsed, rate, cores }, index) => [
      `Streaming for ${formatNumber(((index + 1) * seconds) / sampleCount)} s`,
      ...[formatMegabytes(rss), formatMegabytes(heapUsed), formatNumber(rate), formatNumber(cores)],
    ]),
  ]),
);
console.log(`Heap after a full collection at the end: ${formatMegabytes(liveHeapBytes)} MB.`);
console.log(
  `Load: ${formatNumber(rate)} deltas a second, ${checkThreshold(rate > 0.95 * clientCount * deltasPerSecond)}.`,
);
console.log(
  `Peak: ${formatMegabytes(peak)} MB of ${formatMegabytes(limitBytes)}, ${checkThreshold(peak <= limitBytes)}.`,
);
console.log(
  `Growth in the second half: ${formatNumber(100 * growth)}%, ${checkThreshold(growth <= maxGrowth)}.`,
);
