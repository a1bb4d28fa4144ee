import { createHash } from "node:crypto";
import { appendFile, mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { createKeyedMutex, type TurnContext } from "@midturn/sdk-server";
import type { AgentClient, AgentProtocol, PromptExchange } from "./agent-protocol.js";
import { createReturnedReport, loadInitialInput, returnContextInput } from "./input.js";
import type { ListenerSlot } from "./listener-slot.js";
import { createStartError, SharedProcess, withRequestTimeout } from "./shared-process.js";
import { ThreadRun } from "./thread-run.js";

type SessionKey = Pick<TurnContext, "tenant" | "sessionId">;

/** Storage and idle timeout of an agent's threads. */
export interface ThreadOptions {
  /** The directory for the adapter's own files. It must persist across restarts. */
  readonly folder: string;
  /**
   * Idle timeout in milliseconds: how long a thread stays loaded after its turn, and the process after its last turn.
   *
   * @defaultValue 300000
   */
  readonly idleMs?: number | undefined;
}

interface LoadedThread {
  readonly client: AgentClient;
  readonly id: string;
  readonly listenerSlot: ListenerSlot<unknown> | undefined;
  idleTimer?: NodeJS.Timeout;
}

/** Maps each session to a thread in the agent's process. */
export class ThreadManager<Client extends AgentClient> {
  readonly process: SharedProcess<Client>;
  /** Holds one index file per session, with the ids of all its threads as JSON lines. */
  readonly #indexDirectory: string;
  readonly #idleMs: number;
  readonly #loadedThreads = new Map<string, LoadedThread>();
  /** A run that the host has aborted may still be stopping when the session's next run starts. */
  readonly #withSessionLock = createKeyedMutex();

  constructor(
    private readonly protocol: AgentProtocol<Client>,
    { folder, idleMs = 300_000 }: ThreadOptions,
  ) {
    this.process = new SharedProcess(protocol, idleMs);
    this.#indexDirectory = join(folder, "threads");
    this.#idleMs = idleMs;
  }

  /** Implements `Harness.run` in the session's thread. */
  async runTurn(
    hostTurn: TurnContext,
    createExchange: (run: ThreadRun, client: Client) => PromptExchange,
  ): Promise<void> {
    const turn = await returnContextInput(hostTurn);
    const key = hashSessionKey(turn);
    // Skip an agent turn whose output an earlier turn has already reported, or whose process has exited.
    if (turn.input.length === 0 && !this.#loadedThreads.get(key)?.listenerSlot?.hasAgentTurn) return;
    // Startup can exceed the host's stop timeout, and no input has been sent until it completes.
    const returnInput = () => void turn.emit(createReturnedReport(turn.input));
    turn.signal.addEventListener("abort", returnInput);
    if (turn.signal.aborted) return returnInput();

    await this.#withSessionLock(key, () =>
      this.process.withClient(async (client) => {
        const thread = await this.#loadThread(key, client, turn.saved).catch((cause) => {
          throw createStartError(this.protocol.name, cause.message, cause);
        });
        const { listenerSlot } = thread;
        // If the request fails, the session's next turn reports the output.
        if (listenerSlot) listenerSlot.onAgentTurn = () => void turn.requestTurn().catch(() => {});
        try {
          const input = await loadInitialInput(turn, thread.id !== turn.saved);
          turn.signal.removeEventListener("abort", returnInput);
          if (turn.signal.aborted) return;
          const run = new ThreadRun(turn, client.process, thread.id);
          await run.runPrompts(input, () => createExchange(run, client), listenerSlot);
        } finally {
          const unloadThread = () => void this.#withSessionLock(key, () => this.#unloadThread(key));
          thread.idleTimer = setTimeout(unloadThread, this.#idleMs).unref();
        }
      }),
    );
  }

  /**
   * Deletes every thread of a session. On failure it rejects and keeps the index file, so that it can be retried.
   *
   * @param afterDeletion - Purges the agent's residual data of deleted threads. Skipped if the session has no threads.
   */
  deleteThreads(session: SessionKey, afterDeletion?: () => Promise<void>): Promise<void> {
    const key = hashSessionKey(session);
    const indexPath = join(this.#indexDirectory, key);
    return this.#withSessionLock(key, async () => {
      const threadIds = await readThreadIds(indexPath);
      await this.#unloadThread(key);
      for (const id of threadIds) {
        await this.process.withClient((client) => withRequestTimeout(client.deleteThread(id)));
      }
      if (threadIds.length > 0) await afterDeletion?.();
      await rm(indexPath, { force: true });
    });
  }

  async #loadThread(key: string, client: Client, savedId: string | undefined): Promise<LoadedThread> {
    const loadedThread = this.#loadedThreads.get(key);
    if (loadedThread?.client === client && loadedThread.id === savedId) {
      if (client.prepareThread) await withRequestTimeout(client.prepareThread(loadedThread.id));
      clearTimeout(loadedThread.idleTimer);
      return loadedThread;
    }
    await this.#unloadThread(key);

    const isResumed = savedId && (await withRequestTimeout(client.resumeThread(savedId)));
    const id = isResumed ? savedId : await this.#startThread(key, client);
    const thread = { client, id, listenerSlot: client.getListenerSlot?.(id) };
    this.#loadedThreads.set(key, thread);
    return thread;
  }

  async #startThread(key: string, client: Client): Promise<string> {
    const id = await withRequestTimeout(client.startThread());
    // `turn.saved` is deleted with its session, so `deleteThreads` needs its own index.
    await mkdir(this.#indexDirectory, { recursive: true, mode: 0o700 });
    await appendFile(join(this.#indexDirectory, key), `${JSON.stringify(id)}\n`);
    return id;
  }

  async #unloadThread(key: string): Promise<void> {
    const thread = this.#loadedThreads.get(key);
    if (!thread) return;
    this.#loadedThreads.delete(key);
    clearTimeout(thread.idleTimer);
    // If this fails, the thread is released when its process exits.
    await withRequestTimeout(thread.client.unloadThread(thread.id)).catch(() => {});
  }
}

async function readThreadIds(indexPath: string): Promise<string[]> {
  const content = await readFile(indexPath, "utf8").catch((error) => {
    if (error.code !== "ENOENT") throw error;
    return "";
  });
  return content
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** A session id is arbitrary text, so it is hashed for use as a file name. */
function hashSessionKey({ tenant, sessionId }: SessionKey): string {
  return createHash("sha256")
    .update(JSON.stringify([tenant, sessionId]))
    .digest("hex");
}
