import type { ServerResponse } from "node:http";
import type { ProviderRefusal } from "./formats/format.js";
import { ModelRequest, type RequestContext, type RequestEventData } from "./model-request.js";
import type { ParsedRequest } from "./received-request.js";
import { RouteWaits, type WaitOptions } from "./route-waits.js";
import type { ValidatedRequest } from "./rules/validator.js";
import { type Invocation, type ToolCall, type ToolEventData, ToolRun } from "./tool-call.js";

/** An entry of a route's timeline. `time` is in milliseconds, from `performance.now()`. */
export type ProviderEvent = (RequestEventData | ToolEventData) & { readonly time: number };

/** Responds to a request, synchronously or later. */
export type RequestHandler = (request: ModelRequest) => unknown;

/** Ends a tool run, synchronously or later. */
export type ToolHandler = (run: ToolRun) => unknown;

/** The model requests and tool runs of one conversation. Each is held unless a handler is set. */
export interface Route {
  /** The string that routes a request here. Empty for a route that has a predicate. */
  readonly marker: string;
  /** All requests, including refused ones, in order of arrival. */
  readonly requests: readonly ModelRequest[];
  /** The reasons of the refused requests. Empty for an agent that sends only valid requests. */
  readonly refusals: readonly ProviderRefusal[];
  /** Every tool execution so far. */
  readonly toolRuns: readonly ToolRun[];
  /** The route's timeline. */
  readonly events: readonly ProviderEvent[];
  /** The errors that handlers have thrown. The first one also rejects the route's waits. */
  readonly errors: readonly unknown[];
  /** Dequeues the oldest unhandled request, waiting for one if necessary. Rejects if that request was refused. */
  nextRequest(options?: WaitOptions): Promise<ModelRequest>;
  /** Resolves with the first past or future request that matches, without dequeuing it. */
  waitForRequest(
    match: string | ((request: ModelRequest) => boolean),
    options?: WaitOptions,
  ): Promise<ModelRequest>;
  /** Dequeues the oldest unhandled tool run, waiting for one if necessary. */
  nextToolRun(options?: WaitOptions): Promise<ToolRun>;
  /** Sets the handler of queued and future requests. With `undefined`, requests are held again. */
  respondWith(handler: RequestHandler | undefined): void;
  /** Sets the handler of queued and future tool runs. With `undefined`, runs are held again. */
  runToolsWith(handler: ToolHandler | undefined): void;
  /** Releases queued and future tool runs with `output` ("done" by default). */
  autoRelease(output?: string): void;
  /** Finishes held requests, releases held runs, rejects pending waits, and unregisters the route. */
  close(): void;
}

/** The provider operations that a route depends on. */
export interface RouteHost {
  readonly timeoutMs: number;
  emit(event: ProviderEvent, route: Route): void;
  register(ticket: string, execute: (invocation: Invocation) => void): void;
  remove(route: Route): void;
}

/** The implementation of `Route`. Only the provider calls `receive`. */
export class ProviderRoute implements Route {
  readonly marker: string;
  readonly requests: ModelRequest[] = [];
  readonly toolRuns: ToolRun[] = [];
  readonly events: ProviderEvent[] = [];
  readonly errors: unknown[] = [];
  readonly #queuedRequests = new Set<ModelRequest>();
  readonly #queuedRuns = new Set<ToolRun>();
  readonly #host: RouteHost;
  readonly #context: RequestContext;
  #requestHandler: RequestHandler | undefined;
  #toolHandler: ToolHandler | undefined;

  constructor(marker: string, host: RouteHost) {
    this.marker = marker;
    this.#host = host;
    this.#context = {
      waits: new RouteWaits(host.timeoutMs, () => this.#describeRoute()),
      emit: (data, time) => {
        const event = { ...data, time };
        this.events.push(event);
        host.emit(event, this);
        // Deferred, so that handlers receive a new request first and a refusal is sent before waits resume.
        queueMicrotask(() => this.#context.waits.notify());
      },
      register: (call) => host.register(call.ticket, (invocation) => this.#startToolRun(call, invocation)),
      dequeue: (run) => this.#queuedRuns.delete(run),
    };
  }

  get refusals(): ProviderRefusal[] {
    return this.requests.flatMap((request) => request.refusal ?? []);
  }

  nextRequest(options?: WaitOptions): Promise<ModelRequest> {
    const condition = () => {
      const request = dequeueFirst(this.#queuedRequests);
      if (request?.refusal)
        throw new Error(`The provider refused the next request: ${request.refusal.message}`);
      return request;
    };
    return this.#context.waits.waitUntil("a model request", condition, options);
  }

  waitForRequest(
    match: string | ((request: ModelRequest) => boolean),
    options?: WaitOptions,
  ): Promise<ModelRequest> {
    const isText = typeof match === "string";
    const description = isText ? `a model request with ${JSON.stringify(match)}` : "a matching model request";
    const condition = () => this.requests.find(isText ? (request) => request.includes(match) : match);
    return this.#context.waits.waitUntil(description, condition, options);
  }

  nextToolRun(options?: WaitOptions): Promise<ToolRun> {
    return this.#context.waits.waitUntil("a tool run", () => dequeueFirst(this.#queuedRuns), options);
  }

  respondWith(handler: RequestHandler | undefined): void {
    this.#requestHandler = handler;
    this.#dispatchQueued();
  }

  runToolsWith(handler: ToolHandler | undefined): void {
    this.#toolHandler = handler;
    this.#dispatchQueued();
  }

  autoRelease(output?: string): void {
    this.runToolsWith((run) => run.release(output));
  }

  close(): void {
    this.#host.remove(this);
    this.#context.waits.fail("the route was closed");
    for (const request of this.requests) request.abandon();
    for (const run of this.toolRuns) run.release();
    this.autoRelease();
  }

  /** Accepts a request that the provider has matched to this route. */
  receive(parsed: ParsedRequest & ValidatedRequest, response: ServerResponse): void {
    const request = new ModelRequest(parsed, response, this.#context);
    this.requests.push(request);
    this.#queuedRequests.add(request);
    this.#context.emit({ type: "request_arrived", request }, request.arrivedAt);
    const { refusal } = request;
    if (refusal?.rule === "context_overflow") request.failWithOverflow();
    else if (refusal?.status === 200) request.finish({ reason: "refusal" });
    else if (refusal) request.fail(refusal.status ?? 400, { message: refusal.message });
    this.#dispatchQueued();
  }

  #startToolRun(call: ToolCall, invocation: Invocation): void {
    const run = new ToolRun(call, invocation, this.#context);
    call.runs.push(run);
    this.toolRuns.push(run);
    this.#queuedRuns.add(run);
    this.#context.emit({ type: "tool_started", run }, run.startedAt);
    this.#dispatchQueued();
  }

  /** Passes queued requests and runs to their handlers. Rereads the handler each time, since it may replace itself. */
  #dispatchQueued(): void {
    for (const request of this.#queuedRequests) {
      if (!this.#requestHandler) break;
      this.#queuedRequests.delete(request);
      if (request.isOpen)
        void this.#invokeHandler(this.#requestHandler, request, () => request.isOpen && request.break());
    }
    for (const run of this.#queuedRuns) {
      if (!this.#toolHandler) break;
      this.#queuedRuns.delete(run);
      void this.#invokeHandler(this.#toolHandler, run, () => run.fail());
    }
  }

  async #invokeHandler<T>(handler: (item: T) => unknown, item: T, onError: () => void): Promise<void> {
    try {
      await handler(item);
    } catch (error) {
      this.errors.push(error);
      this.#context.waits.fail(`a handler threw ${error}`, error);
      onError();
    }
  }

  #describeRoute(): string {
    const name = this.marker ? `Route ${JSON.stringify(this.marker)}` : "The route";
    const states = this.requests
      .slice(-5)
      .map(({ state, refusal }) => (refusal ? `refused: ${refusal.message}` : state));
    const latestStatesText = states.length > 0 ? ` (latest: ${states.join(", ")})` : "";
    return `${name} has received ${this.requests.length} request(s)${latestStatesText} and ${this.toolRuns.length} tool run(s).`;
  }
}

function dequeueFirst<T>(set: Set<T>): T | undefined {
  const [first] = set;
  if (first) set.delete(first);
  return first;
}
