import { create, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import {
  type GetSessionResponse,
  GetSessionResponseSchema,
  MessageState,
  Mode,
  QueueGroup,
  type SessionEvent,
  SessionEventSchema,
  SessionStatus,
  StepOutcome,
  type TurnEnded,
  TurnEndReason,
  type UserMessage,
  UserMessageSchema,
} from "@midturn/protocol";
import { foldEvent, type SessionState } from "../../host/kit/fold.js";
import type { Trace } from "../trace/trace.js";
import { unknownOneofMember } from "./unknown-fields.js";

type EventInit = NonNullable<MessageInitShape<typeof SessionEventSchema>["event"]>;
type Fields<T> = Partial<Omit<T, "$typeName" | "$unknown">>;

const { QUEUED, PROCESSING, DELIVERED, WITHDRAWN } = MessageState;
const createTime = Date.UTC(2030, 0);

/** Creates message content with one text part. */
export function createTextContent(text: string): UserMessage["content"] {
  return [{ $typeName: "midturn.v1.ContentPart", part: { case: "text", value: text } }];
}

/** A session whose event log the case writes directly. */
export class ScriptedSession {
  readonly id: string;
  events: SessionEvent[] = [];
  /** The folded state after each event, including the events of replaced logs. */
  readonly foldedStates: GetSessionResponse[] = [];
  readonly messages: Map<string, UserMessage> = new Map();
  /** The last sequence that streams may send. A finite value simulates stream lag. */
  maxStreamedSequence: number = Number.POSITIVE_INFINITY;
  /** Maximum number of events in one frame. */
  maxEventsPerFrame = 3;
  /** The sequence of the oldest unexpired cursor. */
  oldestSequence = 0;
  /** The highest sequence reflected in a response to a mutation. */
  lastRespondedSequence = 0;
  /** If set, every call and stream for this session fails with this error. */
  error: { code: string; reason: string } | undefined;
  /** Transforms each `GetSession` response before it is sent. */
  transformSnapshot = (snapshot: GetSessionResponse): GetSessionResponse => snapshot;
  readonly #trace: Trace;
  readonly #cursors = new Map<string, { log: number; sequence: number }>();
  #logNumber = 0;
  #turnCount = 0;

  constructor(id: string, trace: Trace) {
    this.id = id;
    this.#trace = trace;
    this.startNewLog();
  }

  /** The fold of the whole log. */
  get state(): GetSessionResponse {
    return this.foldedStates.at(-1) as GetSessionResponse;
  }

  /** Discards all events and messages, like a restart of a host without `durable`. */
  startNewLog(): void {
    const session = { id: this.id, agentId: "scripted", owner: "user", status: SessionStatus.IDLE };
    this.foldedStates.push(
      create(GetSessionResponseSchema, { session: { ...session, createTime, updateTime: createTime } }),
    );
    this.events = [];
    this.messages.clear();
    this.#logNumber++;
  }

  /** Issues the cursor after `sequence`. Trimming, case conversion or URL decoding invalidates it. */
  issueCursor(sequence: number): string {
    const cursor = ` ${this.id}/Log${this.#logNumber}+%41é=${sequence} `;
    this.#cursors.set(cursor, { log: this.#logNumber, sequence });
    return cursor;
  }

  /** Whether this session issued `cursor`. The empty cursor, which is the start of the log, is always valid. */
  hasIssuedCursor(cursor: string): boolean {
    return cursor === "" || this.#cursors.has(cursor);
  }

  /** Returns the sequence that `cursor` resumes after, or `undefined` if it is unknown or expired. */
  resolveCursor(cursor: string): number | undefined {
    const position = cursor === "" ? { log: this.#logNumber, sequence: 0 } : this.#cursors.get(cursor);
    return position?.log === this.#logNumber && position.sequence >= this.oldestSequence
      ? position.sequence
      : undefined;
  }

  /** Appends an event and folds it into the state. */
  appendEvent(init: EventInit, turnId: string | undefined = this.state.turn?.id): void {
    const sequence = this.events.length + 1;
    const event = create(SessionEventSchema, { sequence, time: createTime + sequence, turnId, event: init });
    // `create` drops an unknown `oneof` member. Fold the event without it, but stream the event with it.
    this.events.push(init === unknownOneofMember ? { ...event, event: unknownOneofMember } : event);
    this.foldedStates.push({
      ...this.state,
      ...foldEvent(this.state as SessionState, event),
      sequence,
    } as GetSessionResponse);
    const message = event.event.case === "queueStatus" && event.event.value.message;
    const messageSummary = message ? ` ${message.id} ${MessageState[message.state]}` : "";
    this.#trace.record(
      "event",
      `${this.id} #${sequence} ${init.case}${messageSummary}`,
      toJsonString(SessionEventSchema, event),
    );
  }

  /** Inserts or updates a message. `queueIndex` defaults to its current index, or the end for a new message. */
  putMessage(id: string, change: Fields<UserMessage> = {}, queueIndex?: number): UserMessage {
    const defaults = {
      id,
      content: createTextContent(`The text of ${id}`),
      sender: "user",
      createTime,
      revision: 1,
    };
    const previousMessage = this.messages.get(id) ?? {
      ...defaults,
      state: QUEUED,
      mode: Mode.QUEUE,
      group: QueueGroup.BACK,
    };
    const message = { ...create(UserMessageSchema, previousMessage), ...change };
    const { queue } = this.state;
    const index = queue.findIndex((other) => other.id === id);
    const leavesQueue = message.state === DELIVERED || message.state === WITHDRAWN;
    const position = leavesQueue ? undefined : (queueIndex ?? (index < 0 ? queue.length : index));
    this.messages.set(id, message);
    this.appendEvent({ case: "queueStatus", value: { message, position } });
    return message;
  }

  /** Starts a turn that takes `messageId`, which is admitted first if it is new. Returns the turn id. */
  startTurn(messageId: string = `opening-${this.#turnCount + 1}`): string {
    if (!this.messages.has(messageId)) this.putMessage(messageId);
    const turnId = `turn-${++this.#turnCount}`;
    this.appendEvent({ case: "turnStarted", value: { sender: "user", messageIds: [messageId] } }, turnId);
    this.takeMessage(messageId);
    return turnId;
  }

  /** Marks a message as `PROCESSING` in the running turn. */
  takeMessage(id: string, queueIndex = 0): void {
    this.putMessage(id, { state: PROCESSING, turnId: this.state.turn?.id }, queueIndex);
  }

  /** Starts the next step. Marks `PROCESSING` messages as `DELIVERED`, unless `deliver` is false. */
  startStep({ deliver = true }: { deliver?: boolean } = {}): void {
    const number = (this.state.turn?.stepCount ?? 0) + 1;
    this.appendEvent({ case: "stepStarted", value: { number } });
    const processingMessages = deliver ? this.state.queue.filter(({ state }) => state === PROCESSING) : [];
    for (const { id } of processingMessages) this.putMessage(id, { state: DELIVERED, step: number });
  }

  /** Appends one `text_delta` event for each argument. */
  appendText(...deltas: string[]): void {
    for (const text of deltas) this.appendEvent({ case: "textDelta", value: { text } });
  }

  /** Ends the step in progress. */
  endStep(outcome: StepOutcome = StepOutcome.FINISHED): void {
    const usage = { inputTokens: 12, outputTokens: 7 };
    this.appendEvent({ case: "stepEnded", value: { number: this.state.turn?.stepCount, outcome, usage } });
  }

  /** Ends the step in progress, if any, and then the turn. */
  endTurn(reason: TurnEndReason = TurnEndReason.COMPLETED, failure?: TurnEnded["failure"]): void {
    if (this.state.turn?.step)
      this.endStep(reason === TurnEndReason.COMPLETED ? StepOutcome.FINISHED : StepOutcome.CUT);
    this.appendEvent({ case: "turnEnded", value: { reason, failure } });
  }

  /** Ends the running turn, if any, and starts a new one with its first step in progress. Returns the turn id. */
  startNextTurn(messageId?: string): string {
    if (this.state.turn) this.endTurn();
    const turnId = this.startTurn(messageId);
    this.startStep();
    this.appendText("Working on it. ");
    return turnId;
  }

  /** Appends a tool call and its approval request. Returns the approval id. */
  requestApproval(): string {
    const call = { id: `call-${this.events.length}`, name: "deploy", arguments: '{"to":"staging"}' };
    this.appendEvent({ case: "toolCall", value: call });
    this.appendEvent({ case: "approvalRequested", value: { id: `approve-${call.id}`, call } });
    return `approve-${call.id}`;
  }

  /** Appends a tool call and its input request, which accepts a JSON string. Returns the request's id. */
  requestInput(): string {
    const call = { id: `call-${this.events.length}`, name: "deploy", arguments: "{}" };
    const id = `input-${call.id}`;
    this.appendEvent({ case: "toolCall", value: call });
    this.appendEvent({
      case: "inputRequested",
      value: { id, call, prompt: "Which region?", schema: '{"type":"string"}' },
    });
    return id;
  }

  /** Ends the running turn, removes `messageId` and all later entries, and expires every earlier cursor. */
  rewind(messageId: string): void {
    if (this.state.turn) this.endTurn(TurnEndReason.STOPPED);
    const replacedEntry = this.state.transcript.find(
      ({ entry }) => entry.case === "message" && entry.value.id === messageId,
    );
    this.appendEvent({ case: "rewound", value: { messageId, entrySequence: replacedEntry?.sequence } });
    this.oldestSequence = this.state.sequence;
  }
}
