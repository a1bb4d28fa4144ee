import { EventEmitter, once, setMaxListeners } from "node:events";
import { create } from "@bufbuild/protobuf";
import type { UserMessage } from "@midturn/protocol";
import {
  type ActRequest,
  type Assignment,
  type Lease,
  type Outcome,
  type Signals,
  SignalsSchema,
  type Report as WireReport,
} from "@midturn/protocol/worker";
import type { Harness, HistoryEntry, InputResult, Report, TurnContext } from "@midturn/sdk-server";
import { callWithRetry, type RetryOptions, type WorkerClient } from "./client.js";
import { fromWireQuestion, fromWireResult, toWireQuestion } from "./input-wire.js";
import { captureOutcome, createReportEncoder, fromWireEntry, getAssignmentFields } from "./wire.js";

/** The number of buffered reports above which the `emit` of a delta applies back-pressure. */
const maxUnsentReports = 1024;
/** How long `requestTurn` retries while the host is unreachable. */
const turnRequestTimeoutMs = 60_000;

interface ReportBatch extends Pick<ActRequest, "sequence" | "reports" | "next"> {
  readonly taken: Promise<UserMessage[]>;
}

/** The worker side of one assignment: a `TurnContext` whose operations are RPCs to the host. */
export class RemoteTurn {
  /** Aborts when the assignment has ended or its lease is lost. */
  readonly #finishController = new AbortController();
  readonly #stopController = new AbortController();
  #cutController = new AbortController();
  readonly #retryOptions: RetryOptions;
  readonly #encodeReport = createReportEncoder();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #signals = create(SignalsSchema);
  #sequence = 0;
  /** The batch that has not been sent yet, and can accept more reports. */
  #openBatch: ReportBatch | undefined;
  #lastBatch: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly client: WorkerClient,
    private readonly assignment: Assignment,
    private readonly lease: Lease,
  ) {
    setMaxListeners(0, this.#finishController.signal, this.#stopController.signal);
    this.#retryOptions = {
      token: lease.token,
      signal: this.#finishController.signal,
      timeoutMs: lease.durationMs,
    };
    this.#finishController.signal.addEventListener("abort", () => this.#stopController.abort());
  }

  /**
   * Runs `harness`, and returns its outcome once all its reports are stored. If the lease is lost or
   * `shutdownSignal` aborts, the run is fenced: it is aborted, and none of its later reports reach the host.
   */
  async run(harness: Harness, shutdownSignal: AbortSignal): Promise<{ outcome: Outcome; isFenced: boolean }> {
    setMaxListeners(0, shutdownSignal);
    shutdownSignal.addEventListener("abort", () => this.#finishController.abort(), {
      signal: this.#finishController.signal,
    });
    void this.#pollSignals();
    const outcome = await captureOutcome(() => harness.run(this.#createContext()));
    await this.#lastBatch;
    const isFenced = this.#finishController.signal.aborted;
    this.#finishController.abort();
    return { outcome, isFenced };
  }

  #createContext(): TurnContext {
    const getCutSignal = () => this.#cutController.signal;
    const approvalSequences = new Map<string, number>();
    const getApprovalResult = (callId: string) => this.#signals.approvals[approvalSequences.get(callId) ?? 0];
    return {
      ...getAssignmentFields(this.assignment),
      signal: this.#stopController.signal,
      get cutSignal() {
        return getCutSignal();
      },
      history: (options) => this.#readHistory(options?.skipSummarized),
      file: async (fileId) =>
        (await callWithRetry(this.#retryOptions, (options) => this.client.readFile({ fileId }, options)))
          .data,
      emit: (...reports) => this.#emit(reports),
      take: () => this.#enqueueReports([], { case: "take", value: true }).taken,
      waitForSteer: () => this.#waitUntil(({ steerWaiting }) => steerWaiting),
      approve: async (callId) => {
        const { sequence, taken } = this.#enqueueReports([], { case: "approve", value: callId });
        approvalSequences.set(callId, sequence);
        await taken;
        return (
          (await this.#waitUntil(() => getApprovalResult(callId) !== undefined)) &&
          getApprovalResult(callId)?.approved === true
        );
      },
      denialOf: (callId) => {
        const { denial = "The tool was not run.", hasNote = false } = getApprovalResult(callId) ?? {};
        return { output: denial, hasNote };
      },
      requestInput: async (callId, request) => {
        const question = toWireQuestion(callId, request);
        const { sequence, taken } = this.#enqueueReports([], { case: "requestInput", value: question });
        await taken;
        return this.#waitForInputResult(sequence, callId);
      },
      resumeInput: (callId) => {
        const question = this.assignment.resumedInputs.find((resumed) => resumed.callId === callId);
        return question && { ...fromWireQuestion(question), result: this.#waitForInputResult(0, callId) };
      },
      requestTurn: (context) => this.#requestTurn(context?.toWellFormed()),
    };
  }

  async #waitForInputResult(sequence: number, callId: string): Promise<InputResult> {
    const findResult = () =>
      this.#signals.inputResults.find((result) => result.sequence === sequence && result.callId === callId);
    await this.#waitUntil(() => findResult() !== undefined);
    return fromWireResult(findResult()?.result);
  }

  async #requestTurn(context: string | undefined): Promise<void> {
    const token = this.assignment.sessionToken;
    if (!token)
      throw new Error('requestTurn requires the feature "agent_turns" in the agent\'s capabilities.');
    const requestId = crypto.randomUUID();
    const retryOptions = { ...this.#retryOptions, token, signal: AbortSignal.timeout(turnRequestTimeoutMs) };
    await callWithRetry(retryOptions, (options) => this.client.requestTurn({ requestId, context }, options));
  }

  #emit(reports: Report[]): Promise<void> {
    const batch = this.#enqueueReports(reports.map(this.#encodeReport));
    const hasOnlyDeltas = reports.every(({ type }) => type === "text" || type === "reasoning");
    if (hasOnlyDeltas && !this.#finishController.signal.aborted && batch.reports.length < maxUnsentReports)
      return Promise.resolve();
    const reportsStored = batch.taken.then(() => {});
    reportsStored.catch(() => {});
    return reportsStored;
  }

  // Batches are sent one at a time to preserve their order. Reports accumulate in the meantime.
  #enqueueReports(reports: WireReport[], next?: ActRequest["next"]): ReportBatch {
    if (!this.#openBatch) {
      const batch: ReportBatch = {
        sequence: ++this.#sequence,
        reports: [],
        next: { case: undefined },
        taken: this.#lastBatch.then(() => this.#sendBatch(batch)),
      };
      this.#lastBatch = batch.taken.catch(() => {});
      this.#openBatch = batch;
    }
    const batch = this.#openBatch;
    batch.reports.push(...reports);
    if (next) {
      batch.next = next;
      this.#openBatch = undefined;
    }
    return batch;
  }

  async #sendBatch(batch: ReportBatch): Promise<UserMessage[]> {
    if (this.#openBatch === batch) this.#openBatch = undefined;
    const { taken, signals } = await callWithRetry(this.#retryOptions, (options) =>
      this.client.act(batch, options),
    );
    this.#applySignals(signals);
    return taken;
  }

  async *#readHistory(skipSummarized = false): AsyncIterable<HistoryEntry> {
    // Buffered completely, because a retry cannot resume in the middle.
    yield* await callWithRetry(this.#retryOptions, async (options) => {
      const history: HistoryEntry[] = [];
      for await (const { entries } of this.client.readHistory({ skipSummarized }, options))
        history.push(...entries.map(fromWireEntry));
      return history;
    });
  }

  async #pollSignals(): Promise<void> {
    // If the host is unreachable for a whole lease duration, it has reassigned the turn.
    const expiryTimer = setTimeout(() => this.#finishController.abort(), this.lease.durationMs);
    try {
      for (;;) {
        const { signals } = await callWithRetry(this.#retryOptions, (options) =>
          this.client.poll({ known: this.#signals }, options),
        );
        this.#applySignals(signals);
        expiryTimer.refresh();
      }
    } catch {
      clearTimeout(expiryTimer);
      this.#finishController.abort();
    }
  }

  #applySignals(signals: Signals | undefined): void {
    if (!signals || signals.version < this.#signals.version) return;
    this.#signals = signals;
    if (signals.stop) this.#stopController.abort();
    if (signals.cut) this.#cutController.abort();
    else if (this.#cutController.signal.aborted) this.#cutController = new AbortController();
    this.#changes.emit("change");
  }

  async #waitUntil(condition: (signals: Signals) => boolean): Promise<boolean> {
    const { signal } = this.#stopController;
    while (!signal.aborted && !condition(this.#signals))
      await once(this.#changes, "change", { signal }).catch(() => {});
    return !signal.aborted;
  }
}
