// Compares the host with its peers. See docs/performance.md for the method.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { describeMachine, formatNumber, formatTable } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";
import { renderPlot } from "./plot.js";
import { startSystem } from "./system.js";
import { workloads } from "./workloads.js";

const systemNames = ["midturn", "durable-streams", "pi-durable", "bare-connect"];
const ratioWorkloads = ["accept", "stream", "latency", "replay"];
const roundTimeoutMs = 120_000;

const { values: options } = parseArgs({
  options: {
    json: { type: "string" },
    plot: { type: "string" },
    only: { type: "string", default: Object.keys(workloads).join() },
    rounds: { type: "string", default: "5" },
    profile: { type: "string" },
  },
});
const selectedWorkloads = options.only.split(",");
const rounds = Number(options.rounds);
if (!selectedWorkloads.every((key) => Object.hasOwn(workloads, key)))
  throw new Error(`Invalid --only "${options.only}": expected a subset of ${Object.keys(workloads).join()}.`);
if (!(Number.isInteger(rounds) && rounds > 0))
  throw new Error(`--rounds must be a positive integer, got "${options.rounds}".`);

function withTimeout(label, promise) {
  const timer = setTimeout(() => {
    throw new Error(`${label} did not deliver all of its data in ${roundTimeoutMs / 1000} s.`);
  }, roundTimeoutMs);
  return promise.finally(() => clearTimeout(timer));
}

/** Returns one sample per round for each system. Round 0 is a warm-up, and the order rotates every round. */
async function measureWorkload(key, { round, prepare, peers, ceiling }) {
  const profilerFlags = options.profile ? ["--cpu-prof", `--cpu-prof-dir=${options.profile}`] : [];
  const systems = [];
  for (const name of ["midturn", ...peers, ...(ceiling ? [ceiling] : [])]) {
    const system = await startSystem(name, name === "midturn" ? profilerFlags : []);
    systems.push({ name, contestant: system, prepared: await prepare?.(system), figures: [] });
  }
  for (let roundIndex = 0; roundIndex <= rounds; roundIndex++) {
    for (const { name, contestant: system, prepared, figures } of systems) {
      const result = await withTimeout(name, round(system, prepared));
      console.error(
        `${key}, ${roundIndex ? `round ${roundIndex}` : "warm-up"}, ${name}: ${formatNumber(result)}`,
      );
      if (roundIndex) figures.push(result);
    }
    systems.push(systems.shift());
  }
  for (const { contestant: system } of systems) await system.stop();
  return Object.fromEntries(systems.map(({ name, figures }) => [name, figures]));
}

function computeRatio(figures, { peers, lowerIsBetter }) {
  const [midturnMedian, peerMedians] = [
    computeMedian(figures.midturn),
    peers.map((name) => computeMedian(figures[name])),
  ];
  return lowerIsBetter ? Math.min(...peerMedians) / midturnMedian : midturnMedian / Math.max(...peerMedians);
}

const results = [];
for (const key of selectedWorkloads) {
  const workload = workloads[key];
  const figures = await measureWorkload(key, workload);
  results.push({ key, unit: workload.unit, figures, ratio: computeRatio(figures, workload) });
}

const formatCell = (samples) =>
  samples
    ? `${formatNumber(computeMedian(samples))} (${formatNumber(Math.min(...samples))} to ${formatNumber(Math.max(...samples))})`
    : "";
const rows = results.map(({ key, unit, figures, ratio }) => [
  `\`${key}\`, ${unit}`,
  ...systemNames.map((name) => formatCell(figures[name])),
  `${ratio.toFixed(1)}×`,
]);
console.log(
  `${formatTable([["Workload", ...systemNames, "Ratio to best peer"], ...rows])}\n\n${describeMachine()}`,
);

if (options.plot) writeFileSync(options.plot, renderPlot(results, systemNames));
if (options.json) {
  const ratios = results
    .filter(({ key }) => ratioWorkloads.includes(key))
    .map(({ key, ratio }) => [key, ratio]);
  const report = { ratios: Object.fromEntries(ratios), machine: describeMachine(), results };
  writeFileSync(options.json, `${JSON.stringify(report, null, 2)}\n`);
}
