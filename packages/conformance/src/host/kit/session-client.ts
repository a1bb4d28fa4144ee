import { randomUUID } from "node:crypto";
import { equals, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type AnswerInputRequest,
  type ApprovalAnswer,
  type GetSessionResponse,
  type InputAnswer,
  Mode,
  QueueAction,
  QueuePolicy,
  type StopTurnResponse,
  type UpdateMessageRequestSchema,
  type UserMessage,
  UserMessageSchema,
} from "@midturn/protocol";
import type { Caller } from "./caller.js";
import type { CaseScope } from "./case-scope.js";
import { describeMessage } from "./describe.js";
import type { EventLog } from "./event-log.js";
import { expectThat } from "./expect.js";
import { EventReader } from "./stream-reader.js";
import { type Part, type SendOptions, TestMessage, type TraceableText, toContent } from "./test-message.js";
import { createToken } from "./tokens.js";

/** A reference to a message, turn, approval or input request. */
export interface IdReference {
  readonly id: string;
}

/** The `change` oneof of an `UpdateMessage` request. */
export type MessageUpdate = MessageInitShape<typeof UpdateMessageRequestSchema>["change"];

/** The options of `StopTurn`. By default the stop is hard and the queue policy is unset. */
export interface StopOptions {
  readonly queue?: keyof typeof QueuePolicy;
  readonly graceful?: boolean;
}

/** The dependencies of a `SessionClient`. */
export interface SessionClientOptions {
  readonly scope: CaseScope;
  readonly caller: Caller;
  readonly log: EventLog;
  /** Returns the routing key that every message includes, so that its model requests reach this session. */
  getMarker(): string;
}

/** One sender's RPCs on one session. A mutating method resolves after its change appears in `log`. */
export class SessionClient {
  readonly id: string;
  readonly log: EventLog;
  readonly caller: Caller;
  protected readonly scope: CaseScope;
  protected readonly getMarker: () => string;

  constructor({ scope, caller, log, getMarker }: SessionClientOptions) {
    this.id = log.state.session.id;
    this.log = log;
    this.caller = caller;
    this.scope = scope;
    this.getMarker = getMarker;
  }

  /** Returns a client for the same session that authenticates as `caller`. */
  withCaller(caller: Caller): SessionClient {
    return new SessionClient({ scope: this.scope, caller, log: this.log, getMarker: this.getMarker });
  }

  /**
   * Calls `GetSession`, and waits until `log` has reached the snapshot's sequence. This is a barrier:
   * afterwards `log` contains every event stored before the call.
   */
  async takeSnapshot(): Promise<GetSessionResponse> {
    const snapshot = await this.caller.sessions.getSession({ sessionId: this.id });
    const { sequence } = snapshot;
    await this.scope.waitUntil(
      `event ${sequence} on the stream`,
      () => !this.log.isSubscribed || this.log.length >= sequence,
    );
    return snapshot;
  }

  /** Generates text for a message or an edit, with a new trace token that includes `label`. */
  createText(label: string): TraceableText {
    const token = createToken("ref", label);
    return { token, text: `Answer in one word. ${token} ${this.getMarker()}`.trim() };
  }

  /** Creates a message without sending it. */
  createDraft(id: string, options: SendOptions = {}): TestMessage {
    return new TestMessage(this.log, id, this.createText(id), options);
  }

  /**
   * Sends a draft, or retries a sent message. Uses `Steer` for a steer with a `turn_id`, otherwise
   * `SendMessage`.
   */
  async submit(draft: TestMessage): Promise<UserMessage> {
    const { $typeName: _, mode, ...fields } = draft.request;
    const { sessions } = this.caller;
    const isTargeted = mode === Mode.STEER && fields.turnId && !fields.replacesMessageId;
    const { message } = await (isTargeted ? sessions.steer(fields) : sessions.sendMessage(draft.request));
    draft.ack ??= message;
    return this.#waitForMessageEvent(message);
  }

  /** Creates and sends a message. The default mode is `QUEUE`. */
  async send(id: string, options?: SendOptions): Promise<TestMessage> {
    const draft = this.createDraft(id, options);
    await this.submit(draft);
    return draft;
  }

  /** Sends a message with mode `STEER`. */
  steer(id: string, options?: SendOptions): Promise<TestMessage> {
    return this.send(id, { ...options, mode: "STEER" });
  }

  /** Sends a message with mode `INTERRUPT`. */
  interrupt(id: string, options?: SendOptions): Promise<TestMessage> {
    return this.send(id, { ...options, mode: "INTERRUPT" });
  }

  /** Calls `GetMessage`. */
  async getMessage({ id }: IdReference): Promise<UserMessage | undefined> {
    return (await this.caller.sessions.getMessage({ sessionId: this.id, messageId: id })).message;
  }

  /** Calls `WithdrawMessage`. */
  async withdraw({ id }: IdReference): Promise<UserMessage> {
    return this.#waitForMessageEvent(
      (await this.caller.sessions.withdrawMessage({ sessionId: this.id, messageId: id })).message,
    );
  }

  /** Calls `UpdateMessage`. `requestId` defaults to a new UUID, and `revision` to the latest in `log`. */
  async updateMessage(
    { id }: IdReference,
    change: MessageUpdate,
    {
      requestId = randomUUID(),
      revision = this.log.messages.get(id)?.revision ?? 1,
    }: { requestId?: string; revision?: number } = {},
  ): Promise<UserMessage> {
    const request = { sessionId: this.id, messageId: id, requestId, revision, change };
    return this.#waitForMessageEvent((await this.caller.sessions.updateMessage(request)).message);
  }

  /** Calls `UpdateQueue`. `requestId` defaults to a new UUID. */
  async updateQueue(
    action: keyof typeof QueueAction,
    requestId: string = randomUUID(),
  ): Promise<UserMessage[]> {
    const { messages } = await this.caller.sessions.updateQueue({
      sessionId: this.id,
      requestId,
      action: QueueAction[action],
    });
    await this.takeSnapshot();
    return messages;
  }

  /** Calls `StopTurn`. */
  async stop(
    { id }: IdReference,
    { queue = "UNSPECIFIED", graceful }: StopOptions = {},
  ): Promise<StopTurnResponse> {
    const response = await this.caller.sessions.stopTurn({
      sessionId: this.id,
      turnId: id,
      queue: QueuePolicy[queue],
      graceful,
    });
    await this.takeSnapshot();
    return response;
  }

  /** Calls `AnswerApproval`. */
  async answerApproval(
    { id }: IdReference,
    approved: boolean,
    note = "",
  ): Promise<ApprovalAnswer | undefined> {
    const { answer } = await this.caller.sessions.answerApproval({
      sessionId: this.id,
      approvalId: id,
      approved,
      note,
    });
    await this.takeSnapshot();
    return answer;
  }

  /** Calls `AnswerInput`. */
  async answerInput(
    { id }: IdReference,
    fields: Partial<Pick<AnswerInputRequest, "json" | "declined" | "note">>,
  ): Promise<InputAnswer | undefined> {
    const { answer } = await this.caller.sessions.answerInput({ sessionId: this.id, inputId: id, ...fields });
    await this.takeSnapshot();
    return answer;
  }

  /** Opens `StreamSessions` for this session only. An empty `cursor` starts at the first event. */
  openStream(cursor = ""): EventReader {
    const sessions = [{ sessionId: this.id, cursor }];
    return new EventReader(this.scope, [this.id], (options) =>
      this.caller.sessions.streamSessions({ sessions }, options),
    );
  }

  /** Opens `StreamTurn` for a turn or a message. An empty `cursor` starts at the first event. */
  openTurnStream(targetField: "turnId" | "messageId", { id }: IdReference, cursor = ""): EventReader {
    const request = { sessionId: this.id, target: { case: targetField, value: id }, cursor };
    return new EventReader(this.scope, [this.id], (options) =>
      this.caller.sessions.streamTurn(request, options),
    );
  }

  async #waitForMessageEvent(message: UserMessage | undefined): Promise<UserMessage> {
    expectThat(message, "a message in the response", "an empty response");
    const matchesMessage = ({ event }: EventLog["events"][number]) =>
      event.case === "queueStatus" &&
      event.value.message?.id === message.id &&
      equals(UserMessageSchema, event.value.message, message);
    const expected = `a queue_status event equal to the message in the response: ${describeMessage(message)}`;
    await this.scope.waitUntil(
      expected,
      () => !this.log.isSubscribed || this.log.entries.findLast(({ event }) => matchesMessage(event)),
    );
    return message;
  }
}

/** Builders for the `change` field of `UpdateMessage`. */
export const change = {
  edit: (...parts: Part[]): MessageUpdate => ({ case: "edit", value: { content: toContent(parts) } }),
  move: (before?: IdReference): MessageUpdate => ({ case: "move", value: { beforeMessageId: before?.id } }),
  mode: (
    mode: keyof typeof Mode,
    fields: { turnId?: string; fallback?: number; timing?: number } = {},
  ): MessageUpdate => ({
    case: "changeMode",
    value: { mode: Mode[mode], ...fields },
  }),
  hold: (): MessageUpdate => ({ case: "hold", value: {} }),
  release: (): MessageUpdate => ({ case: "release", value: {} }),
};
