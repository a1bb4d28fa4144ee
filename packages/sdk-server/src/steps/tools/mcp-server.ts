import { setTimeout as sleep } from "node:timers/promises";
import { ToolOutcome } from "@midturn/protocol";
import {
  type Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool,
} from "@modelcontextprotocol/client";
import { maxTimerMs } from "../../timers.js";
import { isDroppedStreamError } from "./http-transport.js";
import { addAnswer, type InputRound, McpCall } from "./mcp-call.js";
import { hasHttpStatus, McpConnection, raceAbort } from "./mcp-connection.js";
import type { ElicitationRouter } from "./mcp-elicitation.js";
import { type McpServerOptions, redactSecrets } from "./mcp-options.js";
import { convertMcpResult } from "./mcp-result.js";
import type { RegisteredTool, RunningCall, ToolOutput } from "./tool.js";

/** Timeout for a refreshed tool list, in milliseconds. A turn then uses the previous list. */
const refreshTimeoutMs = 2000;
/** The retry interval. Also the `listTools` timeout after a failed attempt that exceeded `refreshTimeoutMs`. */
const retryIntervalMs = 250;
/** The maximum age of a tool list that the server declared cacheable. */
const maxCacheAgeMs = 10_000;

/** An attempt to connect and list the tools, which concurrent turns share. */
interface ListToolsAttempt {
  readonly tools: Promise<Tool[]>;
  /** Aborts when turns stop waiting for this attempt. */
  readonly waitSignal: AbortSignal;
}

/** An MCP server, shared by all sessions of an agent. It connects lazily, and reconnects when necessary. */
export class McpServer {
  /** The current connection, and retired ones whose calls are still running. */
  readonly #connections = new Set<McpConnection>();
  readonly #shutdownController = new AbortController();
  readonly #startupTimeoutMs: number;
  readonly #attemptTimeoutMs: number;
  #listToolsAttempt: ListToolsAttempt | undefined;
  /** The result of the latest attempt, if it succeeded. */
  #cachedTools: Tool[] | undefined;
  #wasLastFailureSlow = false;
  #cacheExpiryTime = 0;

  constructor(private readonly options: McpServerOptions) {
    this.#startupTimeoutMs = options.startupTimeoutMs ?? 20_000;
    this.#attemptTimeoutMs = Math.min(3 * this.#startupTimeoutMs, maxTimerMs);
  }

  /**
   * Returns the server's current tools.
   *
   * @param shouldRetry - Retries a failed attempt until `startupTimeoutMs` has elapsed.
   * @throws Error with a redacted message if the server is unavailable.
   */
  async listTools(signal: AbortSignal, shouldRetry: boolean): Promise<RegisteredTool[]> {
    const timeoutSignal = AbortSignal.timeout(this.#startupTimeoutMs);
    for (;;) {
      this.#listToolsAttempt ??= this.#startListToolsAttempt();
      const waitSignal =
        shouldRetry || this.options.required ? timeoutSignal : this.#listToolsAttempt.waitSignal;
      try {
        return this.#adaptTools(
          await raceAbort(this.#listToolsAttempt.tools, AbortSignal.any([signal, waitSignal])),
        );
      } catch (error) {
        signal.throwIfAborted();
        // A server that is busy with a call can be slow to list its tools.
        if (this.#cachedTools) return this.#adaptTools(this.#cachedTools);
        if (shouldRetry && !timeoutSignal.aborted) await sleep(retryIntervalMs, undefined, { signal });
        if (!shouldRetry || timeoutSignal.aborted) throw new Error(this.#describeError(error));
      }
    }
  }

  /** Returns a tool of a server that has not listed its tools, unless the options exclude it. */
  getUnlistedTool(name: string): RegisteredTool | undefined {
    return this.#adaptTools([{ name, inputSchema: { type: "object", properties: {} } }])[0];
  }

  /** Disconnects, and terminates the server if it is a child process. */
  async close(): Promise<void> {
    this.#shutdownController.abort(new Error("the host is closing"));
    await Promise.all([...this.#connections].map((connection) => connection.close()));
  }

  #startListToolsAttempt(): ListToolsAttempt {
    const timeoutMs = this.#wasLastFailureSlow
      ? retryIntervalMs
      : this.#cachedTools
        ? refreshTimeoutMs
        : Infinity;
    const tools = this.#fetchTools().finally(() => {
      this.#listToolsAttempt = undefined;
    });
    return { tools, waitSignal: AbortSignal.timeout(Math.min(timeoutMs, this.#startupTimeoutMs)) };
  }

  async #fetchTools(): Promise<Tool[]> {
    const startTime = performance.now();
    const timeout = this.#attemptTimeoutMs;
    const signal = AbortSignal.timeout(timeout);
    const cacheMode = Date.now() < this.#cacheExpiryTime ? "use" : "refresh";
    try {
      const { tools } = await this.#sendRequest(signal, (client) =>
        client.listTools(undefined, { signal, timeout, cacheMode }),
      );
      if (cacheMode === "refresh") this.#cacheExpiryTime = Date.now() + maxCacheAgeMs;
      this.#cachedTools = tools;
      this.#wasLastFailureSlow = false;
      return tools;
    } catch (error) {
      this.#cachedTools = undefined;
      this.#wasLastFailureSlow = isTimeout(error) || performance.now() - startTime > refreshTimeoutMs;
      // Other failures keep the connection, since the server may have state for its session.
      if (isTimeout(error) || hasHttpStatus(error, [400, 404, 405]))
        for (const connection of this.#connections) if (!connection.isBusy) connection.retire();
      throw error;
    }
  }

  /** Sends a request. If the session has expired, retries once in a new session. */
  async #sendRequest<Result>(
    signal: AbortSignal,
    send: (client: Client, router: ElicitationRouter) => Promise<Result>,
  ): Promise<Result> {
    for (let isRetry = false; ; isRetry = true) {
      const connection = this.#getConnection();
      try {
        return await connection.request(signal, send);
      } catch (error) {
        if (!signal.aborted) this.#cacheExpiryTime = 0;
        if (!connection.isSessionExpired(error)) throw error;
        connection.retire();
        if (isRetry) throw error;
      }
    }
  }

  #getConnection(): McpConnection {
    this.#shutdownController.signal.throwIfAborted();
    const activeConnection = this.#connections.values().find(({ isRetired }) => !isRetired);
    if (activeConnection) return activeConnection;
    const connection = new McpConnection(this.options, this.#attemptTimeoutMs);
    this.#connections.add(connection);
    void connection.closed.then(() => this.#connections.delete(connection));
    return connection;
  }

  #adaptTools(tools: readonly Tool[]): RegisteredTool[] {
    const { approval, includeTools, excludeTools } = this.options;
    return tools
      .filter(({ name }) => (includeTools?.includes(name) ?? true) && !excludeTools?.includes(name))
      .map((tool) => ({
        definition: {
          type: "function",
          name: tool.name,
          description: tool.description,
          inputSchema: tool.inputSchema as object,
        },
        prepare: async (input) => ({
          needsApproval: approval !== "never",
          run: (call) => this.#callTool(tool, input, call),
          resume: (call, round, answer) =>
            this.#callTool(tool, input, call, addAnswer(round as InputRound, answer)),
        }),
      }));
  }

  async #callTool(
    tool: Tool,
    input: Record<string, unknown>,
    call: RunningCall,
    round?: InputRound,
  ): Promise<ToolOutput> {
    const { signal } = call;
    const mcpCall = new McpCall(tool, structuredClone(input), call, this.options);
    let requestCount = round ? 1 : 0;
    // The latest request's error, if it occurred while connecting.
    let connectError: unknown;
    const sendRequest: Parameters<McpCall["run"]>[0] = async (send) => {
      requestCount++;
      let callError: unknown;
      try {
        return await this.#sendRequest(signal, (client, router) =>
          send(client, router).catch((error) => {
            callError = error;
            throw error;
          }),
        );
      } catch (error) {
        if (error !== callError) connectError = error;
        throw error;
      }
    };
    try {
      const result = await mcpCall.run(sendRequest, round);
      return convertMcpResult(result, tool, this.options);
    } catch (error) {
      if (signal.aborted) throw error;
      const reason = this.#describeError(error);
      if (error === connectError || isRejectedByHttp(error) || isConnectError(error)) {
        const consequence = requestCount > 1 ? "did not receive the user's input" : "was not run";
        const output = `The MCP server is unavailable (${reason}). The tool ${consequence}.`;
        return { outcome: ToolOutcome.ERROR, output };
      }
      if (error instanceof ProtocolError && !isDroppedStreamError(error))
        return { outcome: ToolOutcome.ERROR, output: redactSecrets(error.message, this.options) };
      const output = `The MCP server returned no result (${reason}). The tool may or may not have run.`;
      return { outcome: ToolOutcome.UNKNOWN, output };
    }
  }

  #describeError(error: unknown): string {
    if (isTimeout(error)) return "it did not respond before the timeout";
    const { message, cause } = error as Error;
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}: ` : "";
    // The cause's message can have a normalized part of the URL, which would not be redacted.
    const code = Object(cause).code;
    const description = redactSecrets(`${status}${message}${code ? `: ${code}` : ""}`, this.options);
    return description.replaceAll(/\s+/g, " ").trim().slice(0, 500);
  }
}

function isTimeout(error: unknown): boolean {
  return error instanceof SdkError
    ? error.code === SdkErrorCode.RequestTimeout
    : Object(error).name === "TimeoutError";
}

function isRejectedByHttp(error: unknown): boolean {
  return hasHttpStatus(error, [400, 401, 403, 404, 405, 413, 429]);
}

/** Whether `fetch` failed before it had a connection. */
function isConnectError(error: unknown): boolean {
  return ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"].includes(
    Object(Object(error).cause).code,
  );
}
