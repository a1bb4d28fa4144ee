// Stateless request validation (CALL-6, CALL-7).
import { createRefusal } from "./refusal.js";

/** A Connect interceptor that validates each request before its handler runs. */
export const validateRequests = (next) => async (call) => {
  const { input, name } = call.method;
  const validate = (request) => {
    refuseUnknown(input, request);
    rules[name]?.(request);
    return request;
  };
  // For a server-streaming call, Connect passes the single request as an async iterable.
  async function* validateEach(requests) {
    for await (const request of requests) yield validate(request);
  }
  return next({ ...call, message: call.stream ? validateEach(call.message) : validate(call.message) });
};

const rules = {
  CreateSession: checkSession,
  GetSession: checkSession,
  SendMessage: checkSend,
  Steer(request) {
    checkSend(request);
    checkArgument(request.turnId, "turn_id is required.");
  },
  GetMessage: checkMessage,
  WithdrawMessage: checkMessage,
  UpdateQueue(request) {
    checkSession(request);
    checkId("request_id", request.requestId);
    checkArgument(request.action, "action is required.");
  },
  StopTurn(request) {
    checkSession(request);
    checkArgument(request.turnId, "turn_id is required.");
  },
  StreamTurn(request) {
    checkSession(request);
    checkArgument(request.target.value, "turn_id or message_id is required.");
  },
  StreamSessions({ sessions }) {
    checkArgument(sessions.length > 0, "sessions is empty.");
    sessions.forEach(checkSession);
    const ids = new Set(sessions.map(({ sessionId }) => sessionId));
    checkArgument(ids.size === sessions.length, "sessions has a duplicate session_id.");
  },
};

function checkArgument(condition, errorMessage) {
  if (!condition) throw createRefusal("invalid_request", errorMessage);
}

function checkId(field, id) {
  checkArgument(
    /^\P{Cc}{1,256}$/u.test(id),
    `${field} must have 1 to 256 characters and no control characters.`,
  );
}

function checkSession(request) {
  checkId("session_id", request.sessionId);
}

function checkMessage(request) {
  checkSession(request);
  checkId("message_id", request.messageId);
}

function checkSend(request) {
  checkMessage(request);
  checkArgument(request.content.length > 0, "content is empty.");
  for (const { part } of request.content) {
    checkArgument(part.case, "content has a part with neither text nor file.");
    checkArgument(part.case !== "text" || part.value.trim(), "content has a blank text part.");
  }
}

/** Rejects unknown enum numbers and unknown binary fields. The JSON parser already rejects unknown names. */
function refuseUnknown(schema, message) {
  checkArgument(!message.$unknown, `${schema.name} has no field ${message.$unknown?.[0].no}.`);
  for (const field of schema.fields) {
    const choice = field.oneof && message[field.oneof.localName];
    if (choice && choice.case !== field.localName) continue;
    for (const value of [choice ? choice.value : message[field.localName]].flat()) {
      if (field.enum) checkArgument(value in field.enum.value, `${field.name} has no value ${value}.`);
      if (field.message && value) refuseUnknown(field.message, value);
    }
  }
}
