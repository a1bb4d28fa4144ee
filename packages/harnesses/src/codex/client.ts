import { createJSONRPCSuccessResponse, JSONRPCClient, JSONRPCServer } from "json-rpc-2.0";
import { readLines } from "../read-lines.js";
import { type AgentClient, isThreadFound } from "../stdio/agent-protocol.js";
import { ListenerSlot } from "../stdio/listener-slot.js";
import type { StdioProcess } from "../stdio/stdio-process.js";
import type { ServerMessage } from "./protocol.js";
import { type CodexOptions, getThreadParams } from "./settings.js";
import { UsageTracker } from "./usage.js";

/** Handles a thread's notifications and requests, in order. It returns undefined for an unsupported request. */
export type ThreadListener = (message: ServerMessage) => Promise<unknown> | undefined;

/** The connection's state for one loaded thread. */
export class CodexThread {
  /** A request that reaches no listener gets a "method not found" error. */
  readonly listenerSlot: ListenerSlot<ThreadListener> = new ListenerSlot();
  readonly usageTracker: UsageTracker = new UsageTracker();
  /** The MCP servers that did not start when the thread was loaded. */
  unavailableServers: readonly string[] = [];
  /** Whether its latest prompt completed, so that the next one need not search the transcript for an overflow. */
  hasCompletedPrompt = false;
}

/** A JSON-RPC connection to one Codex app-server. */
export class CodexClient implements AgentClient {
  readonly #threads = new Map<string, CodexThread>();
  readonly #rpcClient = new JSONRPCClient((message) => this.#writeMessage(message));
  readonly #rpcServer = new JSONRPCServer({ errorListener: () => {} });

  constructor(
    readonly process: StdioProcess,
    private readonly options: CodexOptions,
  ) {
    this.#rpcServer.applyMiddleware(async (next, request) => {
      const response = await this.#dispatchMessage(request.params?.threadId, request as ServerMessage);
      return response ? createJSONRPCSuccessResponse(request.id ?? null, response) : next(request);
    });
    // Reading fails when the process exits, which `raceExit` reports.
    this.#readMessages().catch(() => process.terminate());
  }

  /** Performs the handshake. */
  async initialize(): Promise<this> {
    const clientInfo = { name: "midturn", version: "0.1.0" };
    await this.sendRequest("initialize", { clientInfo, capabilities: { experimentalApi: true } });
    this.#rpcClient.notify("initialized", {});
    return this;
  }

  /** Rejects with `JSONRPCErrorException` for an error response, or `HarnessLostError` if the process exits first. */
  sendRequest<Result>(method: string, params: object): Promise<Result> {
    return this.process.raceExit(this.#rpcClient.request(method, params));
  }

  startThread(): Promise<string> {
    return this.#loadThread("thread/start");
  }

  resumeThread(threadId: string): Promise<boolean> {
    return isThreadFound(this.#loadThread("thread/resume", { threadId, excludeTurns: true }));
  }

  getThread(threadId: string): CodexThread {
    return this.#threads.getOrInsertComputed(threadId, () => new CodexThread());
  }

  getListenerSlot(threadId: string): ListenerSlot<ThreadListener> {
    return this.getThread(threadId).listenerSlot;
  }

  unloadThread(threadId: string): Promise<unknown> {
    return this.sendRequest("thread/unsubscribe", { threadId });
  }

  deleteThread(threadId: string): Promise<unknown> {
    return isThreadFound(this.sendRequest("thread/delete", { threadId }));
  }

  /** Codex waits only for a required MCP server, but loads no thread if one is down. That server is then made optional. */
  async #loadThread(
    method: string,
    params?: object,
    unavailableServers: readonly string[] = [],
  ): Promise<string> {
    try {
      const { thread, model } = await this.sendRequest<{ thread: { id: string }; model: string }>(method, {
        ...getThreadParams(this.options, unavailableServers),
        ...params,
      });
      this.getThread(thread.id).usageTracker.model = model;
      this.getThread(thread.id).unavailableServers = unavailableServers;
      return thread.id;
    } catch (error) {
      const [, failures] = (error as Error).message.split("required MCP servers failed to initialize:");
      const failedServers = Object.keys(this.options.mcpServers ?? {}).filter(
        (name) => !unavailableServers.includes(name) && `;${failures}`.includes(`; ${name}: `),
      );
      if (failedServers.length === 0) throw error;
      return this.#loadThread(method, params, [...unavailableServers, ...failedServers]);
    }
  }

  #dispatchMessage(threadId: string | undefined, message: ServerMessage): Promise<unknown> | undefined {
    if (!threadId) return undefined;
    // Codex keeps a thread and its counts for some time after `thread/unsubscribe`.
    if (message.method === "thread/closed" || message.method === "thread/deleted")
      return void this.#threads.delete(threadId);
    const { usageTracker, listenerSlot } = this.getThread(threadId);
    if (!usageTracker.filterMessage(message)) return undefined;
    return listenerSlot.dispatch((listener) => listener(message), message.method === "turn/started");
  }

  #writeMessage(message: object): void {
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
  }

  async #readMessages(): Promise<void> {
    for await (const line of readLines(this.process.stdout)) {
      const message = parseMessage(line);
      if (!("method" in message)) this.#rpcClient.receive(message);
      else void this.#rpcServer.receive(message).then((response) => response && this.#writeMessage(response));
    }
  }
}

/** Codex omits the `jsonrpc` member. A line that is not JSON, such as a banner, matches no request. */
function parseMessage(line: string) {
  try {
    return { ...JSON.parse(line), jsonrpc: "2.0" };
  } catch {
    return {};
  }
}
