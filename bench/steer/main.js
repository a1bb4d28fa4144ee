// Measures the latency from a `TIMING_NOW` steer call until the provider receives a request that contains it.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { checkThreshold, createRange } from "../fixtures/measure.js";
import { describeMachine, formatNumber, formatTable } from "../shared/report.js";
import { computeMedian, computeQuantile } from "../shared/stats.js";
import { startBaseline, startCodex, startMidturn } from "./systems.js";

const [warmUpRounds, rounds, steersPerTurn] = [20, 40, 5];
const provider = await createScriptedProvider();
const systems = [
  { name: "Baseline", ...(await startBaseline(provider)), times: [] },
  { name: "Midturn, `loop`", ...(await startMidturn(provider)), times: [] },
  { name: "Codex, `instant_interrupt`", ...(await startCodex(provider)), times: [], roundInterval: 5 },
];

async function steerOneTurn({ open }) {
  const model = provider.route();
  const conversation = await open(model);
  const times = [];
  for (const index of createRange(steersPerTurn)) {
    const text = `Change course, number ${index}.`;
    // Let the processes become idle, as they are when a user steers.
    await setTimeout(10);
    const start = performance.now();
    const [request] = await Promise.all([model.nextRequest(), conversation.steer(text)]);
    times.push(request.arrivedAt - start);
    assert(request.items.at(-1).text.includes(text), "The request does not end with the steer.");
    await conversation.streamText(request, `Answer number ${index}.`);
  }
  await conversation.close();
  model.close();
  return times;
}

try {
  for (const round of createRange(warmUpRounds + rounds)) {
    for (const system of systems.filter(({ roundInterval = 1 }) => round % roundInterval === 0)) {
      const times = await steerOneTurn(system);
      if (round >= warmUpRounds) system.times.push(...times);
    }
  }
} finally {
  for (const { stop } of systems) await stop();
  await provider.close();
}

const computeRatio = ({ times }) => computeMedian(times) / computeMedian(systems[0].times);
console.log(describeMachine());
console.log(
  formatTable([
    ["From the call to the provider", "Median, ms", "90th percentile, ms", "Ratio to baseline"],
    ...systems.map((system) => [
      system.name,
      ...[computeMedian(system.times), computeQuantile(system.times, 0.9), computeRatio(system)].map(
        formatNumber,
      ),
    ]),
  ]),
);
console.log(`Within 3× the baseline: ${checkThreshold(computeRatio(systems[1]) <= 3)}.`);
