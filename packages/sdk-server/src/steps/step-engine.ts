import { setTimeout } from "node:timers/promises";
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { ToolOutcome } from "@midturn/protocol";
import type { HarnessError, TurnContext } from "../harness.js";
import { attributeMessages } from "./attribution.js";
import type { Compactor } from "./compactor.js";
import { type HostTool, toHostTools } from "./host-tools.js";
import type { ModelResponse } from "./model-response.js";
import type { RequestNormalizer } from "./normalization/index.js";
import type { OutputPart } from "./output-part.js";
import { buildPrompt, type PromptOptions, toUserMessage } from "./prompt.js";
import { getRetryDelayMs } from "./provider-errors.js";
import type { StepLifecycle } from "./step-lifecycle.js";
import type { SummaryModel } from "./summarizer.js";
import type { ModelToolCall } from "./tool-call.js";
import type { ToolInvocation, ToolRound } from "./tool-round.js";
import type { ToolContent } from "./tools/tool-content.js";
import type { TurnTools } from "./tools/tool-registry.js";

/**
 * A driver's interface to the steps of one call of `Harness.run`. For each step, a driver calls:
 *
 * 1. `takeSteers` and `buildPrompt`, for the messages;
 * 2. `startRequest`, `observeRequest`, `appendOutput`, and then `completeRequest` or `failRequest`;
 * 3. `runTool` and `reportToolResult` for each call, or `runToolCalls`.
 *
 * A step ends when the next one begins, or when the driver returns.
 */
export class StepEngine {
  /** Maximum number of consecutive retries. A driver can replace it with its framework's own setting. */
  maxRetries: number;

  constructor(
    readonly turn: TurnContext,
    /** The registered tools: those of the driver and of the MCP servers. */
    readonly tools: TurnTools,
    /** Makes requests valid for their model. The harness's sessions share it. */
    readonly normalizer: RequestNormalizer,
    private readonly compactor: Compactor | undefined,
    private readonly lifecycle: StepLifecycle,
  ) {
    this.maxRetries = lifecycle.policy.maxRetries;
  }

  /** Whether the framework's messages differ from the transcript, and must be replaced by `buildPrompt`. */
  get isHistoryStale(): boolean {
    return this.lifecycle.isHistoryStale;
  }

  /** The error of the latest request, if it failed and was not cut. */
  get failure(): HarnessError | undefined {
    return this.lifecycle.failure;
  }

  /** Whether a steer or a stop aborted the latest request. */
  get wasCut(): boolean {
    return this.lifecycle.wasCut;
  }

  /** Whether the latest response was truncated or filtered. The turn then runs no tool and sends no request. */
  get isFinal(): boolean {
    return this.lifecycle.isFinal;
  }

  /** The signal that `startRequest` returned. @throws Error if no request is open. */
  get requestSignal(): AbortSignal {
    return this.lifecycle.getRequest().signal;
  }

  /** The open request's latest HTTP response, if it is an error. */
  get errorResponse(): { readonly responseBody: string } | undefined {
    return this.lifecycle.request?.http.errorResponse;
  }

  /** The text that the open request has streamed so far. */
  get responseText(): string {
    return this.lifecycle.request?.text ?? "";
  }

  /** The open step's tool calls, or `undefined` until its response is complete. */
  get toolCalls(): readonly ModelToolCall[] | undefined {
    return this.lifecycle.respondedStep?.round.calls;
  }

  /** Sets the model that writes summaries for compaction. Call it as early in `drive` as the model is known. */
  setSummaryModel(model: SummaryModel): void {
    if (this.compactor) this.compactor.model = model;
  }

  /** Returns the transcript, compacted if that is due, followed by every taken message that has no receipt yet. */
  async buildPrompt(options?: PromptOptions): Promise<LanguageModelV4Prompt> {
    if (!this.lifecycle.request) await this.#compactIfDue();
    this.lifecycle.isHistoryStale = false;
    const prompt = await buildPrompt(this.turn, this.lifecycle.pending.messages, options);
    this.lifecycle.pending.recordConversation(prompt, { replaces: true });
    return prompt;
  }

  /** Ends the open step, and takes the waiting steers. Append them to the framework's messages. */
  async takeSteers(): Promise<LanguageModelV4Prompt> {
    if (this.lifecycle.resumedCalls.length > 0 || this.lifecycle.isFinal) return [];
    const steers = await this.lifecycle.endStep({ takeSteers: true });
    if (await this.compactor?.isDue(this.lifecycle.pending.messages)) this.lifecycle.isHistoryStale = true;
    const attributedSteers = await attributeMessages(this.turn, steers);
    // Once a conversation has an attribution tag, forged tags in earlier messages are escaped too.
    this.lifecycle.isHistoryStale ||= attributedSteers.some((steer, index) => steer !== steers[index]);
    const messages = await Promise.all(attributedSteers.map((steer) => toUserMessage(this.turn, steer)));
    this.lifecycle.pending.recordConversation(messages);
    return messages;
  }

  /**
   * Returns, once, the calls that were awaiting approval when the turn was resumed. Call this before each
   * request. If it returns calls, pass them to the framework as the model's response, and send no request.
   */
  async replayToolCalls(): Promise<readonly ModelToolCall[] | undefined> {
    return this.lifecycle.replayToolCalls();
  }

  /**
   * Ends the open step, and starts the next.
   *
   * @param options.takeSteers - Also takes the waiting steers, in the same commit. Call `buildPrompt` afterwards.
   * @returns The signal on which the request must be aborted: for a steer, a stop or a timeout.
   * @throws If the turn is stopping or has reached its step limit, or if `isFinal`.
   */
  async startRequest(options: { takeSteers?: boolean } = {}): Promise<AbortSignal> {
    const { takeSteers = false } = options;
    if (this.lifecycle.isFinal)
      throw new Error("The turn has ended, because a response was truncated or filtered.");
    if (takeSteers) await this.#compactIfDue();
    return this.lifecycle.startRequest(takeSteers);
  }

  /**
   * Calls `send`, which sends the open request with a provider's client. For each `fetch` inside it, the engine's
   * timeouts replace Node's limits of 300 s, and `failRequest` reads the error response itself.
   */
  sendRequest<Result>(send: () => Result): Result {
    return this.lifecycle.getRequest().http.run(send);
  }

  /**
   * Records what the open request contains after user hooks. Only a message that is in every observation gets
   * a receipt. Call it with the framework's final messages, and again with the HTTP body if that is available.
   *
   * @param request - Any acyclic value that contains the messages as objects with a `role`. A user message can carry
   * its `messageId`, which identifies it after a rewrite and among equal texts.
   * @param options.acceptsEdits - Accepts any new text under a `messageId`, for a framework's stored history.
   * @throws HarnessError if hooks removed all of the run's input from the request.
   */
  observeRequest(request: unknown, options: { acceptsEdits?: boolean } = {}): void {
    const openRequest = this.lifecycle.getRequest();
    openRequest.engineError ??= this.lifecycle.pending.observeRequest(request, options.acceptsEdits);
    if (openRequest.engineError) throw openRequest.engineError;
  }

  /**
   * Reads the usage and the cited web pages in a raw stream event of the provider. After a call, a count of 0 in
   * `ModelResponse.usage` is stored only if an event has it: client libraries substitute 0 for an omitted count.
   */
  observeEvent(event: unknown): void {
    this.lifecycle.request?.observeEvent(event);
  }

  /**
   * Reports model output, such as a part of a tool call, and restarts the idle timeout. The first call delivers
   * the pending messages that the request contains, and returns the others to the host. `appendOutput` and
   * `completeRequest` call this. Headers, metadata and keep-alives are not output: a rejection can follow them.
   *
   * @throws Error if messages are pending and `observeRequest` was not called.
   */
  async acceptRequest(): Promise<void> {
    await this.lifecycle.acceptRequest();
  }

  /** Reports a delta of the open request's response. An empty one is ignored. */
  async appendOutput(type: "text" | "reasoning", text: string): Promise<void> {
    if (!this.lifecycle.request || !text) return;
    if (type === "text") this.lifecycle.request.text += text;
    await this.lifecycle.emitOutput(this.lifecycle.request, { type, text });
  }

  /** Reports a source, a file or data of the open request's response. A repeated URL is ignored. */
  async appendPart(part: OutputPart): Promise<void> {
    if (this.lifecycle.request) await this.lifecycle.emitPart(this.lifecycle.request, part);
  }

  /**
   * Stores a response that has ended. Its tools may run once this resolves, unless it sets `isFinal`.
   *
   * @throws If the finish reason is an error, or the server truncated the prompt. Pass that to `failRequest`, like any other error.
   */
  async completeRequest(response: ModelResponse): Promise<void> {
    await this.lifecycle.completeRequest(response);
  }

  /**
   * Ends a step whose request failed or was aborted, and sets `failure` or `wasCut`.
   *
   * @param cause - The error of a provider's client, or an object with `statusCode`, `message` and `responseHeaders`.
   * @param partialResponse - Its usage is always stored. The rest is stored if a steer cut the response, and its
   * calls are then reported as skipped.
   */
  async failRequest(cause: unknown, partialResponse?: Partial<ModelResponse>): Promise<void> {
    await this.lifecycle.failRequest(cause, partialResponse);
  }

  /**
   * Waits for the backoff after `failure`. The engine does this itself if `drive` returns while `failure` is set.
   *
   * @returns Whether to send the request again: `false` if the failure is permanent or `maxRetries` is reached.
   * @throws If `turn.signal` aborts.
   */
  async waitForRetry(): Promise<boolean> {
    const failure = this.lifecycle.failure;
    if (!failure || this.lifecycle.retryCount >= this.maxRetries) return false;
    const delayMs = getRetryDelayMs(failure, this.lifecycle.retryCount);
    if (delayMs === undefined) return false;
    const value = { attempt: ++this.lifecycle.retryCount, delayMs, cause: failure.message };
    await this.turn.emit({ type: "custom", name: "loop.retry", value });
    await setTimeout(delayMs, undefined, { signal: this.turn.signal });
    return true;
  }

  /** Returns the registered tools. One whose name is in `reservedNames` gets the prefix `mcp_`. */
  getHostTools(reservedNames: readonly string[] = []): HostTool[] {
    return toHostTools(this.tools, reservedNames, () => this.#getToolRound());
  }

  /** Runs all of the open step's calls with the registered tools. @throws If `turn.signal` aborts. */
  async runToolCalls(): Promise<void> {
    await this.#getToolRound().runAll(this.tools);
  }

  /**
   * Runs a call of one of the framework's own tools, after approval if that is required. Inside `execute`,
   * `getIdempotencyKey` returns the call's key. Report the result or the error with `reportToolResult`.
   *
   * @throws If the call is denied, is skipped or has already started, and whatever `execute` throws.
   */
  async runTool<Result>(invocation: ToolInvocation, execute: () => Promise<Result>): Promise<Result> {
    return this.#getToolRound().runTool(invocation, execute);
  }

  /**
   * Checks a call again, for a framework whose hooks can change it inside the `execute` of `runTool`. A changed
   * call needs its own approval.
   *
   * @throws If the call must not run.
   */
  async authorizeTool(invocation: ToolInvocation): Promise<void> {
    await this.#getToolRound().authorizeTool(invocation);
  }

  /**
   * Stores a call's result, truncated to 200,000 characters. Later results for the same call are ignored.
   *
   * @param structuredOutput - A JSON value for clients, which the model does not read.
   */
  async reportToolResult(
    callId: string,
    outcome: ToolOutcome,
    output: ToolContent,
    structuredOutput?: unknown,
  ): Promise<void> {
    await this.lifecycle.respondedStep?.round.reportResult(callId, { outcome, output, structuredOutput });
  }

  async #compactIfDue(): Promise<void> {
    if (!this.compactor?.contextWindow || this.lifecycle.resumedCalls.length > 0 || this.lifecycle.isFinal)
      return;
    await this.lifecycle.endStep();
    await this.compactor.compactIfDue(this.lifecycle.pending.messages);
  }

  #getToolRound(): ToolRound {
    if (!this.lifecycle.respondedStep) throw new Error("No tool call is open: call completeRequest() first.");
    return this.lifecycle.respondedStep.round;
  }
}
