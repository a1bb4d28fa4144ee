import type { TurnContext } from "@midturn/sdk-server";
import type { AgentClient, AgentProtocol } from "./agent-protocol.js";
import { ThreadManager, type ThreadOptions } from "./thread-manager.js";

/** How an agent's sessions are distributed over its processes. */
export interface ProcessPoolOptions extends ThreadOptions {
  /**
   * The number of sessions that one process serves before another is started. Use 1 for an agent whose sessions
   * interfere with each other.
   *
   * @defaultValue 24 for Copilot CLI, and otherwise no limit
   */
  readonly sessionsPerProcess?: number | undefined;
}

interface PoolEntry<Client extends AgentClient> {
  readonly threads: ThreadManager<Client>;
  readonly sessionKeys: Set<string>;
  taskCount: number;
  idleTimer?: NodeJS.Timeout;
  /** Defined once the entry has expired. Resolves after its process has exited. */
  closed?: Promise<void>;
}

/** Assigns each session to a `ThreadManager`, and so to a process, until that process has been idle for `idleMs`. */
export class ProcessPool<Client extends AgentClient> {
  readonly #entries = new Set<PoolEntry<Client>>();
  readonly #entriesBySession = new Map<string, PoolEntry<Client>>();
  #isClosed = false;

  constructor(
    private readonly protocol: AgentProtocol<Client>,
    private readonly options: ProcessPoolOptions,
  ) {}

  /** Runs `task` with the thread manager of `session`. Without a session, the task uses the next session's manager. */
  async withThreads<Value>(
    session: Pick<TurnContext, "tenant" | "sessionId"> | undefined,
    task: (threads: ThreadManager<Client>) => Promise<Value>,
  ): Promise<Value> {
    const key = session && JSON.stringify([session.tenant, session.sessionId]);
    // A process that is still exiting may hold locks on the session's thread.
    const closed = key && this.#entriesBySession.get(key)?.closed;
    if (closed) await closed;

    const entry = key
      ? this.#entriesBySession.getOrInsertComputed(key, () => this.#getAvailableEntry())
      : this.#getAvailableEntry();
    if (key) entry.sessionKeys.add(key);
    clearTimeout(entry.idleTimer);
    entry.taskCount++;
    try {
      return await task(entry.threads);
    } finally {
      const { idleMs = 300_000 } = this.options;
      if (--entry.taskCount === 0)
        entry.idleTimer = setTimeout(() => this.#expireEntry(entry), idleMs).unref();
    }
  }

  /** Terminates every process. No later task starts one. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#entries.values().map(({ threads }) => threads.process.close()));
  }

  #getAvailableEntry(): PoolEntry<Client> {
    const { sessionsPerProcess = Number.POSITIVE_INFINITY } = this.options;
    for (const entry of this.#entries) {
      if (!entry.closed && entry.sessionKeys.size < sessionsPerProcess) return entry;
    }
    const threads = new ThreadManager(this.protocol, this.options);
    if (this.#isClosed) void threads.process.close();
    const entry = { threads, sessionKeys: new Set<string>(), taskCount: 0 };
    this.#entries.add(entry);
    return entry;
  }

  #expireEntry(entry: PoolEntry<Client>): void {
    entry.closed = entry.threads.process.close().then(() => {
      this.#entries.delete(entry);
      for (const key of entry.sessionKeys) this.#entriesBySession.delete(key);
    });
  }
}
