import { HarnessError } from "@midturn/sdk-server";
import type { AgentClient, AgentProtocol } from "./agent-protocol.js";
import { StdioProcess } from "./stdio-process.js";

const requestTimeoutMs = 60_000;

/** The one process that serves all of an agent's threads. It starts on demand and exits when idle. */
export class SharedProcess<Client extends AgentClient> {
  readonly #runningProcesses = new Set<StdioProcess>();
  #current: { process: StdioProcess; client: Promise<Client> } | undefined;
  #referenceCount = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly protocol: AgentProtocol<Client>,
    private readonly idleMs: number,
  ) {}

  /** Runs `task` with a connected client, and keeps the process alive until `task` settles. */
  async withClient<Value>(task: (client: Client) => Promise<Value>): Promise<Value> {
    if (this.#isClosed) throw createStartError(this.protocol.name, "the host is shutting down");
    clearTimeout(this.#idleTimer);
    this.#referenceCount++;
    try {
      this.#current ??= this.#startProcess();
      return await task(await this.#current.client);
    } finally {
      if (--this.#referenceCount === 0) {
        this.#idleTimer = setTimeout(() => void this.#terminateAll(), this.idleMs).unref();
      }
    }
  }

  /** Terminates the process, and rejects later calls of `withClient`. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#terminateAll();
  }

  async #terminateAll(): Promise<void> {
    this.#current = undefined;
    await Promise.all([...this.#runningProcesses].map((process) => process.terminate()));
  }

  #startProcess(): { process: StdioProcess; client: Promise<Client> } {
    const { protocol } = this;
    // A process that is still exiting may hold locks on its threads.
    const previousExits = [...this.#runningProcesses].map(({ groupExited }) => groupExited);
    const process = new StdioProcess(protocol.launchOptions);
    this.#runningProcesses.add(process);
    void process.groupExited.then(() => this.#runningProcesses.delete(process));
    void process.exited.then(() => {
      if (this.#current?.process === process) this.#current = undefined;
    });

    const client = withRequestTimeout(Promise.all([protocol.connect(process), ...previousExits])).then(
      ([connectedClient]) => connectedClient,
      async (cause: Error) => {
        await process.terminate();
        // The process has received no conversation data yet, so clients may see its standard error.
        throw createStartError(protocol.name, `${cause.message}\n${process.stderrTail}`.trim(), cause);
      },
    );
    return { process, client };
  }
}

/** Settles as `request` does, or rejects after `requestTimeoutMs`. */
export function withRequestTimeout<Value>(request: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      reject,
      requestTimeoutMs,
      new Error(`no response within ${requestTimeoutMs} ms`),
    );
    request.then(resolve, reject).then(() => clearTimeout(timer));
  });
}

/** Creates the error for a failure that occurred before the agent received the prompt. */
export function createStartError(agentName: string, reason: string, cause?: unknown): HarnessError {
  return new HarnessError("harness_start_failed", `${agentName} could not start: ${reason}`, { cause });
}
