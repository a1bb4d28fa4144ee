import { EventEmitter, once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { Code, ConnectError } from "@connectrpc/connect";
import { computeBackoffMs } from "@midturn/protocol";
import type { PollDeletionsRequest } from "@midturn/protocol/worker";
import type { TurnContext } from "@midturn/sdk-server";
import { callWithRetry, type RetryOptions, type WorkerClient } from "./client.js";

/** Identifies a session. */
export type SessionKey = Pick<TurnContext, "tenant" | "sessionId">;

/** The number of deletions that are kept for workers that connect later. */
const maxDeletions = 10_000;
const deletionsPerResponse = 64;
const backoff = { initialDelayMs: 250, maxDelayMs: 5000 };

/** The host side of session deletion. Any worker may have run any session, so each deletion goes to all of them. */
export class DeletionLog {
  readonly #deletions = new Map<string, SessionKey>();
  /** The connected workers that keep state, by worker id. */
  readonly #workers = new Map<string, { lastSeenMs: number; readonly erasedKeys: Set<string> }>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #lastStatelessClaimMs = Number.NEGATIVE_INFINITY;

  /** @param leaseMs - How long a worker counts as connected after its last call. */
  constructor(private readonly leaseMs: number) {}

  /** Records a claim by a worker that has nothing to erase. */
  recordStatelessClaim(): void {
    this.#lastStatelessClaimMs = performance.now();
  }

  /** Removes a session whose id is in use again. */
  removeSession(session: SessionKey): void {
    const key = serializeKey(session);
    this.#deletions.delete(key);
    for (const { erasedKeys } of this.#workers.values()) erasedKeys.delete(key);
  }

  /** Resolves when every connected worker has erased `session`. Rejects if none is connected, or at the timeout. */
  async eraseSession({ tenant, sessionId }: SessionKey, timeoutSignal: AbortSignal): Promise<void> {
    const key = serializeKey({ tenant, sessionId });
    this.#deletions.set(key, { tenant, sessionId });
    const [oldestDeletion] = this.#deletions.values();
    if (oldestDeletion && this.#deletions.size > maxDeletions) this.removeSession(oldestDeletion);
    this.#changes.emit("deletion");

    for (;;) {
      this.#removeDisconnectedWorkers();
      if (this.#workers.size === 0 && !this.#isRecent(this.#lastStatelessClaimMs))
        throw new Error("No worker is connected to erase the session.");
      if (this.#workers.values().every(({ erasedKeys }) => erasedKeys.has(key))) return;
      if (timeoutSignal.aborted) throw new Error("A worker has not confirmed that it erased the session.");
      await once(this.#changes, "confirmation", { signal: timeoutSignal }).catch(() => {});
    }
  }

  /** Records what a worker has erased, and returns its remaining deletions as soon as there are any. */
  async poll({ workerId, erased }: PollDeletionsRequest, timeoutSignal: AbortSignal): Promise<SessionKey[]> {
    if (!workerId) throw new ConnectError("workerId is required.", Code.InvalidArgument);
    const worker = this.#workers.getOrInsert(workerId, { lastSeenMs: 0, erasedKeys: new Set() });
    worker.lastSeenMs = performance.now();
    this.#removeDisconnectedWorkers();
    for (const key of erased.map(serializeKey)) if (this.#deletions.has(key)) worker.erasedKeys.add(key);
    this.#changes.emit("confirmation");

    if (worker.erasedKeys.size === this.#deletions.size)
      await once(this.#changes, "deletion", { signal: timeoutSignal }).catch(() => {});
    // Newest first, so that neither a backlog nor deletions that keep failing delay a new one.
    const remainingDeletions = [...this.#deletions].filter(([key]) => !worker.erasedKeys.has(key)).reverse();
    return remainingDeletions.slice(0, deletionsPerResponse).map(([, session]) => session);
  }

  #removeDisconnectedWorkers(): void {
    for (const [id, { lastSeenMs }] of this.#workers)
      if (!this.#isRecent(lastSeenMs)) this.#workers.delete(id);
  }

  #isRecent(timeMs: number): boolean {
    return performance.now() - timeMs < this.leaseMs;
  }
}

/** The worker side: passes each deleted session to `eraseSession`, and retries failures, until `signal` aborts. */
export async function pollDeletions(
  client: WorkerClient,
  retryOptions: RetryOptions,
  eraseSession: (session: SessionKey) => Promise<void>,
): Promise<never> {
  const workerId = crypto.randomUUID();
  let erased: SessionKey[] = [];
  for (let failureCount = 0; ;) {
    const { sessions } = await callWithRetry(retryOptions, (call) =>
      client.pollDeletions({ workerId, erased }, call),
    );
    const keys = sessions.map(({ tenant, sessionId }) => ({ tenant, sessionId }));
    const results = await Promise.allSettled(keys.map(eraseSession));
    erased = keys.filter((_, index) => results[index]?.status === "fulfilled");
    if (erased.length > 0 || keys.length === 0) failureCount = 0;
    else
      await setTimeout(computeBackoffMs(failureCount++, backoff), undefined, { signal: retryOptions.signal });
  }
}

/** Returns a map key for a session. */
export function serializeKey({ tenant, sessionId }: SessionKey): string {
  return JSON.stringify([tenant, sessionId]);
}
