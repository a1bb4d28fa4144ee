import type { HostLimits } from "../limits.js";
import { createRateLimitError } from "../refusal.js";
import { toQuotaKey } from "../session/turn-slots.js";
import type { Principal } from "./auth.js";

/** The capacity of a token bucket, in seconds of its refill rate. */
const burstSeconds = 10;

class TokenBucket {
  #tokenCount: number;
  #lastRefillMs = performance.now();

  constructor(private readonly perSecond: number) {
    this.#tokenCount = perSecond * burstSeconds;
  }

  get isFull(): boolean {
    return this.#refillTokens() === this.perSecond * burstSeconds;
  }

  consumeToken(): void {
    if (this.#refillTokens() < 1)
      throw createRateLimitError(
        "maxCallsPerSecond",
        this.perSecond,
        `the burst of ${this.perSecond * burstSeconds} calls is used up`,
      );
    this.#tokenCount--;
  }

  #refillTokens(): number {
    const now = performance.now();
    const refillCount = ((now - this.#lastRefillMs) / 1000) * this.perSecond;
    this.#lastRefillMs = now;
    this.#tokenCount = Math.min(this.#tokenCount + refillCount, this.perSecond * burstSeconds);
    return this.#tokenCount;
  }
}

/** One sender's usage of this host's limits. */
export class SenderQuota {
  readonly callBucket: TokenBucket;
  /** Separate token bucket for `StopTurn`, `WithdrawMessage`, `UpdateQueue`, `AnswerApproval` and `AnswerInput`. */
  readonly controlBucket: TokenBucket;
  /** The number of calls and streams in flight. */
  inFlightCount = 0;
  #streamCount = 0;
  #transitBytes = 0;

  constructor(private readonly limits: HostLimits) {
    this.callBucket = new TokenBucket(limits.maxCallsPerSecond);
    this.controlBucket = new TokenBucket(limits.maxCallsPerSecond);
  }

  get isUnused(): boolean {
    return (
      this.inFlightCount + this.#streamCount === 0 && this.callBucket.isFull && this.controlBucket.isFull
    );
  }

  /** Counts a stream until `signal` aborts. Throws `rate_limited` at `maxStreamsPerSender`. */
  openStream(signal: AbortSignal): void {
    const limit = this.limits.maxStreamsPerSender;
    if (this.#streamCount >= limit)
      throw createRateLimitError("maxStreamsPerSender", limit, `${this.#streamCount} open streams`);
    this.#streamCount++;
    signal.addEventListener("abort", () => this.#streamCount--, { once: true });
  }

  /** Counts request or response bytes. Throws `rate_limited` over `maxTransitBytesPerSender`. */
  reserveBytes(bytes: number): void {
    const limit = this.limits.maxTransitBytesPerSender;
    if (this.#transitBytes + bytes > limit)
      throw createRateLimitError(
        "maxTransitBytesPerSender",
        limit,
        `${this.#transitBytes + bytes} bytes would be in transit`,
      );
    this.#transitBytes += bytes;
  }

  releaseBytes(bytes: number): void {
    this.#transitBytes -= bytes;
  }
}

/** The quotas of recently active senders. */
export class SenderQuotas {
  readonly #quotasBySender = new Map<string, SenderQuota>();
  #evictionThreshold = 1024;

  constructor(private readonly limits: HostLimits) {}

  get(principal: Principal): SenderQuota {
    const quotaKey = toQuotaKey(principal, principal.sender);
    let quota = this.#quotasBySender.get(quotaKey);
    if (!quota) {
      if (this.#quotasBySender.size >= this.#evictionThreshold) this.#evictUnusedQuotas();
      quota = new SenderQuota(this.limits);
      this.#quotasBySender.set(quotaKey, quota);
    }
    return quota;
  }

  #evictUnusedQuotas(): void {
    for (const [quotaKey, quota] of this.#quotasBySender)
      if (quota.isUnused) this.#quotasBySender.delete(quotaKey);
    this.#evictionThreshold = 1024 + 2 * this.#quotasBySender.size;
  }
}
