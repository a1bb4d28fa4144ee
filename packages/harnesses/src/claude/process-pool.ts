import { createHash } from "node:crypto";
import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import { createKeyedMutex, type TurnContext } from "@midturn/sdk-server";
import type { ClaudeProcess, SessionFiles } from "./process.js";
import { getLastEntryId, reconcileThreadFile } from "./thread.js";

type SessionKey = Pick<TurnContext, "tenant" | "sessionId">;

interface ProcessPoolOptions {
  readonly directory: string;
  readonly idleMs: number;
  readonly maxIdle: number;
  startProcess(files: SessionFiles): ClaudeProcess;
}

const busyCheckIntervalMs = 1_000;

/** Manages each session's process and files. Startup is slow, so a process is kept between turns. */
export class ProcessPool {
  readonly #processes = new Map<string, ClaudeProcess>();
  /** The timers of idle processes, oldest first. */
  readonly #idleTimers = new Map<string, NodeJS.Timeout>();
  /** Serializes access to a session's files. A process still writes to its thread file while it exits. */
  readonly #withSessionLock = createKeyedMutex();
  #isClosed = false;

  constructor(private readonly options: ProcessPoolOptions) {}

  /**
   * Returns a process whose history matches the session's transcript. Returns undefined for an agent turn that has
   * no output to report, because an earlier turn has reported it or the process has exited.
   */
  async acquire(turn: TurnContext): Promise<ClaudeProcess | undefined> {
    const id = toSessionUuid(turn);
    const pooledProcess = this.#processes.get(id);
    // `turn.saved` differs if another host has run a turn since, and the last entry differs after a rewind.
    const isCurrent =
      pooledProcess &&
      pooledProcess.id === turn.saved &&
      pooledProcess.lastEntryId === (await getLastEntryId(turn));
    const reusableProcess = isCurrent && pooledProcess.isAlive ? pooledProcess : undefined;
    if (turn.input.length === 0 && !reusableProcess?.listenerSlot.hasAgentTurn) return undefined;
    if (this.#clearIdleTimer(id) && reusableProcess) return reusableProcess;
    return this.#withSessionLock(id, () => this.#replaceProcess(id, turn));
  }

  /** Keeps `process` for the session's next turn if `isReusable`, and terminates it otherwise. */
  async release(session: SessionKey, process: ClaudeProcess, isReusable: boolean): Promise<void> {
    const id = toSessionUuid(session);
    if (this.#processes.get(id) !== process) return;
    if (!isReusable) {
      // The turn does not wait for descendant processes to exit. `#replaceProcess` and `close` wait for them.
      void this.#terminateProcess(id);
      return process.terminate();
    }
    this.#startIdleTimer(id, this.options.idleMs);
    const idleIds = [...this.#idleTimers.keys()].filter((idleId) => !this.#processes.get(idleId)?.isBusy);
    for (const evictedId of idleIds.reverse().slice(this.options.maxIdle))
      void this.#terminateProcess(evictedId);
  }

  /** Terminates a session's process and deletes its files. Rejects if they cannot be deleted. */
  deleteSession(session: SessionKey): Promise<void> {
    const id = toSessionUuid(session);
    return this.#withSessionLock(id, async () => {
      await this.#terminateProcess(id);
      await rm(resolve(this.options.directory, id), { recursive: true, force: true, maxRetries: 3 });
    });
  }

  /** Terminates every process, and starts no more. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#processes.keys()].map((id) => this.#terminateProcess(id)));
  }

  async #replaceProcess(id: string, turn: TurnContext): Promise<ClaudeProcess> {
    await this.#terminateProcess(id);
    const sessionDirectory = resolve(this.options.directory, id);
    const files = {
      thread: resolve(sessionDirectory, `${id}.jsonl`),
      config: resolve(sessionDirectory, "config"),
    };
    await reconcileThreadFile(files.thread, turn);
    turn.signal.throwIfAborted();
    if (this.#isClosed) throw new Error("the host is shutting down");
    const process = this.options.startProcess(files);
    this.#processes.set(id, process);
    return process;
  }

  #startIdleTimer(id: string, delayMs: number): void {
    const handleTimeout = () => {
      if (this.#processes.get(id)?.isBusy) this.#startIdleTimer(id, busyCheckIntervalMs);
      else void this.#terminateProcess(id);
    };
    this.#idleTimers.set(id, setTimeout(handleTimeout, delayMs));
  }

  /** Returns whether the session's process was idle. */
  #clearIdleTimer(id: string): boolean {
    clearTimeout(this.#idleTimers.get(id));
    return this.#idleTimers.delete(id);
  }

  // The process stays in `#processes` until it has exited, so that a concurrent caller also waits for it.
  async #terminateProcess(id: string): Promise<void> {
    this.#clearIdleTimer(id);
    const process = this.#processes.get(id);
    await process?.terminate();
    await process?.groupExited;
    if (this.#processes.get(id) === process) this.#processes.delete(id);
  }
}

/** A session id is arbitrary text, and Claude requires a UUID. */
function toSessionUuid({ tenant, sessionId }: SessionKey): string {
  const hash = createHash("sha256")
    .update(JSON.stringify([tenant, sessionId]))
    .digest("hex");
  return hash.replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}
