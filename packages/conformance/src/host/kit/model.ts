import { setImmediate } from "node:timers/promises";
import { CaseAssertionError } from "../../assertion-error.js";
import {
  type ModelRequest,
  type ProviderEvent,
  type ReceivedRequest,
  type ScriptedProvider,
  type ToolRun,
  textOf,
} from "../../provider/index.js";
import type { CaseScope } from "./case-scope.js";
import { describeItems, formatValue } from "./describe.js";
import type { EventLog } from "./event-log.js";
import { ModelExchange, type ToolUse } from "./model-exchange.js";
import type { AgentProfile } from "./profile.js";

/** Responds to a model request synchronously, without involving the case. */
export type AutoResponder = (exchange: ModelExchange) => void;

/** The dependencies of a `ScriptedModel`. */
export interface ScriptedModelOptions {
  readonly scope: CaseScope;
  readonly profile: AgentProfile;
  /** Undefined in a live run, where the suite receives no model requests. */
  readonly provider: ScriptedProvider | undefined;
  readonly log: EventLog;
  /** Takes a session snapshot, and returns its sequence. */
  takeSnapshot(): Promise<number>;
}

const maxRequests = 300;

/** Whether `request` is a compaction's summary request: no tools, and a `<conversation>` tag in its user text. */
export function isSummaryRequest({ tools, items }: ReceivedRequest): boolean {
  return (
    tools.length === 0 &&
    items.some((item) => item.type === "user_text" && textOf(item).includes("<conversation>"))
  );
}

/**
 * The scripted model and tool of one session. Takes a snapshot before passing each model request or tool run
 * to the case, which records what the host had stored when it made that request.
 */
export class ScriptedModel {
  /** The routing key in every message of the session. The provider uses it to route model requests here. */
  readonly marker: string;
  readonly exchanges: ModelExchange[] = [];
  /** The summary requests of compactions. They belong to no step, so they are not in `exchanges`. */
  readonly summaryRequests: ModelRequest[] = [];
  /** Whether the case responds to new summary requests. Otherwise each gets an immediate reply. */
  holdsSummaryRequests = false;
  readonly #options: ScriptedModelOptions;
  readonly #pendingExchanges: ModelExchange[] = [];
  #autoResponder: AutoResponder | undefined;
  #skipsSnapshots = false;
  #autoReleasesTools = false;

  constructor(options: ScriptedModelOptions) {
    const { provider, scope } = options;
    const route = provider?.route();
    const stopListening = provider?.onEvent(
      (event, source) => source === route && this.#handleProviderEvent(event),
    );
    this.#options = options;
    this.marker = route?.marker ?? "";
    scope.defer(() => {
      stopListening?.();
      route?.close();
    });
  }

  /** All tool calls emitted so far. */
  get toolUses(): ToolUse[] {
    return this.exchanges.flatMap(({ toolUses }) => toolUses);
  }

  /** Removes and returns the oldest pending request that is still open, if any. Does not wait. */
  pollRequest(): ModelExchange | undefined {
    const index = this.#pendingExchanges.findIndex(({ request }) => request.isOpen);
    return index < 0 ? undefined : this.#pendingExchanges.splice(index, 1)[0];
  }

  /** Waits for the next model request, and returns it with its response not yet started. */
  nextRequest(): Promise<ModelExchange> {
    return this.#options.scope.waitUntil("a model request", () => this.pollRequest());
  }

  /** Returns the first request that contained `traceable`. Fails the case if there is none. */
  getFirstRequestWith(traceable: { readonly token: string }): ModelExchange {
    const exchange = this.exchanges.find((exchange) => exchange.contains(traceable));
    if (!exchange) throw new CaseAssertionError(`a model request containing ${traceable.token}`, "none");
    return exchange;
  }

  /** Asserts that no request so far has contained any of `traceables`. */
  expectNeverSent(...traceables: { readonly token: string }[]): void {
    for (const exchange of this.exchanges) exchange.expectExcludes(...traceables);
  }

  /** Whether `withAutoResponder` is active. */
  get isAutoResponding(): boolean {
    return this.#autoResponder !== undefined;
  }

  /**
   * Finishes all open responses and running tools, then runs `action`. Until it settles, `autoResponder`
   * handles each new request, and tools return immediately.
   */
  async withAutoResponder<T>(autoResponder: AutoResponder, action: () => Promise<T>): Promise<T> {
    this.#autoResponder = autoResponder;
    this.#pendingExchanges.length = 0;
    for (const exchange of this.exchanges) {
      if (!exchange.snapshot || !exchange.request.isOpen) continue;
      if (exchange.request.accepted) exchange.finish();
      else autoResponder(exchange);
    }
    this.#releaseRunningTools();
    try {
      return await action();
    } finally {
      this.#autoResponder = undefined;
    }
  }

  /**
   * Runs `action`. Until it settles, replies to each request immediately, with no snapshot or other RPC to
   * the host.
   */
  async withoutSnapshots<T>(action: () => Promise<T>): Promise<T> {
    this.#skipsSnapshots = true;
    for (let exchange = this.pollRequest(); exchange; exchange = this.pollRequest()) exchange.reply();
    try {
      return await action();
    } finally {
      this.#skipsSnapshots = false;
    }
  }

  /** Releases running tools, and makes all later tool runs return immediately. */
  autoReleaseTools(): void {
    this.#autoReleasesTools = true;
    this.#releaseRunningTools();
  }

  #releaseRunningTools(): void {
    for (const toolUse of this.toolUses)
      if (toolUse.sequenceAtStart !== undefined) toolUse.run?.release(toolUse.output.token);
  }

  #handleProviderEvent(event: ProviderEvent): void {
    const { scope } = this.#options;
    if ("run" in event) {
      scope.record("tool", `${event.run.call.id} ${event.type.replace("tool_", "")}`);
      if (event.type === "tool_started") this.#handleToolRun(event.run).catch((error) => scope.fail(error));
    } else if (isSummaryRequest(event.request)) {
      scope.record("model", `summary ${event.type.replaceAll("_", " ")}`);
      if (event.type === "request_arrived") this.#handleSummaryRequest(event.request);
    } else if (event.type === "request_arrived") {
      this.#handleRequest(event.request).catch((error) => scope.fail(error));
    } else {
      const { state, status } = event.request;
      const requestNumber = this.exchanges.findIndex(({ request }) => request === event.request) + 1;
      scope.record(
        "model",
        `request ${requestNumber} ${state === "failed" ? `failed with ${status}` : state.replace("_", " ")}`,
      );
    }
  }

  #handleSummaryRequest(request: ModelRequest): void {
    const { scope } = this.#options;
    if (this.summaryRequests.push(request) > maxRequests)
      scope.fail(
        new CaseAssertionError("a bounded number of summary requests", `more than ${maxRequests}`, [
          "COMPACT-5",
        ]),
      );
    else if (!this.holdsSummaryRequests && !request.refusal)
      queueMicrotask(() => request.isOpen && request.reply());
    scope.notify();
  }

  async #handleRequest(request: ModelRequest): Promise<void> {
    const { scope, profile, log } = this.#options;
    const exchange = new ModelExchange(scope, profile, request, log.length);
    const requestNumber = this.exchanges.push(exchange);
    scope.record("model", `request ${requestNumber} arrived`, describeItems(request.items));
    if (request.refusal)
      throw new CaseAssertionError(
        "a model request that a real provider would accept",
        formatValue(request.refusal.message),
        ["TOOL-3"],
      );
    if (requestNumber > maxRequests)
      throw new CaseAssertionError("a bounded number of model requests", `more than ${maxRequests}`, [
        "FAIL-1",
        "FAIL-4",
      ]);
    scope.resetTimeouts();
    if (this.#skipsSnapshots) return void exchange.reply();

    const sequence = await this.#takeSnapshot();
    if (sequence === undefined) return;
    const takenAt = performance.now();
    // A stop can race with a request. The host aborts the request before it serves the snapshot, but the
    // socket close may be processed later in this event loop iteration.
    await setImmediate();
    exchange.snapshot = { sequence, takenAt, wasOpen: request.isOpen };
    if (this.#autoResponder && request.isOpen) this.#autoResponder(exchange);
    else if (this.#skipsSnapshots) exchange.reply();
    else this.#pendingExchanges.push(exchange);
    scope.notify();
  }

  async #handleToolRun(run: ToolRun): Promise<void> {
    const toolUse = this.toolUses.find(({ call }) => call === run.call);
    if (run.call.executions > 1)
      throw new CaseAssertionError(`tool call ${run.call.id} to run at most once`, "a second execution", [
        "TOOL-2",
      ]);
    const sequence = await this.#takeSnapshot();
    if (!toolUse || sequence === undefined) return;
    toolUse.sequenceAtStart = sequence;
    if (this.#autoResponder || this.#autoReleasesTools) run.release(toolUse.output.token);
    this.#options.scope.notify();
  }

  /**
   * Returns undefined if the host was killed during the snapshot, which also ended the request or tool run.
   */
  async #takeSnapshot(): Promise<number | undefined> {
    const { crashTimes } = this.#options.scope;
    const crashCount = crashTimes.length;
    try {
      return await this.#options.takeSnapshot();
    } catch (error) {
      if (crashTimes.length > crashCount) return undefined;
      throw error;
    }
  }
}
