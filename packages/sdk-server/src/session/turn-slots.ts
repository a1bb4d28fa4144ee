import type { HostLimits } from "../limits.js";
import { createRateLimitError } from "../refusal.js";
import type { SessionKey } from "../store/store.js";

/** Counts the turns that this host runs. A session keeps its slot between consecutive turns. */
export class TurnSlots {
  /** The quota key of each session with a slot. A loaded session has one `SessionKey` object. */
  readonly #quotaKeys = new Map<SessionKey, string>();
  readonly #turnCountsByQuotaKey = new Map<string, number>();

  constructor(private readonly limits: Pick<HostLimits, "maxTurns" | "maxTurnsPerSender">) {}

  get size(): number {
    return this.#quotaKeys.size;
  }

  /** Throws a `rate_limited` refusal if the session has no slot and none is available. */
  checkAvailable(key: SessionKey, sender: string): void {
    if (this.#quotaKeys.has(key)) return;
    const { maxTurns, maxTurnsPerSender } = this.limits;
    if (this.size >= maxTurns)
      throw createRateLimitError("maxTurns", maxTurns, `${this.size} turns are running`);
    const senderCount = this.#turnCountsByQuotaKey.get(toQuotaKey(key, sender)) ?? 0;
    if (senderCount >= maxTurnsPerSender)
      throw createRateLimitError("maxTurnsPerSender", maxTurnsPerSender, `${senderCount} turns are running`);
  }

  /** Assigns a slot to the session, unless it has one. */
  acquire(key: SessionKey, sender: string): void {
    if (this.#quotaKeys.has(key)) return;
    const quotaKey = toQuotaKey(key, sender);
    this.#quotaKeys.set(key, quotaKey);
    this.#turnCountsByQuotaKey.set(quotaKey, (this.#turnCountsByQuotaKey.get(quotaKey) ?? 0) + 1);
  }

  release(key: SessionKey): void {
    const quotaKey = this.#quotaKeys.get(key);
    if (quotaKey === undefined) return;
    this.#quotaKeys.delete(key);
    const remainingCount = (this.#turnCountsByQuotaKey.get(quotaKey) ?? 0) - 1;
    if (remainingCount > 0) this.#turnCountsByQuotaKey.set(quotaKey, remainingCount);
    else this.#turnCountsByQuotaKey.delete(quotaKey);
  }
}

/** Returns the key under which a sender's usage is counted. A tenant contains no control characters. */
export function toQuotaKey({ tenant = "" }: { readonly tenant?: string }, sender: string): string {
  return `${tenant}\n${sender}`;
}
