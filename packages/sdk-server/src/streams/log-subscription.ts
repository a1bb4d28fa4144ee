import type { SessionEvent } from "@midturn/protocol";
import type { SessionState } from "../rules/state.js";
import { createSessionDeletedError, requireLiveState } from "../session/batch.js";
import { isSameEvent } from "../session/event-digest.js";
import type { AppendedEvents } from "../session/feed.js";
import type { Sessions } from "../session/sessions.js";
import { estimateEventBytes, sliceBatch } from "../size-estimates.js";
import { decodeEvent, isEncodedRewind } from "../store/encoded-events.js";
import type { SessionKey } from "../store/store.js";
import {
  createCursorExpiredError,
  createRewoundError,
  formatCursor,
  type LogIdentity,
  resolveCursor,
} from "./cursor.js";
import { type PermissionCheck, startPermissionChecks } from "./permission-checks.js";

/** Maximum estimated bytes buffered for one stream. A reader that falls further behind reads from the store. */
export const maxStreamBufferBytes: number = 4 * 1024 * 1024;

/** One reader's position in one session's log. */
export class LogSubscription {
  #log: LogIdentity = { logId: "", format1Sequence: 0 };
  /** The last event read. Every read verifies that the next events follow this one. */
  #lastEvent: SessionEvent | undefined;
  #endSequence = 0;
  /** A rewind after this sequence ends the subscription. */
  #verifiedSequence = Infinity;
  /** The error that ends the subscription. */
  #refusal: unknown;
  #buffer: SessionEvent[] = [];
  /** The event that precedes `#buffer[0]`. */
  #bufferPredecessor: SessionEvent | undefined;
  #bufferBytes = 0;
  #unsubscribe: (() => void) | undefined;
  #stopPermissionChecks: (() => void) | undefined;

  constructor(
    private readonly sessions: Sessions,
    readonly key: SessionKey,
    private readonly maxBufferBytes: number,
  ) {}

  /** The sequence of the last event read. */
  get sequence(): number {
    return this.#lastEvent?.sequence ?? 0;
  }

  get cursor(): string {
    return formatCursor(this.#log, this.#lastEvent);
  }

  get caughtUp(): boolean {
    return this.sequence >= this.#endSequence;
  }

  /** Seeks to `cursor`, and calls `onChange` after each later commit. */
  async subscribe(initialState: SessionState, cursor: string, onChange: () => void): Promise<void> {
    const { logId, format1Sequence } = initialState;
    this.#log = { logId, format1Sequence };
    this.#lastEvent = await resolveCursor(this.sessions.store, initialState, cursor);
    this.#unsubscribe = this.sessions.feed.subscribeToLog(logId, ({ deleted, sequence }, appended) => {
      if (deleted) this.#refusal = createSessionDeletedError(this.key);
      else if (sequence > this.#endSequence) this.#bufferEvents(appended, sequence);
      else return;
      onChange();
    });
    const state = requireLiveState(await this.sessions.read(this.key), this.key);
    this.#endSequence = Math.max(this.#endSequence, state.sequence);
  }

  /** Makes `read` throw `cursor_expired` when it reaches a rewind that is later than `state`. */
  expireOnRewind(state: SessionState): void {
    this.#verifiedSequence = state.sequence;
  }

  /** Skips the events up to `sequence`, unless they have been read. */
  async skipTo(sequence: number): Promise<void> {
    if (sequence > this.sequence)
      this.#lastEvent = await this.sessions.store.getEvent(this.#log.logId, sequence);
  }

  /** Checks the reader's permission every `intervalMs`, and calls `onChange` if it was revoked. */
  watchPermission(recheck: PermissionCheck | undefined, intervalMs: number, onChange: () => void): void {
    if (!recheck) return;
    this.#stopPermissionChecks = startPermissionChecks(recheck, intervalMs, (error) => {
      this.#refusal ??= error;
      onChange();
    });
  }

  /** Returns the next frame's events. Throws a refusal after a deletion, a rewind or a revoked permission. */
  async read(): Promise<SessionEvent[]> {
    if (this.#refusal) throw this.#refusal;
    if (this.caughtUp) return [];
    const startIndex = this.#bufferIndex;
    if (
      startIndex >= 0 &&
      !isSameEvent(this.#buffer[startIndex - 1] ?? this.#bufferPredecessor, this.#lastEvent)
    )
      throw createCursorExpiredError();
    const nextEvents =
      startIndex >= 0
        ? sliceBatch(this.#buffer, startIndex)
        : await this.#verifyContinuity(await this.sessions.store.listEvents(this.#log.logId, this.sequence));
    const events = this.#truncateAtRewind(nextEvents, ({ event }) => event.case === "rewound");
    this.#advance(events.at(-1));
    return events;
  }

  /** Like `read`, without decoding. Returns `undefined` unless the events come from a store that keeps them encoded. */
  readEncoded(): Promise<Uint8Array[]> | undefined {
    if (this.#refusal || this.caughtUp || this.#bufferIndex >= 0) return undefined;
    return this.sessions.store
      .listEncodedEvents?.(this.#log.logId, this.sequence)
      .then(async (nextEvents) => {
        const events = this.#truncateAtRewind(await this.#verifyContinuity(nextEvents), isEncodedRewind);
        const lastEncoded = events.at(-1);
        this.#advance(lastEncoded && decodeEvent(lastEncoded));
        return events;
      });
  }

  close(): void {
    this.#unsubscribe?.();
    this.#stopPermissionChecks?.();
  }

  /** The index of the next event in the buffer. Negative if it is not buffered. */
  get #bufferIndex(): number {
    return this.sequence + 1 - (this.#buffer[0]?.sequence ?? Infinity);
  }

  /** Verifies, after `events` were read, that the log was not restored. That can only happen to a shared store. */
  async #verifyContinuity<Event>(events: Event[]): Promise<Event[]> {
    const { store } = this.sessions;
    if (!store.cluster) return events;
    const storedEvent = this.#lastEvent && (await store.getEvent(this.#log.logId, this.sequence));
    if (events.length > 0 && isSameEvent(storedEvent, this.#lastEvent)) return events;
    requireLiveState(await this.sessions.read(this.key), this.key);
    throw createCursorExpiredError();
  }

  /** Returns the events before a new rewind, which a client may be unable to fold. Throws if it is the next event. */
  #truncateAtRewind<Event>(nextEvents: Event[], isRewind: (event: Event) => boolean): Event[] {
    const verifiedCount = this.#verifiedSequence - this.sequence;
    const rewindIndex = nextEvents.findIndex((event, index) => index >= verifiedCount && isRewind(event));
    if (rewindIndex === 0) throw createRewoundError();
    return rewindIndex < 0 ? nextEvents : nextEvents.slice(0, rewindIndex);
  }

  #advance(lastEvent: SessionEvent | undefined): void {
    this.#lastEvent = lastEvent ?? this.#lastEvent;
    if (this.caughtUp) this.#dropBuffer();
  }

  // The buffer is always a contiguous range of events that ends at the end of the log.
  #bufferEvents(appended: AppendedEvents | undefined, endSequence: number): void {
    if (appended?.predecessor !== this.#buffer.at(-1) || !appended) {
      this.#dropBuffer();
      this.#bufferPredecessor = appended?.predecessor;
    }
    for (const event of appended?.events ?? []) {
      this.#buffer.push(event);
      this.#bufferBytes += estimateEventBytes(event);
    }
    if (this.#bufferBytes > this.maxBufferBytes) this.#dropBuffer();
    this.#endSequence = endSequence;
  }

  #dropBuffer(): void {
    this.#buffer = [];
    this.#bufferBytes = 0;
  }
}
