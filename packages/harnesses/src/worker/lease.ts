import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { create, equals } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import type { UserMessage } from "@midturn/protocol";
import {
  type ActRequest,
  type Assignment,
  InputResultSchema,
  type Signals,
  SignalsSchema,
} from "@midturn/protocol/worker";
import { HarnessLostError, type InputResult, type TurnContext } from "@midturn/sdk-server";
import { fromWireQuestion, toWireQuestion, toWireResult } from "./input-wire.js";
import { fromWireReport, toAssignment } from "./wire.js";

/** The host side of one assignment. It performs a remote harness's operations on the real `TurnContext`. */
export class Lease {
  readonly token: string = randomBytes(32).toString("base64url");
  readonly assignment: Assignment;
  /** Settles as the remote `Harness.run` does. */
  readonly ended: Promise<void>;
  #settle!: (error?: Error) => void;
  readonly #expiryTimer: NodeJS.Timeout | undefined;
  readonly #changes = new EventEmitter();
  readonly #approvals: Record<number, { approved: boolean; denial: string; hasNote: boolean }> = {};
  #lastRequest: { sequence: number; taken: Promise<readonly UserMessage[]> } = {
    sequence: 0,
    taken: Promise.resolve([]),
  };
  #inputResults: Signals["inputResults"] = [];
  #version = 0;
  #steerWaiting = false;
  #watchedCutSignal: AbortSignal | undefined;

  /** Without `durationMs` the lease never expires, for callers that detect a lost harness in another way. */
  constructor(
    readonly turn: TurnContext,
    durationMs?: number,
  ) {
    this.ended = new Promise<void>((resolve, reject) => {
      this.#settle = (error) => (error ? reject(error) : resolve());
    });
    if (durationMs)
      this.#expiryTimer = setTimeout(() => this.end(new HarnessLostError()), durationMs).unref();
    turn.signal.addEventListener("abort", () => this.#changes.emit("change"));
    this.#watchSteers();
    this.assignment = toAssignment(turn);
    for (const { id: callId } of turn.resumedCalls) {
      const request = turn.resumeInput(callId);
      if (!request) continue;
      this.assignment.resumedInputs.push(toWireQuestion(callId, request));
      void this.#publishInputResult(0, callId, request.result);
    }
  }

  renew(): void {
    this.#expiryTimer?.refresh();
  }

  end(error?: Error): void {
    clearTimeout(this.#expiryTimer);
    this.#settle(error);
    this.#changes.emit("change");
  }

  /** Applies `request` and returns the steers that it took. `sequence` is the idempotency key of a retry. */
  act(request: ActRequest): Promise<readonly UserMessage[]> {
    const { sequence } = request;
    const expectedSequence = this.#lastRequest.sequence + 1;
    if (sequence === expectedSequence) this.#lastRequest = { sequence, taken: this.#applyRequest(request) };
    if (sequence === this.#lastRequest.sequence && sequence > 0) return this.#lastRequest.taken;
    throw new ConnectError(
      `Invalid sequence ${sequence}: expected ${expectedSequence}.`,
      Code.InvalidArgument,
    );
  }

  getSignals(): Signals {
    const { signal, cutSignal } = this.turn;
    if (cutSignal !== this.#watchedCutSignal)
      cutSignal.addEventListener("abort", () => this.#changes.emit("change"));
    this.#watchedCutSignal = cutSignal;
    const flags = { stop: signal.aborted, cut: cutSignal.aborted, steerWaiting: this.#steerWaiting };
    const answers = { approvals: { ...this.#approvals }, inputResults: [...this.#inputResults] };
    return create(SignalsSchema, { ...flags, ...answers, version: ++this.#version });
  }

  /** Returns the signals as soon as they differ from `known`, or when `timeoutSignal` aborts. */
  async poll(known: Signals, timeoutSignal: AbortSignal): Promise<Signals> {
    const signals = this.getSignals();
    if (!equals(SignalsSchema, { ...signals, version: known.version }, known)) return signals;
    await once(this.#changes, "change", { signal: timeoutSignal }).catch(() => {});
    return this.getSignals();
  }

  async #applyRequest({ sequence, reports, next }: ActRequest): Promise<readonly UserMessage[]> {
    // One `emit` per report, so that the host can merge deltas. They still share a commit.
    await Promise.all(reports.map(fromWireReport).map((report) => this.turn.emit(report)));
    for (const { report } of reports) {
      if (report.case !== "toolResult") continue;
      this.#inputResults = this.#inputResults.filter(({ callId }) => callId !== report.value.callId);
    }
    if (next.case === "approve") void this.#requestApproval(sequence, next.value);
    if (next.case === "requestInput") {
      const { callId } = next.value;
      void this.#publishInputResult(
        sequence,
        callId,
        this.turn.requestInput(callId, fromWireQuestion(next.value)),
      );
    }
    if (next.case !== "take" || !next.value) return [];

    const taken = await this.turn.take();
    if (this.#steerWaiting) this.#watchSteers();
    return taken;
  }

  async #requestApproval(sequence: number, callId: string): Promise<void> {
    const approved = await this.turn.approve(callId).catch(() => false);
    const { output, hasNote } = this.turn.denialOf(callId);
    this.#approvals[sequence] = { approved, denial: approved ? "" : output, hasNote };
    this.#changes.emit("change");
  }

  async #publishInputResult(
    sequence: number,
    callId: string,
    resultPromise: Promise<InputResult>,
  ): Promise<void> {
    const result = await resultPromise.then(
      toWireResult,
      ({ message }) => ({ case: "error", value: message }) as const,
    );
    this.#inputResults.push(create(InputResultSchema, { sequence, callId, result }));
    this.#changes.emit("change");
  }

  #watchSteers(): void {
    this.#steerWaiting = false;
    void this.turn.waitForSteer().then((isWaiting) => {
      this.#steerWaiting = isWaiting;
      this.#changes.emit("change");
    });
  }
}
