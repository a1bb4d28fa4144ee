import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout } from "node:timers/promises";
import type { Assignment, Lease } from "@midturn/protocol/worker";
import type { Harness } from "@midturn/sdk-server";
import { toWireCapabilities } from "./capabilities.js";
import { callWithRetry, createWorkerClient, type WorkerClient } from "./client.js";
import { pollDeletions, type SessionKey } from "./deletions.js";
import { RemoteTurn } from "./remote-turn.js";

/** The options of `runWorker`. */
export interface WorkerOptions {
  /** The URL of the agent's `WorkerService`, such as `http://127.0.0.1:7420/workers/main`. */
  readonly url: string;
  /** The agent's worker token. */
  readonly token: string;
  /** The harness that runs the turns. Any harness works unchanged. */
  readonly harness: Harness;
  /**
   * The maximum number of concurrent turns.
   *
   * @defaultValue 64
   */
  readonly concurrency?: number | undefined;
  /**
   * Shuts the worker down: it stops claiming, and after `drainTimeoutMs` abandons its turns for another worker to resume.
   *
   * @defaultValue none, so the worker runs indefinitely
   */
  readonly signal?: AbortSignal | undefined;
  /**
   * How long running turns have to finish after `signal` aborts, in milliseconds.
   *
   * @defaultValue 0
   */
  readonly drainTimeoutMs?: number | undefined;
}

/** The client timeout of `Claim`. It exceeds the long-poll duration of any host. */
const claimTimeoutMs = 5 * 60_000;

/**
 * Claims turns and runs them until `signal` aborts. It retries through outages of the host.
 *
 * @throws ConnectError if the host rejects the token or the harness's capabilities.
 * @example
 * ```ts
 * await runWorker({ url: "http://127.0.0.1:7420/workers/main", token, harness });
 * ```
 */
export async function runWorker({
  url,
  token,
  harness,
  concurrency = 64,
  drainTimeoutMs = 0,
  ...options
}: WorkerOptions): Promise<void> {
  const { signal = new AbortController().signal } = options;
  const client = createWorkerClient(url);
  const capabilities = toWireCapabilities(harness.capabilities);
  const runningAssignments = new Map<Promise<void>, SessionKey>();
  const slotEvents = new EventEmitter();
  const shutdownController = new AbortController();
  const pollsDeletions = harness.forget !== undefined;

  async function eraseSession(session: SessionKey): Promise<void> {
    // A run that is still stopping could write the session's files again.
    for (const [assignmentRun, { tenant, sessionId }] of runningAssignments) {
      if (tenant === session.tenant && sessionId === session.sessionId) await assignmentRun;
    }
    await harness.forget?.(session);
  }
  // Polling ends at shutdown, if the host lacks `PollDeletions`, or on a rejected token, which `claim` also reports.
  const deletionOptions = { token, signal: shutdownController.signal, timeoutMs: claimTimeoutMs };
  const deletionPolling =
    pollsDeletions && pollDeletions(client, deletionOptions, eraseSession).catch(() => {});

  try {
    for (;;) {
      if (runningAssignments.size >= concurrency) await once(slotEvents, "free", { signal });
      const claim = { claimId: randomUUID(), capabilities, pollsDeletions };
      const retryOptions = { token, signal, timeoutMs: claimTimeoutMs };
      const { assignment, lease } = await callWithRetry(retryOptions, (call) => client.claim(claim, call));
      if (!assignment || !lease) continue;
      const assignmentRun: Promise<void> = runAssignment(
        client,
        harness,
        { assignment, lease },
        shutdownController.signal,
      ).then(() => {
        runningAssignments.delete(assignmentRun);
        slotEvents.emit("free");
      });
      runningAssignments.set(assignmentRun, assignment);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
    if (drainTimeoutMs > 0)
      await Promise.race([
        Promise.all(runningAssignments.keys()),
        setTimeout(drainTimeoutMs, undefined, { ref: false }),
      ]);
  } finally {
    shutdownController.abort();
    await Promise.all([...runningAssignments.keys(), deletionPolling]);
    await harness.close?.();
  }
}

async function runAssignment(
  client: WorkerClient,
  harness: Harness,
  { assignment, lease }: { assignment: Assignment; lease: Lease },
  shutdownSignal: AbortSignal,
): Promise<void> {
  const { outcome, isFenced } = await new RemoteTurn(client, assignment, lease).run(harness, shutdownSignal);
  const retryOptions = {
    token: lease.token,
    signal: AbortSignal.timeout(lease.durationMs),
    timeoutMs: lease.durationMs,
  };
  // If this call fails, the lease expires or has already expired.
  await callWithRetry(retryOptions, (call) => client.finish({ outcome, abandoned: isFenced }, call)).catch(
    () => {},
  );
}
