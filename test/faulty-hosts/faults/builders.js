import { randomUUID } from "node:crypto";

/** Defines a fault that violates a requirement, with the id of the case that must detect it. */
export const defineFault = (requirementId, caseId, name, hooks) => ({
  name,
  requirementId,
  caseId,
  ...hooks,
});

/** Merges the result of `change` into each request to the named methods, before the host receives it. */
export const rewriteRequest = (names, change) => ({
  calls: Object.fromEntries(
    [names]
      .flat()
      .map((name) => [name, async (body, send) => send({ ...body, ...(await change(body, send)) })]),
  ),
});

/** Like `rewriteRequest`, for `SendMessage` and `Steer`. */
export const rewriteSend = (change) => rewriteRequest(["SendMessage", "Steer"], change);

/** Transforms the response of the method `name`. */
export const rewriteResponse = (name, change) => ({
  calls: { [name]: async (body, send) => change(await send(body), body, send) },
});

/** Transforms every value under the JSON key `fieldName`, in all responses and frames. */
export const rewriteField = (fieldName, change) => ({
  reviver: (value, key) => (key === fieldName ? change(value) : value),
});

/** Transforms the events of every frame. */
export const rewriteEvents = (change) => ({
  frames: (frame, name, streamState) => [
    frame.events ? { ...frame, events: change(frame.events, name, streamState) } : frame,
  ],
});

/** Maps each harness report to zero or more reports. */
export const rewriteReports = (change) => ({
  turn: (turn) => ({ emit: (...reports) => turn.emit(...reports.flatMap((report) => change(report, turn))) }),
});

/** Removes `feature` from the harness's capabilities. */
export const withoutFeature = (feature) => ({
  capabilities: ({ features }) => ({
    features: features.filter((declaredFeature) => declaredFeature !== feature),
  }),
});

/** A signal that never aborts. */
export const neverAbortedSignal = new AbortController().signal;

/** Fetches the session's snapshot from the host. */
export const getSnapshot = ({ sessionId }, send) => send({ sessionId }, "GetSession");

/** Calls `UpdateQueue` with `action` and a new request id. */
export const updateQueue = ({ sessionId }, send, action) =>
  send({ sessionId, requestId: randomUUID(), action: `QUEUE_ACTION_${action}` }, "UpdateQueue");

/** Returns the reason of a refusal, or `undefined` for any other response. */
export const getRefusalReason = (response) => response.details?.[0].debug.reason;

/** Whether `message` is a user message that follows tool results in `prompt`. */
export const isSteer = (message, index, prompt) =>
  message.role === "user" && prompt.slice(0, index).findLast(({ role }) => role !== "user")?.role === "tool";
