import { describeError } from "../logger.js";
import { createStoreUnavailableError } from "../refusal.js";
import type { SessionState } from "../rules/state.js";
import { StoreError } from "../store/errors.js";
import type { Changes, SessionKey, StoreReader } from "../store/store.js";
import { SessionTrace } from "../telemetry/session-trace.js";
import { Batch, type BatchHost, type BatchOperation } from "./batch.js";
import type { CommitFeed } from "./feed.js";
import { getLiveState, isStateStored, loadSession, type SessionSlot } from "./head.js";
import { Run, type RunHost } from "./run.js";
import type { TurnSlots } from "./turn-slots.js";
import type { WakeTimers } from "./wake-timers.js";

/** The host services that a session uses. */
export interface SessionHost extends BatchHost, RunHost {
  readonly feed: CommitFeed;
  readonly turnSlots: TurnSlots;
  readonly wakeTimers: WakeTimers;
  /** Called when a session's job queue becomes empty. */
  onIdle(): void;
  /** Schedules `catchUp` for the next sweep, so that the session recovers without a client call. */
  scheduleCatchUp(key: SessionKey): void;
}

interface Job {
  readonly operation: BatchOperation<unknown>;
  readonly fromHarness: boolean;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

class DivergedRunError extends Error {}

/**
 * One loaded session. It has at most one transaction in flight, and later jobs are batched for the next. No result
 * of a job is streamed, returned or acted on before it is committed.
 */
export class LiveSession {
  /** The last committed state known to this host. Undefined before loading and after a failed commit. */
  committed: { readonly slot: SessionSlot; readonly version: number } | undefined;
  #jobs: Job[] = [];
  #isProcessing = false;
  #run: Run | undefined;
  #hasFailed = false;
  readonly #trace: SessionTrace | undefined;

  constructor(
    readonly host: SessionHost,
    readonly key: SessionKey,
  ) {
    this.#trace = host.telemetry && new SessionTrace(host.telemetry, key);
  }

  /** Whether this host is running a harness for the session. */
  get isRunning(): boolean {
    return this.#run !== undefined;
  }

  /** Whether the session has no job and no run, so that it can be unloaded. */
  get isIdle(): boolean {
    return !this.#isProcessing && !this.#run;
  }

  /** Runs `operation` in the next batch. The promise settles with its outcome after that batch is committed. */
  submit<Result>(operation: BatchOperation<Result>): Promise<Result> {
    return this.#enqueueJob(operation, false);
  }

  /** Like `submit`, but a failed commit aborts the run, because its reports may be missing from the log. */
  submitForHarness<Result>(operation: BatchOperation<Result>): Promise<Result> {
    return this.#enqueueJob(operation, true);
  }

  /**
   * Reloads the session if it has changed. Starts its turn if its `wakeTime` has passed, and adopts its turn if no
   * host with a lease is running it.
   */
  async catchUp(): Promise<void> {
    const { host, key } = this;
    let adoptedState: SessionState | undefined;
    await this.submit(async (batch) => {
      const state = getLiveState(batch.slot);
      if (state?.wakeTime && state.wakeTime <= Date.now() && host.claimsTurns) {
        // Refused if this host is at a turn limit.
        await batch.apply({ type: "wake" }).catch(() => host.scheduleCatchUp(key));
        return;
      }
      if (!state?.run || batch.startsRun || this.#run?.isCurrent(state)) return;
      const isAssignedHere = state.run.host === this.host.id;
      if (!this.host.claimsTurns) await batch.apply({ type: "abandon" });
      else if (isAssignedHere || !(await batch.reader.holdsLease(state.run.host))) {
        // Any host can end a stopping turn. Other turns are adopted only with a capable agent and a free slot.
        if (!isAssignedHere && !state.turn?.stopping) {
          if (!(await batch.shouldRunLocally(state))) return;
          // Acquired before the next await, so that concurrent adoptions cannot pass the same check.
          if (host.store.cluster) {
            host.turnSlots.checkAvailable(key, state.turn?.sender ?? "");
            host.turnSlots.acquire(key, state.turn?.sender ?? "");
          }
        }
        await batch.apply({ type: "adopt" });
        adoptedState = state;
      }
    });
    // Adopting a turn that has had no run is a start, not a takeover.
    if (!adoptedState?.run?.number) return;
    const cause = adoptedState.run.host ? "crash" : "handover";
    host.logger.info?.({ ...key, turnId: adoptedState.turn?.id, cause }, "Took over a turn.");
    host.telemetry?.takeovers.add(1, { "midturn.reason": cause });
  }

  /** Aborts the run, and rejects its further reports. */
  abortRun(): void {
    this.#run?.abort();
    this.#run = undefined;
  }

  #enqueueJob<Result>(operation: BatchOperation<Result>, fromHarness: boolean): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#jobs.push({ operation, fromHarness, resolve, reject });
      if (!this.#isProcessing) void this.#processJobs();
    });
  }

  async #processJobs(): Promise<void> {
    this.#isProcessing = true;
    // Lets jobs that the caller submits synchronously join this batch.
    await undefined;
    while (this.#jobs.length > 0) {
      const jobs = this.#jobs;
      this.#jobs = [];
      await this.#commitBatch(jobs).catch((error) => this.#handleCommitFailure(error, jobs));
      if (this.#run) continue;
      this.host.turnSlots.release(this.key);
      this.#trace?.endTurn();
    }
    this.#isProcessing = false;
    this.host.onIdle();
  }

  async #commitBatch(jobs: Job[]): Promise<void> {
    const { host, key, committed } = this;
    const lease = host.store.cluster?.lease;
    let outcome!: { batch: Batch; replies: (() => void)[]; changes: Changes | undefined };
    const version = await host.store.transact(key, async (reader, storedVersion) => {
      const slot = committed?.version === storedVersion ? committed.slot : await this.#reloadSession(reader);
      const batch = new Batch(host, key, reader, slot);
      outcome = { batch, replies: await runJobs(jobs, batch), changes: batch.getChanges() };
      return outcome.changes;
    });

    const { batch, replies: settleCallbacks, changes } = outcome;
    this.committed = { slot: batch.slot, version };
    // A commit that was reported as failed may have succeeded, and then subscribers have not been notified of it.
    if (changes || this.#hasFailed) this.#publishCommit(batch, version, changes);
    this.#hasFailed = false;
    this.#trace?.recordCommit(batch.appliedCommands);

    const state = getLiveState(batch.slot);
    if (!state || !this.#run?.isCurrent(state)) this.abortRun();
    const agent = state && batch.startsRun && host.agents.getLocal(state.session.agentId);
    if (agent) {
      const startRun = () => new Run(this, agent, state, lease);
      this.#run = this.#trace?.runInTurnSpan(state, startRun) ?? startRun();
    }
    // Without a cluster, no sweep ends a stopped turn that has no run.
    if (changes && state?.turn?.stopping && !this.#run && !host.store.cluster) host.scheduleCatchUp(key);
    if (host.claimsTurns) host.wakeTimers.set(key, state?.wakeTime);
    if (state) this.#run?.observeState(state);
    for (const settleJob of settleCallbacks) settleJob();
  }

  /** Loads the session. Throws a `DivergedRunError` if the store no longer contains what the run has committed. */
  async #reloadSession(reader: StoreReader): Promise<SessionSlot> {
    const cachedState = this.#run?.state ?? getLiveState(this.committed?.slot);
    const isStored = cachedState?.turn && (await isStateStored(reader, cachedState));
    const slot = await loadSession(reader, this.key, isStored ? cachedState : undefined);
    if (this.#run && !isStored && getLiveState(slot)) {
      throw new DivergedRunError("The store was restored to a state before the running turn's last commit.");
    }
    return slot;
  }

  #publishCommit({ slot, predecessor }: Batch, version: number, changes: Changes | undefined): void {
    if (!slot) return;
    const notification = {
      tenant: this.key.tenant,
      sessionId: this.key.sessionId,
      logId: slot.logId,
      version,
      sequence: getLiveState(slot)?.sequence ?? 0,
      deleted: "deleted" in slot,
      headChanged: this.#hasFailed || !!changes?.head,
      orphaned: false,
    };
    this.host.feed.publish(notification, changes && { events: changes.events, predecessor });
  }

  #handleCommitFailure(error: unknown, jobs: Job[]): void {
    this.host.logger.error({ ...this.key, error: describeError(error) }, "A commit failed.");
    this.committed = undefined;
    this.#hasFailed = true;
    const abortsRun = error instanceof DivergedRunError || jobs.some(({ fromHarness }) => fromHarness);
    if (abortsRun) {
      this.abortRun();
      jobs.push(...this.#jobs.filter(({ fromHarness }) => fromHarness));
      this.#jobs = this.#jobs.filter(({ fromHarness }) => !fromHarness);
    }
    const isPermanent = error instanceof StoreError;
    for (const job of jobs) job.reject(isPermanent ? error : createStoreUnavailableError());
    if (abortsRun || !isPermanent) this.host.scheduleCatchUp(this.key);
  }
}

async function runJobs(jobs: Job[], batch: Batch): Promise<(() => void)[]> {
  const settleCallbacks: (() => void)[] = [];
  for (const { operation, resolve, reject } of jobs) {
    try {
      const result = await operation(batch);
      settleCallbacks.push(() => resolve(result));
    } catch (error) {
      settleCallbacks.push(() => reject(error));
    }
  }
  return settleCallbacks;
}
