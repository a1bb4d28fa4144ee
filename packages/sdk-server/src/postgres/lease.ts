import type { Lease } from "../store/store.js";

/** The fraction of `leaseMs` for which a host treats its lease as valid. The remainder is a safety margin. */
const validLeaseFraction = 2 / 3;

/** A timestamp from both clocks. The monotonic clock stops while a machine is suspended; the wall clock can jump. */
export interface Instant {
  readonly monotonicMs: number;
  readonly wallMs: number;
}

/** Returns the current time on both clocks. */
export function getInstant(): Instant {
  return { monotonicMs: performance.now(), wallMs: Date.now() };
}

/** The local state of one uninterrupted lease. Once invalid, it stays invalid. */
export class LocalLease implements Lease {
  #renewedAt: Instant | undefined;

  /** `renewedAt` is when the renewal was sent, which is before any peer can have observed it. */
  constructor(
    private readonly leaseMs: number,
    renewedAt?: Instant,
  ) {
    this.#renewedAt = renewedAt;
  }

  get isValid(): boolean {
    if (!this.#renewedAt) return false;
    const { monotonicMs, wallMs } = this.#renewedAt;
    const elapsedMs = Math.max(performance.now() - monotonicMs, Date.now() - wallMs);
    if (elapsedMs >= this.leaseMs * validLeaseFraction) this.#renewedAt = undefined;
    return this.#renewedAt !== undefined;
  }

  /** Extends and returns this lease, or returns a new one if it expired before the renewal completed. */
  renew(renewedAt: Instant): LocalLease {
    if (!this.isValid) return new LocalLease(this.leaseMs, renewedAt);
    this.#renewedAt = renewedAt;
    return this;
  }
}
