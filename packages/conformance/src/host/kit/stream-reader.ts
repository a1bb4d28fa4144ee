import { ConnectError } from "@connectrpc/connect";
import type { SessionEvent, StreamSessionsResponse, StreamTurnResponse } from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import type { CaseScope } from "./case-scope.js";
import { describeError } from "./describe.js";
import { checkRefusal, checkRefusalFields } from "./refusals.js";

/** Opens a server stream that `signal` cancels. */
export type OpenStream<Frame> = (options: { signal: AbortSignal }) => AsyncIterable<Frame>;

/** Reads a server stream in the background, and buffers every frame. */
export class StreamReader<Frame> {
  readonly frames: Frame[] = [];
  /** The `performance.now()` of the latest frame, or of the stream's creation before the first frame. */
  lastFrameAt: number = performance.now();
  /** Set when the host ends the stream. */
  end: { readonly error: ConnectError | undefined } | undefined;
  /** Called when the host ends the stream. */
  onEnd: (() => void) | undefined;
  protected readonly scope: CaseScope;
  #resumePromise: Promise<void> | undefined;
  readonly #abortController = new AbortController();

  constructor(scope: CaseScope, open: OpenStream<Frame>, onFrame?: (frame: Frame) => void) {
    this.scope = scope;
    scope.defer(() => this.close());
    void this.#readFrames(open, onFrame);
  }

  /** Returns the first buffered or future frame that matches `predicate`. Fails if the stream ends first. */
  waitForFrame(expected: string, predicate: (frame: Frame) => unknown = () => true): Promise<Frame> {
    return this.scope.waitUntil(expected, () => {
      const matchingFrame = this.frames.find(predicate);
      if (!matchingFrame && this.end) throw new CaseAssertionError(expected, this.#describeEnd());
      return matchingFrame;
    });
  }

  /** Waits for the stream to end. Rejects with the stream's error, if any. */
  async waitForEnd(): Promise<this> {
    const { error } = await this.scope.waitUntil("the stream to end", () => this.end);
    if (!error) return this;
    checkRefusal(error);
    throw error;
  }

  /** Stops reading after the next frame, leaving the stream open. Returns a function that resumes reading. */
  pause(): () => void {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#resumePromise = promise;
    return resolve;
  }

  /** Cancels the stream. */
  close(): void {
    this.#abortController.abort();
  }

  async #readFrames(open: OpenStream<Frame>, onFrame?: (frame: Frame) => void): Promise<void> {
    const { signal } = this.#abortController;
    let error: ConnectError | undefined;
    try {
      for await (const frame of open({ signal })) {
        if (signal.aborted) return;
        this.frames.push(frame);
        this.lastFrameAt = performance.now();
        onFrame?.(frame);
        this.scope.notify();
        await this.#resumePromise;
      }
    } catch (cause) {
      if (cause instanceof CaseAssertionError) this.scope.fail(cause);
      error = ConnectError.from(cause);
    }
    if (signal.aborted) return;
    this.end = { error };
    this.onEnd?.();
    this.scope.notify();
  }

  #describeEnd(): string {
    return this.end?.error ? `the stream failed with ${describeError(this.end.error)}` : "the stream ended";
  }
}

/** A frame of `StreamSessions` or `StreamTurn`. */
export type EventFrame = (StreamSessionsResponse | StreamTurnResponse) &
  Partial<Pick<StreamSessionsResponse, "error">>;

/** Reads a stream of session events, and validates each frame's session id, error and cursor. */
export class EventReader extends StreamReader<EventFrame> {
  constructor(
    scope: CaseScope,
    sessionIds: readonly string[],
    open: OpenStream<EventFrame>,
    onFrame?: (frame: EventFrame) => void,
  ) {
    const activeSessionIds = new Set(sessionIds);
    super(scope, open, (frame) => {
      if (!activeSessionIds.has(frame.sessionId))
        throw new CaseAssertionError(
          "frames only for requested sessions that have had no error frame",
          `a frame for session "${frame.sessionId}"`,
          ["STREAM-1", "STREAM-5"],
        );
      if (frame.error) {
        activeSessionIds.delete(frame.sessionId);
        checkRefusalFields(frame.error, "STREAM-5");
      } else if (!frame.cursor)
        throw new CaseAssertionError("a cursor in every frame", "a frame without a cursor", ["STREAM-1"]);
      onFrame?.(frame);
    });
  }

  /** All events received so far. */
  get events(): SessionEvent[] {
    return this.frames.flatMap(({ events }) => events);
  }

  /** Waits for a frame with `caught_up` set. Each new event restarts the timeout, because a replay can be large. */
  async waitUntilCaughtUp(): Promise<this> {
    for (let lastSequence = 0; ;) {
      const { caughtUp, events } = await this.waitForFrame(
        "a frame with caught_up",
        (frame) => frame.caughtUp || (frame.events.at(-1)?.sequence ?? 0) > lastSequence,
      );
      if (caughtUp) return this;
      lastSequence = events.at(-1)?.sequence ?? 0;
    }
  }

  /** Waits for an event whose sequence is at least `sequence`. */
  async waitForSequence(sequence: number): Promise<this> {
    await this.waitForFrame(
      `event ${sequence} on the stream`,
      ({ events }) => (events.at(-1)?.sequence ?? 0) >= sequence,
    );
    return this;
  }
}
