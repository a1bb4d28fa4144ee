import { randomBytes } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import {
  type Session,
  type SessionEvent,
  SessionSchema,
  SessionStatus,
  type UserMessage,
} from "@midturn/protocol";
import type { Context } from "@opentelemetry/api";
import type { EntryRecord, MessageRecord, RequestRecord, TurnRecord } from "../records.js";
import { getMessage } from "../records.js";
import { createNotFoundError, createRefusal, quoteText } from "../refusal.js";
import { type Command, getLookups } from "../rules/commands.js";
import { decide } from "../rules/decide.js";
import type { Decision, HostRole, SessionState } from "../rules/state.js";
import {
  type Changes,
  comparePositions,
  type EntryPosition,
  getEntryPosition,
  type SessionKey,
  type StoreReader,
} from "../store/store.js";
import type { AppliedCommand } from "../telemetry/session-trace.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Agents } from "./agents.js";
import { getLiveState, isErasurePending, type SessionSlot, toHeadRecord } from "./head.js";
import { buildImportedLog, type ImportedHistory } from "./imported-log.js";
import { findMessageEntry, isMessageEntry } from "./message-entry.js";
import type { TurnSlots } from "./turn-slots.js";

/** The host services that a batch uses. */
export interface BatchHost extends HostRole {
  readonly agents: Agents;
  readonly turnSlots?: TurnSlots;
  readonly telemetry?: Telemetry | undefined;
}

/** An operation that runs in a session's next batch. */
export type BatchOperation<Result> = (batch: Batch) => Promise<Result>;

/** The commands of one session that share a commit. Each command sees the effects of the earlier ones. */
export class Batch {
  /** The effect of each command. Recorded only if telemetry is enabled. */
  readonly appliedCommands: AppliedCommand[] = [];
  readonly #events: SessionEvent[] = [];
  #entries: EntryRecord[] = [];
  /** The earliest transcript position that a rewind in this batch has removed. */
  #firstRemovedPosition: EntryPosition | undefined;
  readonly #messages = new Map<string, MessageRecord>();
  readonly #turns = new Map<string | undefined, TurnRecord>();
  readonly #requests = new Map<string, RequestRecord>();
  readonly #files = new Map<string, Uint8Array>();
  readonly #initialSlot: SessionSlot;
  readonly #idPrefix = createRandomId();

  constructor(
    private readonly host: BatchHost,
    private readonly key: SessionKey,
    readonly reader: StoreReader,
    public slot: SessionSlot,
  ) {
    this.#initialSlot = slot;
  }

  /** The session's state after the commands so far. Throws a refusal if it does not exist or is deleted. */
  get state(): SessionState {
    return requireLiveState(this.slot, this.key);
  }

  /** Whether this batch assigns a new run to this host. */
  get startsRun(): boolean {
    const [previous, current] = [getLiveState(this.#initialSlot)?.run, getLiveState(this.slot)?.run];
    return (
      current?.host === this.host.id &&
      (current.number !== previous?.number || current.startSequence !== previous.startSequence)
    );
  }

  /** Applies a command with `decide`. A refused command has no effect. `callContext` is its trace context. */
  async apply(command: Command, callContext?: Context): Promise<Decision> {
    const { state } = this;
    const { messageId, turnId, requestKey, replacedMessageId } = getLookups(command);
    const prefetched = {
      message: messageId ? await this.getMessageRecord(messageId) : undefined,
      turn: turnId && turnId !== state.turn?.id ? await this.getTurnRecord(turnId) : undefined,
      request: requestKey ? await this.getRequestRecord(requestKey) : undefined,
      replacedEntry: replacedMessageId ? await this.#findMessageEntry(replacedMessageId) : undefined,
    };
    const { agents, id: hostId } = this.host;
    const agent = await (command.type === "adopt"
      ? agents.selectForRun(state)
      : agents.selectForCommand(state, hostId));
    const decision = decide(state, command, {
      now: Date.now(),
      idPrefix: this.#idPrefix,
      agent,
      host: this.host,
      prefetched,
    });

    const startsTurn = decision.state.run?.host === hostId && decision.state.turn?.id !== state.turn?.id;
    const nextState = startsTurn ? await this.#assignNewTurn(decision.state) : decision.state;

    const { turn, run } = nextState;
    if (turn && run?.host === hostId) {
      if (!state.turn) this.host.turnSlots?.checkAvailable(this.key, turn.sender);
      this.host.turnSlots?.acquire(this.key, turn.sender);
    }
    if (this.host.telemetry) this.appliedCommands.push({ before: state, decision, agent, call: callContext });

    this.slot = nextState;
    if (decision.firstRemovedEntry) this.#removeEntries(getEntryPosition(decision.firstRemovedEntry));
    this.#addRecords(decision);
    for (const record of decision.requests) this.addRequestRecord(record);
    this.addFiles(decision.files);
    return decision;
  }

  #addRecords(
    records: Pick<Decision, "events" | "entries" | "turns"> & {
      messages: { values(): Iterable<MessageRecord> };
    },
  ): void {
    for (const event of records.events) this.#events.push(event);
    for (const record of records.entries) this.#entries.push(record);
    for (const record of records.messages.values()) this.#messages.set(getMessage(record).id, record);
    for (const record of records.turns) this.#turns.set(record.turn?.id, record);
  }

  /** Removes the stored and the uncommitted entries at and after `position`. */
  #removeEntries(position: EntryPosition): void {
    this.#entries = this.#entries.filter(
      (record) => comparePositions(getEntryPosition(record), position) < 0,
    );
    if (!this.#isRemoved(position)) this.#firstRemovedPosition = position;
  }

  /** Whether this batch removes the stored entry at `position`. */
  #isRemoved(position: EntryPosition): boolean {
    return !!this.#firstRemovedPosition && comparePositions(position, this.#firstRemovedPosition) >= 0;
  }

  /** Returns a message's entry, if it is in the transcript after the commands so far. */
  async #findMessageEntry(messageId: string): Promise<EntryRecord | undefined> {
    const uncommittedEntry = this.#entries.find((record) => isMessageEntry(record, messageId));
    if (uncommittedEntry) return uncommittedEntry;
    const messageRecord = await this.getMessageRecord(messageId);
    const storedState = getLiveState(this.#initialSlot);
    const entry =
      messageRecord && storedState && (await findMessageEntry(this.reader, storedState, messageRecord));
    return entry && !this.#isRemoved(getEntryPosition(entry)) ? entry : undefined;
  }

  /** Whether this host should start or resume the turn of `state`. */
  async shouldRunLocally(state: SessionState): Promise<boolean> {
    const { agents } = this.host;
    return (await agents.selectForRun(state)) === agents.getLocal(state.session.agentId);
  }

  /** Releases this host's claim on a turn that has just started, unless it should run the turn. */
  async #assignNewTurn(state: SessionState): Promise<SessionState> {
    const unclaimedState = { ...state, run: state.run && { ...state.run, host: "", number: 0 } };
    return (await this.shouldRunLocally(unclaimedState)) ? state : unclaimedState;
  }

  /** Creates the session, which must not exist. Its transcript starts with `history`. */
  create(fields: Pick<Session, "agentId" | "metadata" | "owner">, history?: ImportedHistory): void {
    const now = Date.now();
    if (history) {
      this.#addRecords(buildImportedLog(history, now, this.#idPrefix));
      this.addFiles(history.files);
    }
    const timestamps = { createTime: now, updateTime: now };
    const session = create(SessionSchema, {
      ...fields,
      ...timestamps,
      id: this.key.sessionId,
      status: SessionStatus.IDLE,
    });
    const emptyState = {
      sequence: this.#events.length,
      queue: [],
      records: [],
      turn: undefined,
      run: undefined,
      saved: undefined,
    };
    this.slot = {
      ...emptyState,
      queueBytes: 0,
      logId: createRandomId(),
      format1Sequence: 0,
      lastEvent: this.#events.at(-1),
      session,
    };
  }

  /** Deletes the session, unless it is already deleted. */
  deleteSession(): void {
    const state = getLiveState(this.slot);
    if (!state) return;
    const { logId, session } = state;
    const agent = this.host.agents.getLocal(session.agentId);
    const isErasurePending = !agent || !!agent.harness.forget;
    this.slot = { deleted: true, logId, session, isErasurePending };
  }

  /** Records that `Harness.forget` has succeeded for this deleted session. */
  completeErasure(): void {
    if (isErasurePending(this.slot)) this.slot = { ...this.slot, isErasurePending: false };
  }

  /** The last event before this batch. */
  get predecessor(): SessionEvent | undefined {
    return getLiveState(this.#initialSlot)?.lastEvent;
  }

  /** Adds file contents, by file id, to the commit. */
  addFiles(files: ReadonlyMap<string, Uint8Array>): void {
    for (const [id, data] of files) this.#files.set(id, data);
  }

  /** Adds an idempotency record to the commit. */
  addRequestRecord(record: RequestRecord): void {
    this.#requests.set(record.key, record);
  }

  /** Returns a message in its current state. */
  async getMessage(id: string): Promise<UserMessage> {
    const record = await this.getMessageRecord(id);
    if (!record) throw createNotFoundError("message", id);
    return getMessage(record);
  }

  /** Returns the idempotency record of an applied call. */
  async getRequestRecord(key: string): Promise<RequestRecord | undefined> {
    return this.#requests.get(key) ?? this.reader.getRequest(this.state.logId, key);
  }

  /** Returns the running or ended turn with this id. */
  async getTurn(id: string): Promise<TurnRecord["turn"]> {
    return this.state.turn?.id === id ? this.state.turn : (await this.getTurnRecord(id))?.turn;
  }

  /** Returns the changes to commit, or `undefined` if there are none. */
  getChanges(): Changes | undefined {
    const { slot } = this;
    if (!slot) return undefined;
    const head = hasHeadChanged(this.#initialSlot, slot) ? toHeadRecord(this.key.tenant, slot) : undefined;
    if (!head && this.#events.length === 0 && this.#requests.size === 0) return undefined;
    return {
      logId: slot.logId,
      head,
      events: this.#events,
      messages: [...this.#messages.values()],
      firstRemovedPosition: this.#firstRemovedPosition,
      entries: this.#entries,
      turns: [...this.#turns.values()],
      requests: [...this.#requests.values()],
      files: this.#files,
    };
  }

  /** Returns the record of a message in any state. */
  async getMessageRecord(id: string): Promise<MessageRecord | undefined> {
    return this.#messages.get(id) ?? this.reader.getMessage(this.state.logId, id);
  }

  /** Returns the record of an ended turn. */
  async getTurnRecord(id: string): Promise<TurnRecord | undefined> {
    return this.#turns.get(id) ?? this.reader.getTurn(this.state.logId, id);
  }
}

/** Returns a session's state. Throws a refusal if the session does not exist or is deleted. */
export function requireLiveState(slot: SessionSlot, key: SessionKey): SessionState {
  if (!slot) throw createNotFoundError("session", key.sessionId);
  if ("deleted" in slot) throw createSessionDeletedError(key);
  return slot;
}

/** Creates the refusal for any use of a deleted session. */
export function createSessionDeletedError({ sessionId }: SessionKey): Error {
  return createRefusal(
    "session_deleted",
    `Session ${quoteText(sessionId)} was deleted, and its id cannot be reused.`,
  );
}

/** Returns 72 random bits as 12 characters. */
function createRandomId(): string {
  return randomBytes(9).toString("base64url");
}

// Every event except a delta replaces `session`. The other fields can change without an event.
const headFields = ["session", "run", "saved", "wakeTime", "turnRequest"] as const;

function hasHeadChanged(before: SessionSlot, after: SessionSlot): boolean {
  const [previous, current] = [getLiveState(before), getLiveState(after)];
  if (!current) return before !== after;
  return headFields.some((field) => previous?.[field] !== current[field]);
}
