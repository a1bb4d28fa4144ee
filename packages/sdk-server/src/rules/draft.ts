import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  applyEvent,
  type Feature,
  type FoldedSession,
  hasFeature,
  type InputAnswer,
  isContextMessage,
  isFinal,
  MessageState,
  type SessionEvent,
  SessionEventSchema,
  type Turn,
  type UserMessage,
} from "@midturn/protocol";
import {
  type EntryRecord,
  EntryRecordSchema,
  getMessage,
  type MessageRecord,
  type RequestRecord,
  type RunRecord,
  type TurnRecord,
} from "../records.js";
import { createUnsupportedFeatureError } from "../refusal.js";
import { getQueuedBytes } from "./content.js";
import { compareRecords } from "./queue-order.js";
import type {
  AgentRules,
  Decision,
  DecisionContext,
  HostRole,
  PrefetchedRecords,
  SessionState,
} from "./state.js";

type EventInit = MessageInitShape<typeof SessionEventSchema>["event"];
type Mutable<T> = { -readonly [K in keyof T]: T[K] };

/** A mutable builder for a `Decision`. It does not modify the input state. */
export class Draft implements Decision {
  readonly state: Mutable<SessionState> & FoldedSession;
  readonly events: SessionEvent[] = [];
  readonly messages: Map<string, MessageRecord> = new Map();
  entries: EntryRecord[] = [];
  firstRemovedEntry: EntryRecord | undefined;
  consumedAnswer: InputAnswer | undefined;
  readonly turns: TurnRecord[] = [];
  readonly requests: RequestRecord[] = [];
  readonly files: Map<string, Uint8Array> = new Map();
  readonly agent: AgentRules;
  readonly prefetched: PrefetchedRecords;
  readonly now: number;
  readonly idPrefix: string;
  readonly host: HostRole;
  readonly #actor: string;
  #lastIndex = 0;

  constructor(state: SessionState, context: DecisionContext, actor: string) {
    this.state = { ...state, transcript: [] };
    ({
      agent: this.agent,
      prefetched: this.prefetched,
      now: this.now,
      idPrefix: this.idPrefix,
      host: this.host,
    } = context);
    this.#actor = actor;
  }

  /** The running turn. Throws if there is none. */
  get turn(): Turn {
    if (!this.state.turn) throw new Error("No turn is running.");
    return this.state.turn;
  }

  /** The running turn's internal record. Throws if there is none. */
  get run(): RunRecord {
    if (!this.state.run) throw new Error("No turn is running.");
    return this.state.run;
  }

  /** Whether this host runs the turn and is draining. */
  get isDraining(): boolean {
    return !this.host.claimsTurns && this.state.run?.host === this.host.id;
  }

  /** Whether this host is draining, and another host could resume the turn. */
  get canHandOver(): boolean {
    return this.isDraining && this.hasFeature("resumes_turns");
  }

  /** The sequence number of the next event. */
  get nextSequence(): number {
    return this.state.sequence + 1;
  }

  /** Whether the agent declares a feature. */
  hasFeature(feature: Feature): boolean {
    return hasFeature(this.agent.capabilities, feature);
  }

  /** Throws `feature_unsupported` unless the agent declares `feature`. */
  requireFeature(feature: Feature): void {
    if (!this.hasFeature(feature)) throw createUnsupportedFeatureError([feature]);
  }

  /** Returns the `QUEUED` context messages, in queue order. */
  getQueuedContextMessages(): UserMessage[] {
    return this.getMessagesInState(MessageState.QUEUED).filter(isContextMessage);
  }

  /** Returns the queued messages that are in one of `states`, in queue order. */
  getMessagesInState(...states: MessageState[]): UserMessage[] {
    return this.state.queue.filter(({ state }) => states.includes(state));
  }

  /** Returns the record of a message that is in the queue. */
  getRecord({ id }: Pick<UserMessage, "id">): MessageRecord {
    const record = this.state.records[this.#findQueueIndex(id)];
    if (!record) throw new Error(`Message ${id} is not in the queue.`);
    return record;
  }

  /** Appends an event and applies it to the state. */
  emit(event: EventInit, turnId: string = this.state.turn?.id ?? ""): void {
    const { nextSequence: sequence, now: time } = this;
    const sessionEvent = create(SessionEventSchema, { sequence, time, turnId, actor: this.#actor, event });
    this.events.push(sessionEvent);
    applyEvent(this.state, sessionEvent);
    this.state.lastEvent = sessionEvent;

    const entry = this.state.transcript.pop();
    if (!entry) return;
    const providerData = entry.entry.case === "step" ? this.run.providerData : "";
    this.entries.push(
      create(EntryRecordSchema, { entry, turnSequence: this.run.startSequence, providerData }),
    );
  }

  /** Updates the running turn's internal record. */
  updateRun(change: Partial<RunRecord>): void {
    this.state.run = { ...this.run, ...change };
  }

  /** Releases the turn, so that another host can adopt it. */
  releaseTurn(): void {
    this.updateRun({ host: "" });
  }

  /** Updates a message that is in the queue, and emits `queueStatus`. */
  updateMessage(
    message: UserMessage,
    change: Partial<UserMessage>,
    recordChange?: Partial<MessageRecord>,
  ): void {
    const record = this.getRecord(message);
    this.putMessage({ ...record, ...recordChange, message: { ...getMessage(record), ...change } });
  }

  /** Inserts a new or changed message at its sorted position, and emits `queueStatus`. */
  putMessage(record: MessageRecord): void {
    const message = getMessage(record);
    const records = this.#getMutableRecords();
    // Only a new message has no event yet, and it needs no queue search.
    const isNew = record.firstSequence === this.nextSequence;
    const index = isNew ? -1 : this.#findQueueIndex(message.id);
    const [previousRecord] = index < 0 ? [] : records.splice(index, 1);
    if (previousRecord) this.state.queueBytes -= getQueuedBytes(getMessage(previousRecord));

    let position: number | undefined;
    if (!isFinal(message)) {
      position = findInsertionIndex(records, record);
      records.splice(position, 0, record);
      this.state.queueBytes += getQueuedBytes(message);
    }
    this.messages.set(message.id, record);
    this.emit({ case: "queueStatus", value: { message, position } });
  }

  /** Changes a message's rank without an event. Its order relative to the others must not change. */
  setRank(message: UserMessage, rank: number): void {
    const record = { ...this.getRecord(message), rank };
    this.#getMutableRecords()[this.#findQueueIndex(message.id)] = record;
    this.messages.set(message.id, record);
  }

  #findQueueIndex(messageId: string): number {
    const { queue } = this.state;
    // Bulk changes iterate over the queue, so the next message is usually adjacent to the previous one.
    const nearbyIndexes = [this.#lastIndex, this.#lastIndex + 1, this.#lastIndex - 1];
    this.#lastIndex =
      nearbyIndexes.find((index) => queue[index]?.id === messageId) ??
      queue.findIndex(({ id }) => id === messageId);
    return this.#lastIndex;
  }

  // Copy-on-write, so that the cost of a delta does not depend on the queue length.
  #getMutableRecords(): MessageRecord[] {
    if (this.messages.size === 0) {
      this.state.queue = [...this.state.queue];
      this.state.records = [...this.state.records];
    }
    return this.state.records;
  }
}

/** Returns the number of sorted `records` that precede `record`, by binary search. */
function findInsertionIndex(records: readonly MessageRecord[], record: MessageRecord): number {
  let [low, high] = [0, records.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (compareRecords(records[middle] as MessageRecord, record) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
