import { type SessionKey, serializeKey } from "../store/store.js";
import { scheduleAt } from "../timers.js";

/** One timer for each session that has a `wakeTime`. A session need not stay loaded while it waits. */
export class WakeTimers {
  readonly #timers = new Map<string, { readonly wakeTime: number; cancel(): void }>();

  constructor(private readonly onWake: (key: SessionKey) => void) {}

  /** Sets the session's timer, or cancels it if `wakeTime` is unset. Each `wakeTime` fires once. */
  set(key: SessionKey, wakeTime: number | undefined): void {
    if (!wakeTime && this.#timers.size === 0) return;
    const serializedKey = serializeKey(key);
    const timer = this.#timers.get(serializedKey);
    if (timer?.wakeTime === wakeTime) return;
    timer?.cancel();
    if (wakeTime)
      this.#timers.set(serializedKey, { wakeTime, cancel: scheduleAt(wakeTime, () => this.onWake(key)) });
    else this.#timers.delete(serializedKey);
  }

  /** Cancels every timer. */
  clear(): void {
    for (const { cancel } of this.#timers.values()) cancel();
    this.#timers.clear();
  }
}
