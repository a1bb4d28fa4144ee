import { EventEmitter, once } from "node:events";

/** The timeout of every wait, in milliseconds. It should expire only after a failure. */
export const timeoutMs = 120_000;

/** The record of what a harness has reported for one conversation. */
export class Journal {
  /** The model text of each turn. The last element belongs to the turn that has not ended. */
  turns = [""];
  /** The status that the harness reported for a steer, by the steer's text. */
  steerStatuses = new Map();
  #changes = new EventEmitter();
  #failure;

  appendText(text) {
    this.turns[this.turns.length - 1] += text;
    this.notifyChange();
  }

  endTurn() {
    this.turns.push("");
    this.notifyChange();
  }

  fail(error) {
    this.#failure ??= error;
    this.notifyChange();
  }

  notifyChange() {
    this.#changes.emit("change");
  }

  /** Returns the index of the turn whose model text contains `text`, or -1. */
  findTurnIndex(text) {
    return this.turns.findIndex((turn) => turn.includes(text));
  }

  async waitUntil(condition) {
    const signal = AbortSignal.timeout(timeoutMs);
    while (!this.#failure && !condition()) {
      await once(this.#changes, "change", { signal }).catch(() =>
        this.fail(new Error(`Condition not met within ${timeoutMs} ms: ${condition}`)),
      );
    }
    if (this.#failure) throw this.#failure;
  }
}
