import { computeBackoffMs } from "@midturn/protocol";
import type { Logger } from "../logger.js";
import { describeError } from "../logger.js";
import { type SessionKey, serializeKey } from "../store/store.js";

const backoff = { initialDelayMs: 250, maxDelayMs: 60_000 };

/** Erases the harness state of deleted sessions, and retries with backoff until that succeeds. */
export class HarnessStateEraser {
  /** The first attempt for each session whose erasure has not succeeded yet. */
  readonly #firstAttempts = new Map<string, Promise<void>>();
  #isClosed = false;

  constructor(
    private readonly attemptErase: (key: SessionKey) => Promise<void>,
    private readonly logger: Logger,
  ) {}

  /** Starts the erasure unless it is in progress. Resolves after the first attempt, even if that fails. */
  erase({ tenant, sessionId }: SessionKey): Promise<void> {
    const key = { tenant, sessionId };
    return this.#firstAttempts.getOrInsertComputed(serializeKey(key), () => this.#runAttempt(key, 0));
  }

  /** Cancels the retries. The tombstones still record that the erasure is pending. */
  close(): void {
    this.#isClosed = true;
  }

  async #runAttempt(key: SessionKey, retryIndex: number, loggedMessage?: string): Promise<void> {
    try {
      await this.attemptErase(key);
      this.#firstAttempts.delete(serializeKey(key));
    } catch (error) {
      if (this.#isClosed) return;
      const retryDelayMs = computeBackoffMs(retryIndex, backoff);
      // A persistent error, such as an offline worker, is logged once.
      const message = String(error);
      if (message !== loggedMessage)
        this.logger.error(
          { ...key, error: describeError(error), retryDelayMs },
          "Harness.forget failed for a deleted session; retrying.",
        );
      setTimeout(
        () => this.#isClosed || this.#runAttempt(key, retryIndex + 1, message),
        retryDelayMs,
      ).unref();
    }
  }
}
