import { randomUUID } from "node:crypto";
import type { HostLimits } from "../limits.js";
import type { Logger } from "../logger.js";
import { createShutdownError } from "../refusal.js";
import { type CommitNotification, type SessionKey, type Store, serializeKey } from "../store/store.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Agents } from "./agents.js";
import type { BatchOperation } from "./batch.js";
import { HarnessStateEraser } from "./eraser.js";
import { CommitFeed } from "./feed.js";
import { getLiveState, isErasurePending, type SessionSlot } from "./head.js";
import { LiveSession, type SessionHost } from "./live-session.js";
import { TurnSlots } from "./turn-slots.js";
import { WakeTimers } from "./wake-timers.js";

/** Interval at which idle sessions are unloaded and failed ones are retried. */
const sweepIntervalMs = 1000;

/** The dependencies and settings of the session runtime. */
export interface SessionsOptions {
  readonly agents: Agents;
  readonly store: Store;
  readonly logger: Logger;
  readonly telemetry: Telemetry | undefined;
  readonly limits: HostLimits;
  readonly stopDeadlineMs: number;
  readonly runTurns: boolean;
  /** Ends every open stream with `unavailable`, so that clients reconnect and their cursors are verified. */
  abortStreams(): void;
}

/** The sessions of one host. It loads them on demand, unloads idle ones, and hands turns over at shutdown. */
export class Sessions implements SessionHost {
  /** Unique to this process, so that a restarted host never treats an earlier process's run as its own. */
  readonly id: string = randomUUID();
  readonly feed: CommitFeed = new CommitFeed();
  readonly wakeTimers: WakeTimers = new WakeTimers((key) => void this.#catchUp(key));
  readonly agents: Agents;
  readonly store: Store;
  readonly logger: Logger;
  readonly telemetry: Telemetry | undefined;
  readonly limits: HostLimits;
  readonly turnSlots: TurnSlots;
  readonly stopDeadlineMs: number;
  readonly eraser: HarnessStateEraser;
  readonly advertisedAgents: string;
  claimsTurns: boolean;
  readonly #abortStreams: () => void;
  #isClosed = false;
  readonly #loadedSessions = new Map<string, LiveSession>();
  readonly #recentlyUsed = new Set<LiveSession>();
  readonly #catchUpKeys = new Map<string, SessionKey>();
  readonly #sweepTimer = setInterval(() => this.#sweep(), sweepIntervalMs).unref();
  #checkIdle: (() => void) | undefined;

  constructor({
    agents,
    store,
    logger,
    telemetry,
    limits,
    stopDeadlineMs,
    runTurns,
    abortStreams,
  }: SessionsOptions) {
    this.agents = agents;
    this.store = store;
    this.logger = logger;
    this.telemetry = telemetry;
    this.limits = limits;
    this.turnSlots = new TurnSlots(limits);
    this.stopDeadlineMs = stopDeadlineMs;
    this.claimsTurns = runTurns;
    this.advertisedAgents = runTurns ? agents.serializeProfiles() : "{}";
    this.eraser = new HarnessStateEraser((key) => this.#eraseHarnessState(key), logger);
    this.#abortStreams = abortStreams;
  }

  /** Joins the cluster, if there is one, and adopts every turn that no host is running. */
  async start(): Promise<void> {
    if (this.store.cluster) await this.store.cluster.join(this);
    else await Promise.all((await this.store.listUnfinishedSessions()).map((key) => this.#catchUp(key)));
  }

  /** Runs `operation` in the session's next batch. The promise settles after that batch is committed. */
  async submit<Result>(key: SessionKey, operation: BatchOperation<Result>): Promise<Result> {
    return this.#getSession(key).submit(operation);
  }

  /** Returns the session as last committed by any host. */
  async read(key: SessionKey): Promise<SessionSlot> {
    const { cluster } = this.store;
    const version = cluster && this.#getSession(key).committed ? await cluster.getVersion(key) : 0;
    const session = this.#getSession(key);
    const { committed } = session;
    const slot =
      committed?.version === version ? committed.slot : await session.submit(async (batch) => batch.slot);
    await this.agents.refreshPeersIfUnknown(getLiveState(slot)?.session.agentId ?? "");
    return slot;
  }

  /** Stops claiming turns, and hands over the running ones at their next step boundary or after `deadlineMs`. */
  async close(deadlineMs: number): Promise<void> {
    this.claimsTurns = false;
    this.wakeTimers.clear();
    await this.#applyToBusySessions("drain");
    await this.#waitUntilIdle(deadlineMs);

    await this.#applyToBusySessions("abandon");
    this.#isClosed = true;
    clearInterval(this.#sweepTimer);
    this.eraser.close();
    for (const session of this.#loadedSessions.values()) session.abortRun();
    await this.#waitUntilIdle(deadlineMs);
  }

  onCommit(notification: CommitNotification): void {
    if (this.#isClosed) return;
    this.feed.publish(notification);
    if (notification.deleted) {
      this.wakeTimers.set(notification, undefined);
      return void this.eraser.erase(notification);
    }
    const session = this.#loadedSessions.get(serializeKey(notification));
    const isStale = session?.isRunning && (session.committed?.version ?? 0) < notification.version;
    // After a restore or an import, a turn can be assigned to this host and not be running on it.
    const needsRun = notification.orphaned || (notification.runnerId === this.id && !session?.isRunning);
    if (isStale || (needsRun && this.claimsTurns)) void this.#catchUp(notification);
  }

  onStoreReplaced(): void {
    this.logger.warn(
      {},
      "The database was restored, restarted or failed over; reloading sessions and streams.",
    );
    this.#abortStreams();
    for (const { isRunning, key } of this.#loadedSessions.values()) if (isRunning) this.scheduleCatchUp(key);
  }

  onIdle(): void {
    this.#checkIdle?.();
  }

  scheduleCatchUp(key: SessionKey): void {
    this.#catchUpKeys.set(serializeKey(key), key);
  }

  // A failed commit is logged, and retried at the next sweep.
  async #catchUp({ tenant, sessionId }: SessionKey): Promise<void> {
    const session = this.#getSession({ tenant, sessionId });
    await session.catchUp().catch(() => {});
    if (isErasurePending(session.committed?.slot)) void this.eraser.erase(session.key);
  }

  /** Calls `Harness.forget`, then records that in the tombstone if this host can run the session's agent. */
  async #eraseHarnessState(key: SessionKey): Promise<void> {
    await this.agents.forget(key);
    const slot = await this.read(key);
    if (isErasurePending(slot) && this.claimsTurns && this.agents.getLocal(slot.session.agentId))
      await this.submit(key, async (batch) => batch.completeErasure());
  }

  #getSession(key: SessionKey): LiveSession {
    if (this.#isClosed) throw createShutdownError();
    const serializedKey = serializeKey(key);
    let session = this.#loadedSessions.get(serializedKey);
    if (!session) {
      session = new LiveSession(this, key);
      this.#loadedSessions.set(serializedKey, session);
    }
    this.#recentlyUsed.add(session);
    return session;
  }

  #sweep(): void {
    for (const key of this.#catchUpKeys.values()) void this.#catchUp(key);
    this.#catchUpKeys.clear();
    for (const [serializedKey, session] of this.#loadedSessions) {
      if (session.isIdle && !this.#recentlyUsed.has(session)) this.#loadedSessions.delete(serializedKey);
    }
    this.#recentlyUsed.clear();
  }

  async #applyToBusySessions(type: "drain" | "abandon"): Promise<void> {
    const busySessions = [...this.#loadedSessions.values()].filter((session) => !session.isIdle);
    const operation: BatchOperation<unknown> = async (batch) =>
      getLiveState(batch.slot) && batch.apply({ type });
    await Promise.allSettled(busySessions.map((session) => session.submit(operation)));
  }

  async #waitUntilIdle(deadlineMs: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      timer = setTimeout(resolve, deadlineMs);
      this.#checkIdle = () => {
        for (const session of this.#loadedSessions.values()) if (!session.isIdle) return;
        resolve();
      };
      this.#checkIdle();
    });
    clearTimeout(timer);
  }
}
