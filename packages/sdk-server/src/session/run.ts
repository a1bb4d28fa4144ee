import { create } from "@bufbuild/protobuf";
import {
  type Failure,
  FailureSchema,
  getUnansweredCalls,
  MessageState,
  type UserMessage,
} from "@midturn/protocol";
import {
  HarnessError,
  HarnessLostError,
  type HistoryEntry,
  type InputQuery,
  type InputResult,
  type ResumedInput,
  type TurnContext,
} from "../harness.js";
import type { HostLimits } from "../limits.js";
import { describeError, type Logger } from "../logger.js";
import type { EntryRecord } from "../records.js";
import { getMessage } from "../records.js";
import { createNotFoundError } from "../refusal.js";
import { getDenial } from "../rules/approvals.js";
import type { Finish, RunId } from "../rules/commands.js";
import { isCurrentRun } from "../rules/decide.js";
import { findPendingInput, toInputResult } from "../rules/inputs.js";
import { fillDefaultOptions } from "../rules/options.js";
import type { SessionState } from "../rules/state.js";
import { canTake, shouldCutStream } from "../rules/take.js";
import type { Lease, SessionKey, Store } from "../store/store.js";
import type { LocalAgent } from "./agents.js";
import type { BatchOperation } from "./batch.js";
import { createHistoryReader } from "./history.js";
import { LeaseGuard } from "./lease-guard.js";
import { OutputMeter } from "./output-meter.js";
import { parseInputQuery } from "./report-schema.js";
import { Reporter, type ReportSink } from "./reporter.js";

/** The host services that a run uses. */
export interface RunHost {
  readonly store: Store;
  readonly logger: Logger;
  readonly limits: HostLimits;
  readonly stopDeadlineMs: number;
  /** Runs `operation` in a session's next batch, and loads the session if it was unloaded. */
  submit<Result>(key: SessionKey, operation: BatchOperation<Result>): Promise<Result>;
}

/** The session that a run belongs to. */
export interface RunSession extends ReportSink {
  readonly host: RunHost;
  readonly key: SessionKey;
}

/** One call of `Harness.run`. It converts the harness's calls to commands, and state changes to abort signals. */
export class Run {
  readonly #id: RunId;
  readonly #agent: LocalAgent;
  readonly #leaseGuard: LeaseGuard;
  readonly #reporter: Reporter;
  readonly #abortController = new AbortController();
  #cutController = new AbortController();
  #stopTimer: NodeJS.Timeout | undefined;
  #waiters: (() => void)[] = [];

  constructor(
    private readonly session: RunSession,
    agent: LocalAgent,
    /** The last committed state that this run has observed. */
    public state: SessionState,
    /** The lease that this host had before the transaction that started this run. */
    lease: Lease | undefined,
  ) {
    this.#id = { turnId: state.turn?.id ?? "", number: state.run?.number ?? 0 };
    this.#agent = agent;
    this.#leaseGuard = new LeaseGuard(session.host.store.cluster, lease, () => this.#reporter.verifyRun());
    const meter = new OutputMeter(session.host.limits.maxStepCharacters, (message) =>
      this.#handleOverflow(message),
    );
    this.#reporter = new Reporter(session, this.#id, meter, this.#leaseGuard);
    const turn = this.#createTurnContext();
    queueMicrotask(() => void this.#callHarness(turn));
  }

  /** Whether the session's turn still belongs to this run. */
  isCurrent(state: SessionState): boolean {
    return isCurrentRun(state, this.#id);
  }

  /** Updates the run's signals and waiters for a newly committed state. */
  observeState(state: SessionState): void {
    this.state = state;
    const { stopping, step } = state.turn ?? {};
    if (stopping && !(stopping.graceful && step)) {
      this.#stopTimer ??= setTimeout(
        () => this.#finishRun({ timedOut: true }),
        this.session.host.stopDeadlineMs,
      );
      this.#abortController.abort();
    }
    if (shouldCutStream(state, this.#agent)) this.#cutController.abort();
    else if (this.#cutController.signal.aborted) this.#cutController = new AbortController();
    this.#notifyWaiters();
  }

  /** Aborts the run and rejects its further reports, whether or not the harness has returned. */
  abort(): void {
    clearTimeout(this.#stopTimer);
    this.#reporter.close();
    this.#abortController.abort();
    this.#notifyWaiters();
  }

  /** The fields that identify this turn in log records. */
  get #logFields(): Record<string, string> {
    return { ...this.session.key, turnId: this.#id.turnId };
  }

  async #callHarness(turn: TurnContext): Promise<void> {
    try {
      await this.#leaseGuard.check();
      await this.#agent.harness.run(turn);
      this.#finishRun({});
    } catch (error) {
      if (error instanceof HarnessLostError)
        this.#reporter.submitFinalCommand({ type: "lost", run: this.#id });
      else
        this.#finishRun({
          failure: this.#abortController.signal.aborted ? undefined : this.#toFailure(error),
        });
    }
  }

  #finishRun(outcome: Omit<Finish, "type">): void {
    this.#reporter.submitFinalCommand({ type: "finish", run: this.#id, ...outcome });
  }

  #handleOverflow(message: string): void {
    this.session.host.logger.warn(this.#logFields, message);
    this.#finishRun({ failure: create(FailureSchema, { code: "harness_error", message }), timedOut: true });
    this.abort();
  }

  #toFailure(error: unknown): Failure {
    const { logger } = this.session.host;
    if (error instanceof HarnessError) {
      const { code, message } = error;
      logger.warn({ ...this.#logFields, code }, "A turn failed.");
      return create(FailureSchema, {
        code,
        message: message.toWellFormed(),
        retryable: code === "provider_unavailable",
      });
    }
    logger.error({ ...this.#logFields, error: describeError(error) }, "A harness threw.");
    return create(FailureSchema, {
      code: "harness_error",
      message: "The harness failed. See the host's log for the cause.",
    });
  }

  #createTurnContext(): TurnContext {
    const { turn, queue, saved, logId, run } = this.state;
    const readHistory = createHistoryReader(run?.startSequence ?? 0, (query) =>
      this.#awaitStoreRead(this.session.host.store.listEntries(logId, query)),
    );
    const sender = turn?.sender ?? "";
    const options = fillDefaultOptions(turn?.options ?? {}, this.#agent.capabilities);
    const getCutSignal = () => this.#cutController.signal;
    return {
      ...this.session.key,
      turnId: this.#id.turnId,
      sender,
      options,
      input: queue.filter(({ state }) => state === MessageState.PROCESSING),
      resumedCalls: turn?.step ? getUnansweredCalls(turn.step) : [],
      saved,
      signal: this.#abortController.signal,
      get cutSignal() {
        return getCutSignal();
      },
      history: (options) => this.#iterateHistory(readHistory(options?.skipSummarized)),
      file: async (id) =>
        (await this.#awaitStoreRead(this.session.host.store.getFile(logId, id))) ??
        Promise.reject(createNotFoundError("file", id)),
      emit: (...reports) => this.#reporter.emit(reports),
      take: () => this.#takeSteers(),
      waitForSteer: () => this.#waitUntil((state) => canTake(state, this.#agent)),
      approve: (callId) => this.#requestApproval(callId),
      denialOf: (callId) => getDenial(this.state, callId),
      requestInput: (callId, query) => this.#requestInput(callId, query),
      resumeInput: (callId) => this.#resumeInput(callId),
      requestTurn: async (context) => {
        const command = { type: "requestTurn", sender, options, context: context?.toWellFormed() } as const;
        await this.session.host.submit(this.session.key, (batch) => batch.apply(command));
      },
    };
  }

  async *#iterateHistory(pages: AsyncIterable<readonly EntryRecord[]>): AsyncIterable<HistoryEntry> {
    for await (const page of pages) {
      for (const { entry, providerData } of page) {
        // Later entries were written by a host that took over the turn, and may contain this run's input.
        if (entry && entry.sequence <= this.state.sequence)
          yield { entry: entry.entry, sequence: entry.sequence, providerData };
      }
    }
  }

  // A store failure does not fail the turn, which is recovered as after a crash.
  async #awaitStoreRead<Value>(readPromise: Promise<Value>): Promise<Value> {
    const value = await readPromise.catch((error) => {
      const fields = { ...this.#logFields, error: describeError(error) };
      this.session.host.logger.error(fields, "A turn could not read the store.");
      this.#reporter.submitFinalCommand({ type: "lost", run: this.#id });
      this.abort();
      throw error;
    });
    await this.#leaseGuard.check();
    return value;
  }

  async #takeSteers(): Promise<UserMessage[]> {
    const { messages } = await this.#reporter.submitCommand({ type: "take", run: this.#id });
    return [...messages.values()].map(getMessage).filter(({ state }) => state === MessageState.PROCESSING);
  }

  async #requestApproval(callId: string): Promise<boolean> {
    await this.#reporter.submitCommand({ type: "requestApproval", run: this.#id, callId });
    const isResolved = await this.#waitUntil(
      ({ turn }) => !turn?.approvals.some(({ call }) => call?.id === callId),
    );
    if (!isResolved || !this.state.run?.approvedCallIds.includes(callId)) return false;
    const { state } = await this.#reporter.submitCommand({ type: "beginCall", run: this.#id, callId });
    return !state.turn?.step?.results.some((result) => result.callId === callId);
  }

  async #requestInput(callId: string, query: InputQuery): Promise<InputResult> {
    await this.#reporter.submitCommand({
      type: "requestInput",
      run: this.#id,
      callId,
      ...parseInputQuery(query),
    });
    return this.#consumeInput(callId);
  }

  #resumeInput(callId: string): ResumedInput | undefined {
    const input = findPendingInput(this.state, callId);
    if (!input) return undefined;
    const result = this.#consumeInput(callId);
    // The harness may abort before it awaits `result`.
    result.catch(() => {});
    return {
      prompt: input.prompt || undefined,
      schema: JSON.parse(input.schema),
      state: input.state,
      result,
    };
  }

  async #consumeInput(callId: string): Promise<InputResult> {
    const isResolved = await this.#waitUntil(
      ({ turn }) => !turn?.inputRequests.some(({ call }) => call?.id === callId),
    );
    if (!isResolved) return { type: "cancelled" };
    const { consumedAnswer } = await this.#reporter.submitCommand({
      type: "consumeInput",
      run: this.#id,
      callId,
    });
    return toInputResult(consumedAnswer);
  }

  /** Resolves to true when the committed state satisfies `condition`, or to false if the run is aborted first. */
  async #waitUntil(condition: (state: SessionState) => boolean): Promise<boolean> {
    while (!this.#abortController.signal.aborted) {
      if (condition(this.state)) return true;
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
    return false;
  }

  #notifyWaiters(): void {
    for (const resolve of this.#waiters.splice(0)) resolve();
  }
}
