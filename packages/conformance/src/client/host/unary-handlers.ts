import type { MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { Code } from "@connectrpc/connect";
import {
  type AgentService,
  type Capabilities,
  MessageState,
  Mode,
  QueueAction,
  QueueGroup,
  QueuePolicy,
  type SendMessageRequest,
  type SessionService,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import { createRefusal } from "./refusals.js";
import type { ScriptedSession } from "./session.js";

type Methods = typeof SessionService.method & typeof AgentService.method;

/** The unary methods that mutate a session. Their calls are held by default. */
export const mutatingMethods = [
  "sendMessage",
  "updateMessage",
  "withdrawMessage",
  "updateQueue",
  "stopTurn",
  "answerApproval",
  "answerInput",
] as const;

/** The session-scoped unary methods of the scripted host. `Steer` is recorded as `SendMessage`. */
export type CallName = (typeof mutatingMethods)[number] | "createSession" | "getSession" | "getMessage";

/** The request type of method `N`. */
export type MethodRequest<N extends CallName> = MessageShape<Methods[N]["input"]>;

type UnaryHandlers = {
  [N in CallName]: (
    request: MethodRequest<N>,
    session: ScriptedSession,
    capabilities: Capabilities,
  ) => MessageInitShape<Methods[N]["output"]>;
};

const { QUEUED, STEERING, HELD, WITHDRAWN } = MessageState;

function getMessageOrThrow(session: ScriptedSession, id: string): UserMessage {
  const message = session.messages.get(id);
  if (!message) throw createRefusal(Code.NotFound, "message_not_found");
  return message;
}

function reviseMessage(session: ScriptedSession, id: string, change: Partial<UserMessage>): UserMessage {
  return session.putMessage(id, { ...change, revision: (session.messages.get(id)?.revision ?? 0) + 1 });
}

function admitMessage(
  { messageId, content, metadata, mode, replacesMessageId }: SendMessageRequest,
  session: ScriptedSession,
): UserMessage {
  if (replacesMessageId) session.rewind(replacesMessageId);
  const requestFields = { content, metadata, requestedMode: mode };
  const turnId = session.state.turn?.id;
  if (mode !== Mode.STEER || !turnId) return session.putMessage(messageId, requestFields);
  return session.putMessage(
    messageId,
    { ...requestFields, mode, state: STEERING, turnId, group: QueueGroup.FRONT },
    0,
  );
}

/** For each method, a function that applies a request and returns its response. Implements only what cases need. */
export const unaryHandlers: UnaryHandlers = {
  createSession: (_, session, capabilities) => ({ session: session.state.session, capabilities }),
  getSession({ pageSize, pageToken }, session, capabilities) {
    const { state } = session;
    const end = Number(pageToken) || state.transcript.length;
    const start = Math.max(0, end - (pageSize || 100));
    const page = {
      transcript: state.transcript.slice(start, end),
      nextPageToken: start > 0 ? `${start}` : "",
    };
    return session.transformSnapshot({
      ...state,
      ...page,
      capabilities,
      cursor: session.issueCursor(state.sequence),
    });
  },
  getMessage: ({ messageId }, session) => ({ message: getMessageOrThrow(session, messageId) }),
  sendMessage: (request, session) => ({
    message: session.messages.get(request.messageId) ?? admitMessage(request, session),
  }),
  updateMessage({ messageId, revision, change }, session) {
    const message = getMessageOrThrow(session, messageId);
    // Cases produce `revision_conflict` explicitly, so a stale revision here indicates a retry.
    if (revision !== message.revision || change.case !== "edit") return { message };
    return { message: reviseMessage(session, messageId, { content: change.value.content }) };
  },
  withdrawMessage({ messageId }, session) {
    const message = session.messages.get(messageId);
    return {
      message:
        message?.state === WITHDRAWN ? message : reviseMessage(session, messageId, { state: WITHDRAWN }),
    };
  },
  updateQueue({ action }, session) {
    const [sourceState, change] =
      action === QueueAction.HOLD
        ? [QUEUED, { state: HELD, reason: "held_by_request" }]
        : [HELD, { state: QUEUED, reason: "" }];
    const matchingMessages = session.state.queue.filter(({ state }) => state === sourceState);
    return { messages: matchingMessages.map(({ id }) => reviseMessage(session, id, change)) };
  },
  stopTurn({ turnId }, session) {
    const { turn, queue } = session.state;
    if (turn?.id !== turnId) return { turn: { id: turnId, ended: { reason: TurnEndReason.COMPLETED } } };
    if (turn.stopping) return { turn };
    session.appendEvent({
      case: "turnStopping",
      value: { reason: TurnEndReason.STOPPED, queue: QueuePolicy.HOLD },
    });
    const queuedMessages = queue.filter(({ state }) => state === QUEUED);
    const messages = queuedMessages.map(({ id }) =>
      session.putMessage(id, { state: HELD, reason: "turn_stopped" }),
    );
    return { turn: session.state.turn, messages };
  },
  answerApproval({ approvalId, approved }, session) {
    const answer = { approvalId, approved, actor: "user" };
    const isOpen = session.state.turn?.approvals.some(({ id }) => id === approvalId);
    if (isOpen) session.appendEvent({ case: "approvalResolved", value: answer });
    return { answer };
  },
  answerInput({ inputId, json, declined, note }, session) {
    const answer = { inputId, json, declined, note, actor: "user" };
    const isOpen = session.state.turn?.inputRequests.some(({ id }) => id === inputId);
    if (isOpen) session.appendEvent({ case: "inputResolved", value: answer });
    return { answer };
  },
};
