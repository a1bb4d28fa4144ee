import { create } from "@bufbuild/protobuf";
import type { ConnectError } from "@connectrpc/connect";
import {
  type SessionCursor,
  type StreamSessionsResponse,
  StreamSessionsResponseSchema,
} from "@midturn/protocol";
import type { Trace } from "../trace/trace.js";
import type { CallConnection } from "./servers.js";
import type { ScriptedSession } from "./session.js";

/** A fault that ends a stream: a disconnect between frames or inside one, a premature clean end, or an error. */
export type StreamFault = "disconnect" | "disconnect_mid_frame" | "end" | ConnectError;

/** Constructor options of {@link Stream}. */
export interface StreamOptions {
  readonly cursors: readonly SessionCursor[];
  readonly sessions: ReadonlyMap<string, ScriptedSession>;
  readonly heartbeatIntervalMs: number;
  readonly signal: AbortSignal;
  readonly connection: CallConnection;
  readonly trace: Trace;
}

/** One `StreamSessions` call. */
export class Stream {
  readonly atMs: number;
  /** If true, the stream sends no frames, including heartbeats. */
  isStalled = false;
  /** The longest interval between frames. A value above `heartbeatIntervalMs` means that a heartbeat was late. */
  maxFrameIntervalMs = 0;
  /** The last sequence sent, for each session that the stream still serves. */
  readonly sentSequences: Map<string, number> = new Map();
  readonly #options: StreamOptions;
  readonly #pendingCursors: Map<string, string>;
  #fault: StreamFault | undefined;
  #hasEnded = false;

  constructor(options: StreamOptions) {
    this.atMs = options.trace.getElapsedMs();
    this.#options = options;
    this.#pendingCursors = new Map(options.cursors.map(({ sessionId, cursor }) => [sessionId, cursor]));
  }

  /** Whether the stream has not ended, received an injected fault, or been aborted by the client. */
  get isOpen(): boolean {
    return !this.#hasEnded && !this.#fault && !this.#options.signal.aborted;
  }

  /** Returns the request's cursor for the session, or `undefined` if the request does not include it. */
  getCursor({ id }: ScriptedSession): string | undefined {
    return this.#options.cursors.find(({ sessionId }) => sessionId === id)?.cursor;
  }

  /** Terminates the stream with `fault`. No further frame is sent. */
  injectFault(fault: StreamFault): void {
    const { connection, trace } = this.#options;
    this.#fault = fault;
    if (fault === "disconnect") connection.disconnect();
    if (fault === "disconnect_mid_frame") connection.disconnectMidFrame();
    trace.record("call", `← streamSessions: ${typeof fault === "string" ? fault : fault.message}`);
  }

  /** Yields frames until the stream ends. */
  async *generateFrames(): AsyncGenerator<StreamSessionsResponse, void> {
    const { trace, heartbeatIntervalMs, signal } = this.#options;
    signal.addEventListener("abort", () => trace.notify());
    for (
      let lastFrameAtMs = trace.getElapsedMs();
      this.isOpen && this.#pendingCursors.size + this.sentSequences.size > 0;
    ) {
      const nextFrame = await trace.tryWaitUntil(
        0.8 * heartbeatIntervalMs,
        () => !this.isOpen || (!this.isStalled && this.#takeNextFrame()),
      );
      const [firstSessionPosition] = this.sentSequences;
      const frame =
        nextFrame ?? (!this.isStalled && firstSessionPosition && this.#createFrame(...firstSessionPosition));
      this.maxFrameIntervalMs = Math.max(this.maxFrameIntervalMs, trace.getElapsedMs() - lastFrameAtMs);
      if (typeof frame !== "object") continue;
      lastFrameAtMs = trace.getElapsedMs();
      yield frame;
      trace.notify();
    }
    this.#hasEnded = true;
    if (typeof this.#fault === "object") throw this.#fault;
    // Never return after a disconnect, or Connect would send an end-of-stream frame.
    if (this.#fault?.startsWith("disconnect")) await new Promise(() => {});
  }

  #takeNextFrame(): StreamSessionsResponse | undefined {
    const { sessions } = this.#options;
    for (const [id, cursor] of this.#pendingCursors) {
      this.#pendingCursors.delete(id);
      return this.#createFrame(id, sessions.get(id)?.resolveCursor(cursor) ?? -1);
    }
    for (const [id, sequence] of this.sentSequences) {
      const { error, events, maxStreamedSequence } = sessions.get(id) as ScriptedSession;
      if (error || sequence < Math.min(events.length, maxStreamedSequence))
        return this.#createFrame(id, sequence);
    }
    return undefined;
  }

  #createFrame(sessionId: string, afterSequence: number): StreamSessionsResponse {
    const session = this.#options.sessions.get(sessionId);
    if (!session)
      return this.#createErrorFrame(sessionId, { code: "not_found", reason: "session_not_found" });
    if (session.error) return this.#createErrorFrame(sessionId, session.error);
    if (afterSequence < session.oldestSequence)
      return this.#createErrorFrame(sessionId, { code: "out_of_range", reason: "cursor_expired" });
    const events = session.events.slice(
      afterSequence,
      Math.min(afterSequence + session.maxEventsPerFrame, session.maxStreamedSequence),
    );
    const lastSequence = afterSequence + events.length;
    this.sentSequences.set(sessionId, lastSequence);
    const caughtUp = lastSequence === session.events.length;
    return create(StreamSessionsResponseSchema, {
      sessionId,
      events,
      cursor: session.issueCursor(lastSequence),
      caughtUp,
    });
  }

  #createErrorFrame(
    sessionId: string,
    { code, reason }: { code: string; reason: string },
  ): StreamSessionsResponse {
    this.sentSequences.delete(sessionId);
    this.#options.trace.record("call", `← streamSessions: ${reason} for ${sessionId}`);
    const error = { code, reason, message: `The scripted host refuses with ${reason}.` };
    return create(StreamSessionsResponseSchema, { sessionId, error });
  }
}
