/** Options common to all streams. */
export interface StreamOptions {
  /** Aborts with the stream's final error when the reader disconnects, its credential expires or the host closes. */
  readonly signal: AbortSignal;
  /** Whether frames are encoded as binary Protobuf rather than JSON. */
  readonly isBinary: boolean;
  readonly heartbeatMs: number;
  /** Interval between permission checks, in milliseconds. */
  readonly reauthorizeMs: number;
}

/** A stream's deduplicated FIFO queue of items that are ready to send, with its heartbeat timer. */
export class ReadyQueue<Item> {
  readonly #items = new Set<Item>();
  readonly #heartbeatTimer: NodeJS.Timeout;
  readonly #signal: AbortSignal;
  #isHeartbeatDue = false;
  #notifyReader: (() => void) | undefined;

  constructor({ signal, heartbeatMs }: StreamOptions) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#notifyReader?.(), { once: true });
    // Half the interval, so that a busy host still meets the interval that it declares.
    this.#heartbeatTimer = setTimeout(() => {
      this.#isHeartbeatDue = true;
      this.#notifyReader?.();
    }, heartbeatMs / 2);
  }

  /** Whether a heartbeat frame must be sent. */
  get isHeartbeatDue(): boolean {
    return this.#isHeartbeatDue;
  }

  add(item: Item): void {
    this.#items.add(item);
    this.#notifyReader?.();
  }

  /** Removes and returns the oldest item, or returns `undefined` if a heartbeat becomes due first. */
  async next(): Promise<Item | undefined> {
    for (;;) {
      this.#signal.throwIfAborted();
      for (const item of this.#items) {
        this.#items.delete(item);
        return item;
      }
      if (this.#isHeartbeatDue) return undefined;
      await new Promise<void>((resolve) => (this.#notifyReader = resolve));
    }
  }

  /** Restarts the heartbeat timer. Call it whenever a frame is sent. */
  resetHeartbeat(): void {
    this.#isHeartbeatDue = false;
    this.#heartbeatTimer.refresh();
  }

  close(): void {
    clearTimeout(this.#heartbeatTimer);
  }
}
