/** A sample of the progress of the subject identified by `key`, such as a peer or a connection. */
export interface ProgressSample<Key> {
  readonly key: Key;
  /** Any value that changes whenever the subject makes progress. */
  readonly marker: string;
  /** How long `marker` may stay unchanged, in milliseconds. */
  readonly timeoutMs: number;
}

/**
 * Detects progress markers that have stopped changing. It uses only this process's monotonic clock, so
 * wall clock adjustments do not affect it.
 */
export class StallDetector<Key> {
  #firstSeen = new Map<Key, { readonly marker: string; readonly timeMs: number }>();

  /** Records a complete set of samples. Returns those whose marker has been unchanged for `timeoutMs`. */
  findStalled<Sample extends ProgressSample<Key>>(samples: readonly Sample[]): Sample[] {
    const nowMs = performance.now();
    const previousFirstSeen = this.#firstSeen;
    this.#firstSeen = new Map();
    return samples.filter(({ key, marker, timeoutMs }) => {
      const previousSample = previousFirstSeen.get(key);
      const timeMs = previousSample?.marker === marker ? previousSample.timeMs : nowMs;
      this.#firstSeen.set(key, { marker, timeMs });
      return nowMs - timeMs >= timeoutMs;
    });
  }

  /** Restarts every timeout. */
  reset(): void {
    this.#firstSeen.clear();
  }
}
