import {
  Client,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  type Transport,
  UnsupportedProtocolVersionError,
  type VersionNegotiationOptions,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { closeResponsesOnError, createSseTransport, HttpTransport } from "./http-transport.js";
import { ElicitationRouter } from "./mcp-elicitation.js";
import type { McpServerOptions } from "./mcp-options.js";
import { SupervisedStdioTransport } from "./stdio-transport.js";

/** Some stdio servers ignore `server/discover`. After this timeout, they are sent `initialize`. */
const stdioProbeTimeoutMs = 3000;

/** One connection to an MCP server. After `retire`, it is not reused, and closes when its last request settles. */
export class McpConnection {
  /** Resolves when the handshake is complete. */
  readonly connected: Promise<Client>;
  /** Resolves when the connection has closed. */
  readonly closed: Promise<void>;
  readonly #elicitationRouter = new ElicitationRouter();
  readonly #closed = Promise.withResolvers<void>();
  readonly #abortController = new AbortController();
  #transport: Transport | undefined;
  #requestCount = 0;
  #isRetired = false;

  /** @param timeoutMs - The timeout of the whole handshake. */
  constructor(
    private readonly options: McpServerOptions,
    private readonly timeoutMs: number,
  ) {
    this.closed = this.#closed.promise;
    const signal = AbortSignal.any([this.#abortController.signal, AbortSignal.timeout(timeoutMs)]);
    this.connected = raceAbort(this.#connect(signal), signal);
    this.connected.catch(() => this.close());
  }

  get isRetired(): boolean {
    return this.#isRetired;
  }

  /** Whether a request is in flight. */
  get isBusy(): boolean {
    return this.#requestCount > 0;
  }

  /** Calls `send` once connected, and keeps the connection open until it settles. */
  async request<Result>(
    signal: AbortSignal,
    send: (client: Client, router: ElicitationRouter) => Promise<Result>,
  ): Promise<Result> {
    this.#requestCount++;
    try {
      const client = await raceAbort(this.connected, signal);
      return await closeResponsesOnError(() => send(client, this.#elicitationRouter));
    } finally {
      this.#requestCount--;
      if (this.#isRetired) this.retire();
    }
  }

  /** Whether `error` means that this connection's session has expired, and the server did not execute the request. */
  isSessionExpired(error: unknown): boolean {
    if (error instanceof UnsupportedProtocolVersionError) return true;
    // The specification requires 404, but many servers answer an unknown session id with 400.
    return this.#transport?.sessionId !== undefined && hasHttpStatus(error, [400, 404]);
  }

  retire(): void {
    this.#isRetired = true;
    if (!this.isBusy) void this.close();
  }

  /** Disconnects immediately, and terminates the server if it is a child process. */
  async close(): Promise<void> {
    this.#isRetired = true;
    if (!this.#abortController.signal.aborted) {
      this.#abortController.abort(new Error("the connection was closed"));
      this.#closed.resolve(this.#transport?.close().catch(() => {}));
    }
    await this.closed;
  }

  async #connect(signal: AbortSignal): Promise<Client> {
    const { options } = this;
    const connectClient = async (transport: Transport, versionNegotiation: VersionNegotiationOptions) => {
      await this.#transport?.close();
      signal.throwIfAborted();
      this.#transport = transport;
      const client = new Client(
        { name: "midturn", version: "1" },
        { versionNegotiation, logger: {}, capabilities: { elicitation: { form: {} } } },
      );
      client.setRequestHandler("elicitation/create", ({ params }) =>
        this.#elicitationRouter.routeRequest(params),
      );
      await client.connect(transport, { signal, timeout: this.timeoutMs });
      client.onclose = () => void this.close();
      // An HTTP+SSE session ends with its event stream.
      client.onerror = (error) => error instanceof SseError && void this.close();
      return client;
    };

    const probe = "url" in options ? {} : { timeoutMs: stdioProbeTimeoutMs };
    try {
      return await connectClient(createTransport(options), { mode: "auto", probe });
    } catch (error) {
      // The server exited, or responded with HTTP 5xx, on receiving an unknown method.
      if (error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed)
        return connectClient(createTransport(options), { mode: "legacy" });
      // The server rejected `initialize`, which was sent because its startup exceeded the probe's timeout.
      if (error instanceof UnsupportedProtocolVersionError)
        return connectClient(createTransport(options), { mode: "auto" });
      if ("url" in options && hasHttpStatus(error, [400, 404, 405]))
        return connectClient(createSseTransport(options), { mode: "legacy" }).catch(() =>
          Promise.reject(error),
        );
      throw error;
    }
  }
}

/** Settles like `promise`, or rejects with the reason of `signal` if that aborts first. */
export function raceAbort<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const rejectWithReason = () => reject(signal.reason);
    if (signal.aborted) rejectWithReason();
    signal.addEventListener("abort", rejectWithReason);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", rejectWithReason));
  });
}

/** Whether `error` is an HTTP response with one of `statuses`. */
export function hasHttpStatus(error: unknown, statuses: readonly number[]): boolean {
  return error instanceof SdkHttpError && statuses.includes(error.status);
}

function createTransport(options: McpServerOptions): Transport {
  if ("url" in options) return new HttpTransport(options);
  // On Windows, the library resolves `.cmd` commands and gives the server its own console.
  return process.platform === "win32"
    ? new StdioClientTransport(options)
    : new SupervisedStdioTransport(options);
}
