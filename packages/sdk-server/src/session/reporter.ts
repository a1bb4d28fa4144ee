import type { Report } from "../harness.js";
import type { HarnessCommand, RunId } from "../rules/commands.js";
import { createFencedRunError, isCurrentRun } from "../rules/decide.js";
import type { Decision } from "../rules/state.js";
import { createSurrogateBuffer } from "../surrogate-buffer.js";
import type { Batch, BatchOperation } from "./batch.js";
import type { LeaseGuard } from "./lease-guard.js";
import { estimateCommandLength, type OutputMeter } from "./output-meter.js";
import { parseReport } from "./report-schema.js";

/** Maximum characters in one merged delta, and maximum uncommitted characters before `emit` applies backpressure. */
const maxDeltaLength = 32 * 1024;

/** The session that a reporter submits to. */
export interface ReportSink {
  submitForHarness<Result>(operation: BatchOperation<Result>): Promise<Result>;
}

type Delta = Extract<Report, { type: "text" | "reasoning" }>;

interface MergedDelta {
  readonly type: Delta["type"];
  chunks: string[];
  length: number;
  stored: Promise<void>;
}

const resolvedPromise = Promise.resolve();

/** Submits one run's reports to its session in order, and merges adjacent uncommitted deltas. */
export class Reporter {
  /** The last submitted delta, while more text can be merged into it. */
  #mergeableDelta: MergedDelta | undefined;
  readonly #joinSurrogates = createSurrogateBuffer();
  #uncommittedLength = 0;
  #isClosed = false;
  #rejection: Promise<never> | undefined;

  constructor(
    private readonly session: ReportSink,
    private readonly run: RunId,
    private readonly meter: OutputMeter,
    private readonly leaseGuard: LeaseGuard,
  ) {}

  /** Implements `TurnContext.emit`. A harness may ignore the promise: its rejection is marked as handled. */
  emit(reports: readonly Report[]): Promise<void> {
    if (this.#isClosed) return this.#rejectReport();
    const [firstReport] = reports;
    if (reports.length === 1 && isDelta(firstReport)) return this.#emitDelta(firstReport);
    return markHandled(this.#emitAll(reports));
  }

  /** Submits a command after all earlier reports. Resolves after the commit and the lease check. */
  async submitCommand(command: HarnessCommand): Promise<Decision> {
    const length = estimateCommandLength(command);
    if (this.#isClosed || !this.meter.enqueue(length, 1)) return this.#rejectReport();
    this.#mergeableDelta = undefined;
    const decision = await this.session
      .submitForHarness((batch) => this.#applyCommand(batch, command, length))
      .finally(() => this.meter.dequeue(length));
    await this.leaseGuard.check();
    return decision;
  }

  /** Rejects unless a new transaction shows that the session's turn still belongs to this run. */
  async verifyRun(): Promise<void> {
    if (this.#isClosed) return this.#rejectReport();
    const isCurrent = await this.session.submitForHarness(async ({ state }) => isCurrentRun(state, this.run));
    if (!isCurrent) return this.#rejectReport();
  }

  /** Submits the run's final command, which is exempt from the output limits. */
  submitFinalCommand(command: HarnessCommand): void {
    if (this.#isClosed) return;
    this.#mergeableDelta = undefined;
    // It is rejected only if the run is no longer current, in which case its outcome is irrelevant.
    markHandled(this.session.submitForHarness((batch) => batch.apply(command)));
  }

  /** Rejects all further reports. */
  close(): void {
    this.#isClosed = true;
  }

  /** Returns one shared promise, so that a harness that keeps reporting allocates nothing more. */
  #rejectReport(): Promise<never> {
    this.#rejection ??= markHandled(Promise.reject(createFencedRunError(this.run)));
    return this.#rejection;
  }

  #applyCommand(batch: Batch, command: HarnessCommand, length: number): Promise<Decision> {
    return this.meter.admitToStep(batch.state, length) ? batch.apply(command) : this.#rejectReport();
  }

  async #emitAll(reports: readonly Report[]): Promise<void> {
    await this.submitCommand({ type: "report", run: this.run, reports: reports.map(parseReport) });
  }

  #emitDelta({ type, text }: Delta): Promise<void> {
    const completeText = this.#joinSurrogates(text);
    if (!completeText) return resolvedPromise;
    const mergeableDelta =
      this.#mergeableDelta?.type === type && this.#mergeableDelta.length < maxDeltaLength
        ? this.#mergeableDelta
        : undefined;
    if (!this.meter.enqueue(completeText.length, mergeableDelta ? 0 : 1)) return this.#rejectReport();
    const delta = mergeableDelta ?? this.#submitDelta(type);
    delta.chunks.push(completeText);
    delta.length += completeText.length;
    // Many small strings use far more memory than one joined string.
    if (delta.chunks.length >= 1024) delta.chunks = [delta.chunks.join("")];
    this.#uncommittedLength += completeText.length;
    return this.#uncommittedLength < maxDeltaLength ? resolvedPromise : delta.stored;
  }

  #submitDelta(type: Delta["type"]): MergedDelta {
    const delta: MergedDelta = { type, chunks: [], length: 0, stored: resolvedPromise };
    const stored = this.session.submitForHarness(async (batch) => {
      if (this.#mergeableDelta === delta) this.#mergeableDelta = undefined;
      const reports = [{ type, text: delta.chunks.join("").toWellFormed() }];
      await this.#applyCommand(batch, { type: "report", run: this.run, reports }, delta.length);
    });
    delta.stored = markHandled(
      stored.finally(() => {
        this.#uncommittedLength -= delta.length;
        this.meter.dequeue(delta.length);
      }),
    );
    this.#mergeableDelta = delta;
    return delta;
  }
}

function isDelta(report: Report | undefined): report is Delta {
  return (report?.type === "text" || report?.type === "reasoning") && typeof report.text === "string";
}

function markHandled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}
