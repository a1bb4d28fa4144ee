import { randomUUID } from "node:crypto";
import {
  defineFault,
  getRefusalReason,
  getSnapshot,
  rewriteField,
  rewriteRequest,
  rewriteResponse,
  rewriteSend,
} from "./builders.js";

const latestSnapshotsBySessionId = {};

export default [
  defineFault("CALL-1", "call/connect-json", "does not serve GetMessage", {
    calls: { GetMessage: () => ({ code: "unimplemented" }) },
  }),
  defineFault("CALL-3", "call/read-after-write", "reads from a cache that is one call behind", {
    calls: {
      async GetSession(body, send) {
        const currentSnapshot = await send(body);
        const previousSnapshot = latestSnapshotsBySessionId[body.sessionId] ?? currentSnapshot;
        latestSnapshotsBySessionId[body.sessionId] = currentSnapshot;
        return previousSnapshot;
      },
      GetMessage: async (body, send) =>
        send({ ...body, messageId: latestSnapshotsBySessionId[body.sessionId] ? body.messageId : "not yet" }),
    },
  }),
  defineFault(
    "CALL-4",
    "call/unknown-session",
    "refuses with no detail",
    rewriteField("details", () => undefined),
  ),
  defineFault(
    "CALL-5",
    "call/refusal-leaves-id-unused",
    "reserves a refused message's id",
    rewriteResponse("SendMessage", async (response, { sessionId, messageId }, send) => {
      if (response.code) await send({ sessionId, messageId }, "WithdrawMessage");
      return response;
    }),
  ),
  defineFault(
    "CALL-6",
    "call/unknown-enum-name",
    "treats an unknown mode as unset",
    rewriteSend(({ mode }) => ({
      mode: `${mode}`.startsWith("MODE_") && /QUEUE|STEER$|INTERRUPT|IDLE/.test(mode) ? mode : undefined,
    })),
  ),
  defineFault(
    "CALL-7",
    "invalid/steer-or-stop-without-turn",
    "stops the running turn when turn_id is unset",
    rewriteRequest("StopTurn", async (body, send) => ({
      turnId: body.turnId || (await getSnapshot(body, send)).turn?.id,
    })),
  ),
  defineFault(
    "CALL-8",
    "call/unknown-session",
    "creates a session at its first message",
    rewriteSend(({ sessionId }, send) => send({ sessionId }, "CreateSession").then(() => ({}))),
  ),
  defineFault(
    "SESSION-1",
    "session/create-again-changes-nothing",
    "overwrites metadata when a session is created again",
    {
      calls: {
        async CreateSession(body, send) {
          await send({ sessionId: body.sessionId, metadata: body.metadata }, "UpdateSession");
          return send(body);
        },
      },
    },
  ),
  defineFault(
    "SESSION-2",
    "session/transcript-pages",
    "loses an entry between pages",
    rewriteResponse("GetSession", (response, { pageToken }) =>
      pageToken ? { ...response, transcript: response.transcript?.slice(0, -1) } : response,
    ),
  ),
  defineFault(
    "SESSION-3",
    "session/ids-are-per-session",
    "deduplicates message ids across sessions",
    (() => {
      const sessionIdsByMessageId = new Map();
      return rewriteSend(({ sessionId, messageId }) => ({
        sessionId: sessionIdsByMessageId
          .set(messageId, sessionIdsByMessageId.get(messageId) ?? sessionId)
          .get(messageId),
      }));
    })(),
  ),
  defineFault(
    "SESSION-4",
    "manage/watch-tells-of-changes",
    "omits deleted_session_ids",
    rewriteField("deletedSessionIds", () => undefined),
  ),
  defineFault(
    "SESSION-5",
    "manage/update-replaces-metadata",
    "merges metadata",
    rewriteRequest("UpdateSession", async (body, send) => ({
      metadata: { ...(await getSnapshot(body, send)).session?.metadata, ...body.metadata },
    })),
  ),
  defineFault("SESSION-6", "manage/delete-aborts-the-work", "acknowledges DeleteSession without deleting", {
    calls: { DeleteSession: () => ({}) },
  }),
  defineFault(
    "CAP-1",
    "capability/is-alike-everywhere",
    "omits features from a snapshot's capabilities",
    rewriteResponse("GetSession", (response) => ({
      ...response,
      capabilities: response.capabilities && { ...response.capabilities, features: [] },
    })),
  ),
  defineFault(
    "CAP-2",
    "capability/required-and-missing",
    "ignores required features",
    rewriteRequest("CreateSession", () => ({ requiredFeatures: undefined })),
  ),
  defineFault(
    "CAP-3",
    "lacking/graceful-stop",
    "accepts a graceful stop without declaring graceful_stop",
    rewriteField("features", (features) => features.filter((feature) => feature !== "graceful_stop")),
  ),
  defineFault(
    "CAP-4",
    "now/without-the-feature",
    "resolves NOW without declaring it",
    rewriteField("features", (features) => features.filter((feature) => feature !== "steer_now")),
  ),
  defineFault(
    "CAP-5",
    "agent/unset-keeps-and-default-removes",
    "resets a setting that an update omits",
    rewriteRequest("UpdateAgent", ({ midStreamBehavior = "MID_STREAM_BEHAVIOR_DEFAULT" }) => ({
      midStreamBehavior,
    })),
  ),
  defineFault("AUTH-1", "auth/wrong-credentials", "accepts any token", {
    options: { authenticate: (headers) => (headers.has("authorization") ? { sender: "owner" } : undefined) },
  }),
  defineFault(
    "AUTH-2",
    "auth/sender-comes-from-credentials",
    "reports inconsistent names for one sender",
    rewriteField("owner", () => "other-sender"),
  ),
  defineFault("AUTH-3", "auth/stranger-finds-no-session", "lets anyone read a session", {
    options: { authorize: () => ["read"] },
  }),
  defineFault("AUTH-4", "auth/guest-cannot-steer", "lets a guest steer the owner's turn", {
    options: { authorize: () => ["read", "send", "control"] },
  }),
  defineFault(
    "AUTH-5",
    "auth/guest-changes-only-their-own",
    "retries a guest's denied withdrawal as the owner",
    rewriteResponse("WithdrawMessage", (response, body, send) =>
      getRefusalReason(response) === "permission_denied"
        ? send(body, "WithdrawMessage", "owner-token")
        : response,
    ),
  ),
  defineFault("AUTH-6", "auth/screening-has-no-side-door", "screens input only in an idle session", {
    options: { onInput: undefined },
    ...rewriteRequest("SendMessage", async (body, send) =>
      JSON.stringify(body).includes("forbidden") && !(await getSnapshot(body, send)).turn
        ? { messageId: "" }
        : {},
    ),
  }),
  defineFault("AUTH-7", "deliver/output-is-not-a-person", "repeats a tool's output in the user's role", {
    prompt: (prompt) =>
      prompt.flatMap((message) =>
        message.role === "tool"
          ? [message, { role: "user", content: [{ type: "text", text: message.content[0].output.value }] }]
          : message,
      ),
  }),
  defineFault(
    "LIMIT-1",
    "limit/queue-depth",
    "evicts from a full queue",
    rewriteResponse("SendMessage", async (response, body, send) => {
      if (getRefusalReason(response) !== "queue_full") return response;
      await send(
        { sessionId: body.sessionId, messageId: (await getSnapshot(body, send)).queue.at(-1).id },
        "WithdrawMessage",
      );
      return send(body);
    }),
  ),
  defineFault(
    "LIMIT-1",
    "limit/text",
    "truncates long text",
    rewriteSend(({ content }) => ({
      content: content?.map((part) => (part.text ? { text: part.text.slice(0, 16_000) } : part)),
    })),
  ),
  defineFault(
    "ADMIT-1",
    "admit/idle-in-every-mode",
    "omits requested_mode",
    rewriteField("requestedMode", () => undefined),
  ),
  defineFault(
    "ADMIT-2",
    "admit/repeat-in-every-state",
    "runs a retry of a delivered message again",
    rewriteResponse("SendMessage", async (response, body, send) => {
      if (response.message?.state === "MESSAGE_STATE_DELIVERED")
        await send({ ...body, messageId: randomUUID() });
      return response;
    }),
  ),
  defineFault(
    "ADMIT-3",
    "admit/same-id-other-request",
    "treats a conflicting request as a retry",
    rewriteResponse("SendMessage", (response, { sessionId, messageId }, send) =>
      getRefusalReason(response) === "message_conflict"
        ? send({ sessionId, messageId }, "GetMessage")
        : response,
    ),
  ),
  defineFault(
    "ADMIT-3",
    "admit/same-words-other-id",
    "deduplicates messages by content",
    rewriteSend(async (body, send) => {
      const duplicate = (await getSnapshot(body, send)).queue?.find(
        ({ content }) => JSON.stringify(content) === JSON.stringify(body.content),
      );
      return { messageId: duplicate?.id ?? body.messageId };
    }),
  ),
  defineFault("ADMIT-4", "admit/unset-mode", "queues by default although it steers natively", {
    agent: { midStreamBehavior: "queue" },
  }),
  defineFault(
    "ADMIT-5",
    "admit/aim-at-ended-turn",
    "ignores a message's turn_id",
    rewriteSend(async (body, send) => ({
      turnId: body.turnId && ((await getSnapshot(body, send)).turn?.id ?? body.turnId),
    })),
  ),
  defineFault(
    "ADMIT-6",
    "admit/if-idle-race",
    "queues an IF_IDLE message when busy",
    rewriteResponse("SendMessage", (response, body, send) =>
      getRefusalReason(response) === "session_busy" ? send({ ...body, mode: "MODE_QUEUE" }) : response,
    ),
  ),
  defineFault("ADMIT-7", "admit/queue-leaves-the-tool-alone", "steers with a queued message", {
    ...rewriteRequest("SendMessage", ({ mode }) => ({ mode: mode === "MODE_QUEUE" ? "MODE_STEER" : mode })),
  }),
];
