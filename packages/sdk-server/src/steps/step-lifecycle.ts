import { StepOutcome, type UserMessage } from "@midturn/protocol";
import type { HarnessError, Report, TokenUsage, TurnContext } from "../harness.js";
import { checkFinishReason, isFinalReason } from "./finish-reasons.js";
import { countToolRounds } from "./idempotency-key.js";
import { getOversizedInputError, getTruncationError, mayFillContextWindow } from "./input-size.js";
import { ModelRequest, type RequestPolicy } from "./model-request.js";
import { type ModelResponse, toPlainContent, toResponseReports } from "./model-response.js";
import type { OutputPart } from "./output-part.js";
import { PendingMessages } from "./pending-messages.js";
import type { ModelToolCall } from "./tool-call.js";
import { ToolRound } from "./tool-round.js";

/** A step whose response has ended. */
interface RespondedStep {
  readonly round: ToolRound;
  readonly usage?: TokenUsage | undefined;
  readonly finishReason?: string | undefined;
  /** Reports that share a commit with the end of the step. */
  readonly deferredReports: readonly Report[];
}

/**
 * The step state machine of one run. A step has an open `request`, is then a `respondedStep` whose tools run, and ends
 * with `endStep`. `StepEngine` documents the members that it exposes.
 */
export class StepLifecycle {
  readonly pending: PendingMessages;
  request: ModelRequest | undefined;
  respondedStep: RespondedStep | undefined;
  /** The calls of a resumed turn, until `replayToolCalls` returns them. */
  resumedCalls: readonly ModelToolCall[];
  failure: HarnessError | undefined;
  isFinal = false;
  isHistoryStale = true;
  wasCut = false;
  stepCount = 0;
  /** The number of retries since the last complete response. */
  retryCount = 0;
  #toolRoundCount: number | undefined;

  /** @param contextWindow - The configured context window, in tokens. */
  constructor(
    private readonly turn: TurnContext,
    readonly policy: RequestPolicy,
    private readonly contextWindow: number | undefined,
  ) {
    this.pending = new PendingMessages(turn.input);
    this.resumedCalls = turn.resumedCalls;
  }

  async replayToolCalls(): Promise<readonly ModelToolCall[] | undefined> {
    const calls = this.resumedCalls;
    if (calls.length === 0) return undefined;
    this.resumedCalls = [];
    this.stepCount++;
    this.isHistoryStale = true;
    this.respondedStep = { round: await this.#createToolRound(calls), deferredReports: [] };
    return calls;
  }

  async startRequest(takeSteers: boolean): Promise<AbortSignal> {
    await this.endStep({ takeSteers, startNext: true });
    this.wasCut = false;
    this.stepCount++;
    this.turn.signal.throwIfAborted();
    this.failure = getOversizedInputError(this.pending.messages, this.contextWindow);
    if (this.failure) {
      await this.turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED, refused: true });
      throw this.failure;
    }
    this.request = new ModelRequest(AbortSignal.any([this.turn.signal, this.turn.cutSignal]), this.policy);
    if (mayFillContextWindow(this.pending.messages, this.contextWindow)) this.request.bufferedOutput = [];
    this.pending.startRequest();
    return this.request.signal;
  }

  async acceptRequest(): Promise<void> {
    const request = this.request;
    request?.recordOutput();
    if (!request || request.isAccepted || request.bufferedOutput) return;
    if (request.engineError) throw request.engineError;
    const receipts = this.pending.takeReceipts();
    request.isAccepted = true;
    // The framework's history may still have a returned message, which must not reach a later request.
    this.isHistoryStale ||= receipts.some(({ type }) => type === "returned");
    if (receipts.length > 0) await this.turn.emit(...receipts);
  }

  async completeRequest(response: ModelResponse): Promise<void> {
    const finishReason = checkFinishReason(response.finishReason, response.toolCalls.length > 0);
    const request = this.getRequest();
    const usage = request.resolveUsage(response.usage);
    const { bufferedOutput } = request;
    const truncationError = bufferedOutput && getTruncationError(usage, this.contextWindow);
    if (truncationError) {
      request.engineError = truncationError;
      await this.failRequest(truncationError, { usage });
      throw truncationError;
    }
    request.bufferedOutput = undefined;
    await this.acceptRequest();
    for (const report of bufferedOutput ?? []) await this.turn.emit(report);
    for (const source of request.eventSources) await this.emitPart(request, source);
    await this.#storeResponse({ ...response, usage, finishReason });
  }

  async failRequest(cause: unknown, partialResponse?: Partial<ModelResponse>): Promise<void> {
    const request = this.request;
    if (!request) return;
    const { cutSignal, engineError, isAccepted } = request;
    const toolCalls = partialResponse?.toolCalls;
    const usage = request.resolveUsage(partialResponse?.usage);
    this.wasCut = cutSignal.aborted;
    this.isHistoryStale ||= this.wasCut;
    this.failure = this.wasCut ? undefined : request.toFailure(cause);
    if (this.wasCut && isAccepted && toolCalls && !this.turn.signal.aborted)
      return this.#storeResponse({ ...partialResponse, toolCalls, usage, finishReason: undefined });

    this.#closeRequest();
    const refused = engineError ? this.pending.listSentIds().length === 0 : request.wasRejected(this.failure);
    if (!refused) this.pending.recordExposure();
    const keepsOutput = this.turn.signal.aborted || (this.wasCut && isAccepted);
    const outcome = keepsOutput ? StepOutcome.CUT : StepOutcome.ABANDONED;
    await this.turn.emit({ type: "stepEnded", outcome, refused, usage });
  }

  async emitPart(request: ModelRequest, part: OutputPart): Promise<void> {
    // A framework can keep a generated file in its messages, but prompts built from the transcript omit it.
    this.isHistoryStale ||= part.type === "file";
    if (request.addPart(part)) await this.emitOutput(request, part);
  }

  async emitOutput(request: ModelRequest, report: Report): Promise<void> {
    if (request.isAccepted) request.recordOutput();
    else await this.acceptRequest();
    if (request.bufferedOutput) request.bufferedOutput.push(report);
    else await this.turn.emit(report);
  }

  async #storeResponse(response: ModelResponse): Promise<void> {
    const { toolCalls, usage, finishReason } = response;
    const { text } = this.getRequest();
    this.#closeRequest();
    this.retryCount = 0;
    this.isFinal = isFinalReason(finishReason);
    this.isHistoryStale ||= this.isFinal;
    // Providers reject a later request that contains an empty assistant message.
    if (!text.trim() && toolCalls.length === 0) this.isHistoryStale = true;
    this.pending.recordConversation([{ role: "assistant", content: toPlainContent(response, text) }]);

    const reports = toResponseReports(response, text);
    const runsTools = toolCalls.length > 0 && !this.isFinal;
    const round = await this.#createToolRound(runsTools ? toolCalls : []);
    // Calls must be stored before any tool runs.
    this.respondedStep = { round, usage, finishReason, deferredReports: runsTools ? [] : reports };
    if (runsTools) await this.turn.emit(...reports, { type: "usage", usage });
  }

  #closeRequest(): void {
    this.request?.close();
    this.request = undefined;
  }

  async #createToolRound(calls: readonly ModelToolCall[]): Promise<ToolRound> {
    if (calls.length === 0) return new ToolRound(this.turn, calls, 0);
    this.#toolRoundCount ??= await countToolRounds(this.turn);
    return new ToolRound(this.turn, calls, this.#toolRoundCount++);
  }

  /** Ends the open step in any state, and returns the steers that were taken. */
  async endStep({
    takeSteers = false,
    startNext = false,
  }: {
    takeSteers?: boolean;
    startNext?: boolean;
  } = {}): Promise<readonly UserMessage[]> {
    const { turn } = this;
    if (this.request) await this.failRequest(new Error("The response ended early."));
    const reports: Report[] = [];
    if (this.respondedStep) {
      const { round, usage, finishReason, deferredReports } = this.respondedStep;
      await round.settle(this.wasCut || turn.signal.aborted);
      this.respondedStep = undefined;
      this.isHistoryStale ||= round.hasDivergentResults;
      const isCut = this.wasCut || round.hasSkippedCalls || turn.signal.aborted;
      const outcome = isCut ? StepOutcome.CUT : StepOutcome.FINISHED;
      reports.push(...deferredReports, { type: "stepEnded", outcome, finishReason, usage });
    }
    // Submitted together, so that they share one commit.
    const [, steers] = await Promise.all([
      reports.length > 0 && turn.emit(...reports),
      takeSteers ? turn.take() : [],
      startNext && turn.emit({ type: "stepStarted" }),
    ]);
    this.pending.messages.push(...steers);
    return steers;
  }

  getRequest(): ModelRequest {
    if (!this.request) throw new Error("No request is open: call startRequest() first.");
    return this.request;
  }
}
