import { checkThreshold, createRange, getCpuMs } from "../fixtures/measure.js";
import { formatNumber, formatTable } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";

/** Maximum growth factor that counts as linear: 10×, plus 25% for noise. */
export const linearGrowthLimit = 12.5;

/** Returns the CPU time of `operation` in the host and in this process, in milliseconds, averaged over `iterations`. */
export async function measureCpu(host, label, operation, iterations = 1) {
  const [hostBefore, clientBefore] = [await host.call("cpuMs"), getCpuMs()];
  for (const _ of createRange(iterations)) await operation();
  const clientCpuMs = getCpuMs() - clientBefore;
  return {
    [`${label}: host`]: ((await host.call("cpuMs")) - hostBefore) / iterations,
    [`${label}: client`]: clientCpuMs / iterations,
  };
}

/**
 * Measures all `sizes` in interleaved rounds after one warm-up round, and returns a table of medians. `measure`
 * returns milliseconds by label. `limit` is the maximum growth factor between consecutive sizes.
 */
export async function measureGrowth({ title, sizes, rounds, limit, measure }) {
  const results = sizes.map(() => []);
  for (const round of createRange(rounds + 1)) {
    for (const [index, size] of sizes.entries()) {
      const costs = await measure(size);
      if (round > 0) results[index].push(costs);
    }
  }
  const rows = Object.keys(results[0][0]).map((label) => {
    const costs = results.map((samples) => computeMedian(samples.map((sample) => sample[label])));
    const maxGrowthFactor = Math.max(...costs.slice(1).map((cost, index) => cost / costs[index]));
    return [
      label,
      ...costs.map(formatNumber),
      `${formatNumber(maxGrowthFactor)}×`,
      `${limit}×: ${checkThreshold(maxGrowthFactor <= limit)}`,
    ];
  });
  return formatTable([[title, ...sizes.map(formatNumber), "Max growth", "Limit"], ...rows]);
}
