// Faults in rewinds, imports and forks.
import { randomUUID } from "node:crypto";
import {
  defineFault,
  getRefusalReason,
  rewriteField,
  rewriteRequest,
  rewriteResponse,
  updateQueue,
  withoutFeature,
} from "./builders.js";

/** Retries the method `name` with `overrides` merged into the request, if the host refuses it with `reason`. */
const retryRefusal = (name, reason, overrides) =>
  rewriteResponse(name, (response, body, send) =>
    getRefusalReason(response) === reason ? send({ ...body, ...overrides }) : response,
  );

/** Keeps each user message of a session in all of its later prompts. */
function retainUserMessages() {
  const messagesByMarker = new Map();
  return {
    prompt(prompt) {
      const messages = messagesByMarker.getOrInsert(/marker_\w+/.exec(JSON.stringify(prompt))[0], new Map());
      for (const message of prompt)
        if (message.role === "user") messages.set(/ref_\w+/.exec(JSON.stringify(message))[0], message);
      const removed = [...messages].flatMap(([token, message]) =>
        JSON.stringify(prompt).includes(token) ? [] : message,
      );
      return prompt.toSpliced(-1, 0, ...removed);
    },
  };
}

export default [
  defineFault(
    "REWIND-1",
    "rewind/stops-the-turn-and-holds-the-queue",
    "runs the waiting messages after a rewind",
    rewriteResponse("SendMessage", async (response, body, send) => {
      if (body.replacesMessageId) await updateQueue(body, send, "RELEASE");
      return response;
    }),
  ),
  defineFault(
    "REWIND-2",
    "rewind/removes-the-suffix",
    "sends removed messages to the model",
    retainUserMessages(),
  ),
  defineFault("REWIND-3", "rewind/expires-earlier-cursors", "keeps cursors valid through a rewind", {
    onStreamOpen: {
      StreamSessions: ({ sessions }) => ({ sessions: sessions.map(({ sessionId }) => ({ sessionId })) }),
    },
  }),
  defineFault(
    "REWIND-4",
    "rewind/invalid-target",
    "appends a replacement whose target is unknown",
    retryRefusal("SendMessage", "message_not_found", { replacesMessageId: undefined }),
  ),
  defineFault(
    "REWIND-5",
    "rewind/duplicate",
    "rewinds again for a duplicate",
    rewriteResponse("SendMessage", async (response, body, send) => {
      if (body.replacesMessageId && response.message?.state === "MESSAGE_STATE_DELIVERED")
        await send({ ...body, messageId: randomUUID(), replacesMessageId: body.messageId });
      return response;
    }),
  ),
  defineFault(
    "IMPORT-1",
    "import/reaches-the-model",
    "does not mark imported entries",
    rewriteField("imported", () => undefined),
  ),
  defineFault("IMPORT-2", "import/reaches-the-model", "omits imported entries from the prompt", {
    prompt: (prompt) => prompt.slice(-1),
  }),
  defineFault(
    "IMPORT-3",
    "fork/before-a-message",
    "ignores before_message_id",
    rewriteRequest(
      "CreateSession",
      ({ forkFrom }) => forkFrom && { forkFrom: { sessionId: forkFrom.sessionId } },
    ),
  ),
  defineFault(
    "IMPORT-4",
    "import/invalid-history",
    "creates an empty session for an invalid history",
    retryRefusal("CreateSession", "invalid_request", { history: [] }),
  ),
  defineFault(
    "IMPORT-5",
    "import/duplicate",
    "ignores another history for an existing session",
    retryRefusal("CreateSession", "session_conflict", { history: [] }),
  ),
  defineFault("CAP-3", "lacking/rewind", "ignores replaces_message_id without the rewind feature", {
    ...withoutFeature("rewind"),
    ...rewriteRequest("SendMessage", () => ({ replacesMessageId: undefined })),
  }),
];
