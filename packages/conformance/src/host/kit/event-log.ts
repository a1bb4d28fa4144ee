import { isMessage } from "@bufbuild/protobuf";
import {
  SendMessageRequestSchema,
  type Session,
  type SessionEvent,
  type UserMessage,
} from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import type { Caller } from "./caller.js";
import type { CaseScope } from "./case-scope.js";
import { describeError, describeEvent, formatValue } from "./describe.js";
import { foldEvent, type SessionState } from "./fold.js";
import { type EventFrame, EventReader } from "./stream-reader.js";

/** The case names of the `SessionEvent.event` oneof. */
export type EventKind = NonNullable<SessionEvent["event"]["case"]>;

/** An event narrowed to one kind, with its payload as `value`. */
export type TypedEvent<Kind extends EventKind> = SessionEvent & {
  readonly value: Extract<SessionEvent["event"], { case: Kind }>["value"];
};

/** An event, with the session state before and after it. */
export interface LogEntry {
  readonly event: SessionEvent;
  readonly before: SessionState;
  readonly after: SessionState;
  /** The `performance.now()` at which the suite received the event. The host stored it earlier. */
  readonly receivedAt: number;
}

const maxEvents = 20_000;
const maxReconnects = 3;

/** The events of one session and their folded state. Resumes the stream after a host restart. */
export class EventLog {
  readonly entries: LogEntry[] = [];
  /** The latest version of each message, by id. */
  readonly messages: Map<string, UserMessage> = new Map();
  /** Called for each received event. */
  onEvent: ((event: SessionEvent) => void) | undefined;
  readonly #scope: CaseScope;
  readonly #caller: Caller;
  readonly #initialState: SessionState;
  #reader: EventReader | undefined;
  #cursor = "";
  #reconnectCount = 0;
  /** The number of events read from the stream. Less than `length` only during a replay. */
  #streamPosition = 0;
  #rewindReplayCount = 0;

  constructor(scope: CaseScope, caller: Caller, session: Session) {
    this.#scope = scope;
    this.#caller = caller;
    this.#initialState = { session, turn: undefined, queue: [], transcript: [] };
  }

  /** The sequence of the latest event. */
  get length(): number {
    return this.entries.length;
  }

  /** All events received so far. */
  get events(): SessionEvent[] {
    return this.entries.map(({ event }) => event);
  }

  /** The session state after the latest event. */
  get state(): SessionState {
    return this.getStateAt(this.length);
  }

  /** Whether the event stream is open. */
  get isSubscribed(): boolean {
    return this.#reader !== undefined;
  }

  /** Returns the session state after event `sequence`. */
  getStateAt(sequence: number): SessionState {
    return this.entries[sequence - 1]?.after ?? this.#initialState;
  }

  /** Returns the events of one kind, restricted to `turn` if given. */
  getEvents<Kind extends EventKind>(kind: Kind, turn?: { readonly id: string }): TypedEvent<Kind>[] {
    return this.events
      .filter(({ event, turnId }) => event.case === kind && (!turn || turnId === turn.id))
      .map((event) => ({ ...event, value: event.event.value }) as TypedEvent<Kind>);
  }

  /** Returns the `queue_status` events of one message. */
  getMessageEvents({ id }: { readonly id: string }): TypedEvent<"queueStatus">[] {
    return this.getEvents("queueStatus").filter(({ value }) => value.message?.id === id);
  }

  /** Opens the event stream at the last received cursor. */
  subscribe(): void {
    const sessionId = this.#initialState.session.id;
    const sessions = [{ sessionId, cursor: this.#cursor }];
    const reader = new EventReader(
      this.#scope,
      [sessionId],
      (options) => this.#caller.sessions.streamSessions({ sessions }, options),
      (frame) => this.#applyFrame(frame),
    );
    reader.onEnd = () => {
      if (this.#reconnectCount++ < maxReconnects + 2 * this.#scope.crashTimes.length) return this.subscribe();
      const actual = reader.end?.error ? describeError(reader.end.error) : "the stream ended repeatedly";
      this.#scope.fail(new CaseAssertionError("StreamSessions to stay open", actual, ["STREAM-1"]));
    };
    this.#reader = reader;
  }

  /** Closes the event stream. */
  unsubscribe(): void {
    this.#reader?.close();
    this.#reader = undefined;
  }

  #countRewindCalls(): number {
    const { id } = this.#initialState.session;
    return this.#scope.calls.filter(
      ({ request }) =>
        request.sessionId === id && isMessage(request, SendMessageRequestSchema) && request.replacesMessageId,
    ).length;
  }

  #applyFrame({ events, cursor, error }: EventFrame): void {
    if (error?.reason === "cursor_expired" && this.#rewindReplayCount++ < this.#countRewindCalls()) {
      // A rewind expires every cursor except the empty one. Replay the log, so that every event is checked.
      this.#cursor = "";
      this.#streamPosition = 0;
      this.unsubscribe();
      this.subscribe();
      return;
    }
    if (error) {
      const requirement = this.#scope.crashTimes.length > 0 ? "CRASH-1" : "STREAM-1";
      throw new CaseAssertionError("the session's stream to resume from its cursor", formatValue(error), [
        requirement,
      ]);
    }
    for (const event of events) {
      if (this.#streamPosition < this.length && event.sequence === ++this.#streamPosition) continue;
      const before = this.state;
      const sequence = this.length + 1;
      if (event.sequence !== sequence)
        throw new CaseAssertionError(`event ${sequence} next`, describeEvent(event), ["EVENT-1", "STREAM-1"]);
      if (sequence > maxEvents)
        throw new CaseAssertionError("the session to become idle", `more than ${maxEvents} events`);
      this.entries.push({ event, before, after: foldEvent(before, event), receivedAt: performance.now() });
      this.#streamPosition = sequence;
      const message = event.event.case === "queueStatus" && event.event.value.message;
      if (message) this.messages.set(message.id, message);
      this.onEvent?.(event);
    }
    this.#cursor = cursor;
    // Recording notifies waiters, so do it only after the whole frame has been applied.
    for (const event of events) this.#scope.record("event", describeEvent(event));
  }
}
