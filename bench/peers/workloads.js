// Each workload runs one round on one system, verifies that all data arrived, and returns one sample.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { computeMedian, getMonotonicMs } from "../shared/stats.js";
import { createDeltas, deltaLength, parseDelta } from "./deltas.js";

const computeRate = (count, start) => (count * 1000) / (getMonotonicMs() - start);

async function startSessions({ client }, count) {
  const sessions = Array.from({ length: count }, () => randomUUID());
  for (const session of sessions) await client.begin(session);
  return sessions;
}

/** Opens one reader per session. `answers` resolves with the complete text of every reader. */
async function openReaders({ client }, sessions, deltaCount, onText) {
  const answers = [];
  for (const session of sessions) {
    const { promise, resolve } = Promise.withResolvers();
    let answer = "";
    const disconnect = await client.follow(session, (text) => {
      onText?.(text);
      answer += text;
      if (answer.length >= deltaCount * deltaLength) resolve(answer);
    });
    answers.push(promise.finally(disconnect));
  }
  return { answers: Promise.all(answers) };
}

async function measureAccept(system) {
  const sessions = await startSessions(system, 64);
  const texts = Array.from({ length: 100 }, (_, index) => `${index}`.padEnd(200, " word"));
  const start = getMonotonicMs();
  await Promise.all(
    sessions.map(async (session) => {
      for (const text of texts) await system.client.send(session, randomUUID(), text);
    }),
  );
  const rate = computeRate(sessions.length * texts.length, start);
  for (const session of sessions) assert.deepEqual(await system.client.accepted(session), texts);
  return rate;
}

async function measureThroughput(system, deltaCount, ...producerCall) {
  const [methodName, ...methodArguments] = producerCall;
  const sessions = await startSessions(system, 100);
  await system.host.call("prepare", deltaCount);
  const { answers } = await openReaders(system, sessions, deltaCount);
  const start = getMonotonicMs();
  const [received] = await Promise.all([answers, system.host.call(methodName, sessions, ...methodArguments)]);
  const rate = computeRate(sessions.length * deltaCount, start);
  const expected = createDeltas(deltaCount).join("");
  for (const answer of received) assert(answer === expected, "A reader got a wrong answer.");
  return rate;
}

async function measureLatency(system) {
  const deltaCount = 150;
  const sessions = await startSessions(system, 100);
  const parseDeltas = (text) => text.match(/.{20}/g).map(parseDelta);
  const latenciesMs = [];
  const { answers } = await openReaders(system, sessions, deltaCount, (text) => {
    const receivedAt = getMonotonicMs();
    for (const { time } of parseDeltas(text)) latenciesMs.push(receivedAt - time);
  });
  const [received] = await Promise.all([answers, system.host.call("pace", sessions, deltaCount, 20)]);
  const expectedIndexes = [...Array(deltaCount).keys()];
  for (const answer of received)
    assert.deepEqual(
      parseDeltas(answer).map(({ index }) => index),
      expectedIndexes,
    );
  return computeMedian(latenciesMs);
}

const history = createDeltas(100_000);

/** Writes the history, then restarts the host so that it is read from disk. */
async function writeHistory(system) {
  const sessions = await startSessions(system, 1);
  await system.host.call("prepare", history.length);
  await system.host.call("floodUnmerged", sessions, 10);
  await system.restart();
  return sessions[0];
}

async function measureReplay({ client }, session) {
  const received = [];
  const start = getMonotonicMs();
  await client.replay(session, (text) => received.push(text));
  const rate = computeRate(history.length, start);
  assert.deepEqual(received, history);
  return rate;
}

const allPeers = ["durable-streams", "pi-durable"];
// pi-durable stores an answer as one document, so it has no event log.
const peersWithEventLog = ["durable-streams"];

/** `baseline` names a system that is measured with the peers but excluded from the ratio. */
export const workloads = {
  accept: { unit: "messages/s", round: measureAccept, peers: allPeers, ceiling: "bare-connect" },
  stream: {
    unit: "deltas/s",
    round: (system) => measureThroughput(system, 30_000, "flood"),
    peers: allPeers,
  },
  latency: { unit: "ms", round: measureLatency, peers: allPeers, lowerIsBetter: true },
  replay: { unit: "events/s", round: measureReplay, peers: peersWithEventLog, prepare: writeHistory },
  unmerged: {
    unit: "deltas/s",
    round: (system) => measureThroughput(system, 3200, "floodUnmerged", 64),
    peers: peersWithEventLog,
  },
};
