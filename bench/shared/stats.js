/** Returns the quantile of `samples` at `fraction`, from 0 to 1. */
export function computeQuantile(samples, fraction) {
  const sorted = Float64Array.from(samples).sort();
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))];
}

export const computeMedian = (samples) => computeQuantile(samples, 0.5);

/** Returns the time in milliseconds on a monotonic clock that all processes on the machine share. */
export const getMonotonicMs = () => Number(process.hrtime.bigint()) / 1e6;
