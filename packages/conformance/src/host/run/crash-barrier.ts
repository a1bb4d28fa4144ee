import pLimit from "p-limit";
import type { CrashOptions, DataAction } from "../kit/host.js";

interface Waiter extends CrashOptions {
  onKill(): void;
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * A barrier that lets concurrent cases share one restart, because starting a host is slow. The host is killed
 * when every running case has requested it.
 */
export class CrashBarrier {
  readonly #restart: (dataAction?: DataAction) => Promise<void>;
  #waiters: Waiter[] = [];
  #runningCount = 0;

  constructor(restart: (dataAction?: DataAction) => Promise<void>) {
    this.#restart = restart;
  }

  /** Runs `run` on each item, at most `concurrency` at a time, as the participants of the barrier. */
  async runConcurrently<Item>(
    items: readonly Item[],
    concurrency: number,
    run: (item: Item) => Promise<void>,
  ): Promise<void> {
    let unfinishedCount = items.length;
    this.#runningCount = Math.min(concurrency, unfinishedCount);
    await pLimit(concurrency).map(items, async (item) => {
      try {
        await run(item);
      } finally {
        // Count the queued item that takes this slot, so that it cannot start during a kill.
        this.#runningCount = Math.min(concurrency, --unfinishedCount);
        this.#killIfAllWaiting();
      }
    });
  }

  /** Requests a kill, and resolves when the host has restarted and is ready. */
  crash(options: CrashOptions, onKill: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiters.push({ ...options, onKill, resolve, reject });
      this.#killIfAllWaiting();
    });
  }

  #killIfAllWaiting(): void {
    if (this.#waiters.length > 0 && this.#waiters.length === this.#runningCount)
      void this.#kill(this.#waiters.splice(0));
  }

  async #kill(waiters: Waiter[]): Promise<void> {
    const beforeKillResults = await Promise.allSettled(waiters.map(({ beforeKill }) => beforeKill?.()));
    for (const { onKill } of waiters) onKill();
    const [restart] = await Promise.allSettled([this.#restart(waiters[0]?.dataAction)]);
    for (const [index, waiter] of waiters.entries()) {
      const failure = [restart, beforeKillResults[index]].find((outcome) => outcome?.status === "rejected");
      if (failure) waiter.reject(failure.reason);
      else waiter.resolve();
    }
  }
}
