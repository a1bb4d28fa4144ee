import type { ConnectError } from "@connectrpc/connect";
import type { Trace } from "../trace/trace.js";
import type { CallConnection } from "./servers.js";
import type { CallName, MethodRequest } from "./unary-handlers.js";

/** Constructor options of {@link Call}. */
export interface CallOptions<N extends CallName> {
  readonly name: N;
  readonly request: MethodRequest<N>;
  /** The request as Protobuf JSON. */
  readonly json: string;
  readonly connection: CallConnection;
  readonly trace: Trace;
  /** Applies the request to the session, and returns the response. */
  applyRequest(): object;
  resolve(reply: object): void;
  reject(error: unknown): void;
}

/** A unary call, which stays pending until the case responds, refuses or disconnects. */
export class Call<N extends CallName = CallName> {
  readonly name: N;
  readonly request: MethodRequest<N>;
  readonly json: string;
  readonly atMs: number;
  /** Whether the case has dequeued the call, or the host responded automatically. */
  isHandled = false;
  readonly #options: CallOptions<N>;
  #reply: object | undefined;

  constructor(options: CallOptions<N>) {
    this.name = options.name;
    this.request = options.request;
    this.json = options.json;
    this.atMs = options.trace.getElapsedMs();
    this.#options = options;
  }

  /** Applies the request once and caches the response, without sending it. */
  apply(): this {
    this.#reply ??= this.#options.applyRequest();
    return this;
  }

  /** Sends the response. Applies the request first, unless it is already applied. */
  respond(): void {
    try {
      this.#options.resolve(this.apply().#reply as object);
      this.#recordOutcome("responded");
    } catch (error) {
      this.refuse(error as ConnectError);
    }
  }

  /** Responds with `error`. */
  refuse(error: ConnectError): void {
    this.#recordOutcome(error.message);
    this.#options.reject(error);
  }

  /** Destroys the call's socket. */
  disconnect(): void {
    this.#recordOutcome("disconnected");
    this.#options.connection.disconnect();
  }

  /** Responds with an HTTP 502 page, as a proxy would. */
  respondWithProxyError(): void {
    this.#recordOutcome("HTTP 502 from a proxy");
    this.#options.connection.sendProxyError();
  }

  #recordOutcome(outcome: string) {
    this.#options.trace.record("call", `← ${this.name}: ${outcome}`);
  }
}
