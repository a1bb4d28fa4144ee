// A session's event log, and the state derived from it.
import { randomUUID } from "node:crypto";
import { MessageState, QueueGroup, SessionStatus } from "@midturn/protocol";
import { agentId, sender } from "./agent.js";
import { foldEvent } from "./fold.js";
import { createRefusal } from "./refusal.js";

/** An event log. Only `emit` changes client-visible state, so snapshots and streams always agree (EVENT-2). */
export class Session {
  log = [];
  /** The current state of every message, by id. */
  messages = new Map();
  /** Every turn by id, including ended turns (STOP-4, STOP-5). */
  turns = new Map();
  /** The original request for each message id, to detect retries (ADMIT-2). */
  sendRequests = new Map();
  /** The action and the result of each `UpdateQueue` call, by request id (CHANGE-2). */
  queueUpdates = new Map();
  /** Functions to call after each event. */
  listeners = new Set();
  /** Aborts the running turn's model request. */
  modelAbortController = new AbortController();

  #logId = randomUUID();
  #ranks = new Map();
  #actor = "";

  constructor(id, metadata, model) {
    const now = Date.now();
    const session = { id, agentId, metadata, owner: sender, createTime: now, updateTime: now };
    this.state = {
      session: { ...session, status: SessionStatus.IDLE },
      queue: [],
      transcript: [],
      sequence: 0,
    };
    this.model = model;
  }

  /** Runs `change`, and sets `actor` on every event that it emits (EVENT-4). */
  actAs(actor, change) {
    this.#actor = actor;
    try {
      return change();
    } finally {
      this.#actor = "";
    }
  }

  /** Appends an event. `turnId` defaults to the running turn, if any (EVENT-1, EVENT-5). */
  emit(kind, value, turnId = this.state.turn?.id ?? "") {
    const sequence = this.log.length + 1;
    const event = { sequence, time: Date.now(), turnId, actor: this.#actor, event: { case: kind, value } };
    this.log.push(event);
    foldEvent(this.state, event);
    for (const listener of this.listeners) listener();
  }

  /** Stores a new or updated message, and emits it in full with its queue position (EVENT-3). */
  putMessage(message) {
    if (!this.#ranks.has(message.id)) this.#ranks.set(message.id, this.#ranks.size);
    this.messages.set(message.id, message);
    const isFinal = [MessageState.DELIVERED, MessageState.WITHDRAWN].includes(message.state);
    const ahead = this.state.queue.filter(
      (other) => other.id !== message.id && this.#precedes(other, message),
    );
    this.emit("queueStatus", { message, position: isFinal ? undefined : ahead.length });
    return message;
  }

  /** Transitions a message to `state`, and clears `turnId`, `reason` and `failure` (DELIVER-1). */
  transitionMessage(message, state, fields = {}) {
    return this.putMessage({ ...message, state, turnId: "", reason: "", failure: undefined, ...fields });
  }

  /** Returns the queue's messages that are in any of `states`, in queue order. */
  getMessagesInState(...states) {
    return this.state.queue.filter(({ state }) => states.includes(state));
  }

  // ORDER-1: taken messages, then the front group, then the back group, each in order of arrival.
  #precedes(a, b) {
    const getSegmentIndex = ({ state, group }) => {
      if (state === MessageState.PROCESSING) return 0;
      return group === QueueGroup.FRONT ? 1 : 2;
    };
    return (getSegmentIndex(a) - getSegmentIndex(b) || this.#ranks.get(a.id) - this.#ranks.get(b.id)) < 0;
  }

  /** Returns the folded state, with one page of the transcript (SESSION-2). */
  createSnapshot({ pageSize, pageToken }) {
    const { transcript } = this.state;
    const end = pageToken ? this.#decodeToken(pageToken, "page", transcript.length) : transcript.length;
    if (end === undefined) throw createRefusal("invalid_request", "page_token is not from this session.");
    const start = Math.max(0, end - (pageSize || 100));
    return structuredClone({
      ...this.state,
      transcript: transcript.slice(start, end),
      nextPageToken: start > 0 ? this.#encodeToken("page", start) : "",
      cursor: this.cursor,
    });
  }

  /** The cursor that resumes after the latest event. */
  get cursor() {
    return this.#encodeToken("event", this.log.length);
  }

  /** Returns the number of events before `cursor` (STREAM-3). */
  resolveCursor(cursor) {
    const offset = cursor ? this.#decodeToken(cursor, "event", this.log.length) : 0;
    if (offset === undefined)
      throw createRefusal("cursor_expired", "The cursor is not from this session's log.");
    return offset;
  }

  // Cursors and page tokens contain the log id, so those from another session or an earlier process are rejected.
  #encodeToken(kind, offset) {
    return `${this.#logId}.${kind}.${offset}`;
  }

  #decodeToken(token, kind, maxOffset) {
    const offset = Number(/\d+$/.exec(token.slice(-10))?.[0]);
    return offset <= maxOffset && token === this.#encodeToken(kind, offset) ? offset : undefined;
  }
}
