import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { createReturnedReport, type PromptInput } from "../stdio/input.js";
import type { ThreadRun } from "../stdio/thread-run.js";

/** The maximum time that an interrupt waits for a receipt. It is well below the host's stop timeout. */
const receiptTimeoutMs = 2_000;

/**
 * Tracks input until it is in Codex's history. Codex records input between two requests, and sends the receipt
 * slightly later. An interrupt in that interval would leave a message in the history without a receipt.
 */
export class ReceiptTracker {
  /** Pending input by client id. `mayBeRecorded` is set once Codex reaches a step boundary with it pending. */
  readonly #pendingInputs = new Map<string, { readonly input: PromptInput; mayBeRecorded: boolean }>();
  #isAtBoundary = true;
  #isFirstInput = true;
  #onBoundaryLeft = () => {};

  constructor(private readonly run: ThreadRun) {}

  /** Starts tracking `input` before it is sent, and returns its client id. */
  trackInput(input: PromptInput): string {
    const clientId = randomUUID();
    this.#pendingInputs.set(clientId, { input, mayBeRecorded: this.#isFirstInput });
    this.#isFirstInput = false;
    return clientId;
  }

  /** Records that the turn has no opening input, because Codex has started it. */
  skipOpeningInput(): void {
    this.#isFirstInput = false;
  }

  /** Stops tracking input that Codex has rejected. */
  markRejected(clientId: string): void {
    this.#pendingInputs.delete(clientId);
  }

  /** Reports input as delivered, because Codex has added it to its history. */
  markRecorded(clientId: string): void {
    const { input } = this.#pendingInputs.get(clientId) ?? {};
    if (!input) return;
    this.#pendingInputs.delete(clientId);
    this.run.saveThread();
    this.run.report({ type: "delivered", messageIds: input.messages.map(({ id }) => id) });
    if (this.#pendingInputs.size === 0) this.leaveStepBoundary();
  }

  /** Records that a model request and its tools have completed. */
  enterStepBoundary(): void {
    this.#isAtBoundary = true;
    for (const pending of this.#pendingInputs.values()) pending.mayBeRecorded = true;
  }

  /** Records that Codex has started the next model request. */
  leaveStepBoundary(): void {
    this.#isAtBoundary = false;
    this.#onBoundaryLeft();
  }

  /** Resolves when an interrupt is unlikely to fall between the recording of a message and its receipt. */
  async waitUntilSafeToInterrupt(): Promise<void> {
    if (!this.#isAtBoundary || this.#pendingInputs.size === 0) return;
    const boundaryLeft = new Promise<void>((resolve) => {
      this.#onBoundaryLeft = resolve;
    });
    await Promise.race([boundaryLeft, setTimeout(receiptTimeoutMs, undefined, { ref: false })]);
  }

  /** Returns the input that the ended turn dropped. After an interrupt, possibly recorded input stays unconfirmed. */
  returnDroppedInput(wasInterrupted: boolean): void {
    const droppedInputs = [...this.#pendingInputs.values()].filter(
      ({ mayBeRecorded }) => !(mayBeRecorded && wasInterrupted),
    );
    if (droppedInputs.length > 0)
      this.run.report(createReturnedReport(droppedInputs.flatMap(({ input }) => input.messages)));
  }
}
