import { randomUUID } from "node:crypto";
import {
  defineFault,
  getRefusalReason,
  getSnapshot,
  neverAbortedSignal,
  rewriteField,
  rewriteRequest,
  rewriteResponse,
  rewriteSend,
  updateQueue,
} from "./builders.js";

const getMessage = ({ sessionId, messageId }, send) => send({ sessionId, messageId }, "GetMessage");

export default [
  defineFault(
    "STOP-1",
    "stop/answers-with-the-turn",
    "returns an empty StopTurn response",
    rewriteResponse("StopTurn", (response) => (response.code ? response : {})),
  ),
  defineFault("STOP-2", "stop/aborts-the-stream", "leaves the model's stream open", {
    async model(options, send) {
      const [returnedStream, leakedStream] = (
        await send({ ...options, abortSignal: neverAbortedSignal })
      ).stream.tee();
      leakedStream.pipeTo(new WritableStream()).catch(() => {});
      return { stream: returnedStream };
    },
  }),
  defineFault(
    "STOP-3",
    "stop/holds-the-queue",
    "runs the queue after a stop",
    rewriteRequest("StopTurn", () => ({ queue: "QUEUE_POLICY_CONTINUE" })),
  ),
  defineFault(
    "STOP-3",
    "stop/holds-the-queue",
    "clears the queue on a stop",
    rewriteRequest("StopTurn", (body, send) => updateQueue(body, send, "CLEAR").then(() => ({}))),
  ),
  defineFault(
    "STOP-4",
    "stop/later-message-runs-and-releases-nothing",
    "releases the queue at the next message",
    rewriteSend((body, send) => updateQueue(body, send, "RELEASE").then(() => ({}))),
  ),
  defineFault(
    "STOP-5",
    "stop/late-one-spares-the-next-turn",
    "applies a late stop to the next turn",
    rewriteRequest("StopTurn", async (body, send) => ({
      turnId: (await getSnapshot(body, send)).turn?.id ?? body.turnId,
    })),
  ),
  defineFault(
    "STOP-6",
    "interrupt/ends-the-turn-then-runs",
    "declares interrupt, and only queues",
    rewriteRequest("SendMessage", ({ mode }) => ({ mode: mode === "MODE_INTERRUPT" ? "MODE_QUEUE" : mode })),
  ),
  defineFault("STOP-7", "graceful/tools-get-real-results", "ignores the graceful flag of a stop", {
    ...rewriteRequest("StopTurn", () => ({ graceful: false })),
    ...rewriteField("turnStopping", (stopping) => ({ ...stopping, graceful: true })),
  }),
  defineFault(
    "STOP-8",
    "steps/limit-goes-on-with-the-queue",
    "reports a turn that reached its step limit as completed",
    rewriteField("turnEnded", (ended) =>
      ended.reason.endsWith("LIMIT") ? { reason: "TURN_END_REASON_COMPLETED" } : ended,
    ),
  ),
  defineFault(
    "CHANGE-1",
    "edit/too-late",
    "reports success for a late edit",
    rewriteResponse("UpdateMessage", (response, body, send) =>
      getRefusalReason(response) === "too_late" ? getMessage(body, send) : response,
    ),
  ),
  defineFault(
    "CHANGE-2",
    "queue/repeat-changes-nothing",
    "applies a retried request again",
    rewriteRequest(["UpdateQueue", "UpdateMessage"], () => ({ requestId: randomUUID() })),
  ),
  defineFault(
    "CHANGE-3",
    "edit/stale-revision",
    "ignores the revision in UpdateMessage",
    rewriteRequest("UpdateMessage", async (body, send) => ({
      revision: (await getMessage(body, send)).message?.revision,
    })),
  ),
  defineFault(
    "CHANGE-4",
    "edit/replaces-the-content",
    "appends an edit to the old content",
    rewriteRequest(
      "UpdateMessage",
      async (body, send) =>
        body.edit && {
          edit: { content: [...(await getMessage(body, send)).message.content, ...body.edit.content] },
        },
    ),
  ),
  defineFault(
    "CHANGE-5",
    "move/delivers-in-the-new-order",
    "moves every message to the end",
    rewriteRequest("UpdateMessage", ({ move }) => move && { move: {} }),
  ),
  defineFault(
    "CHANGE-6",
    "mode/promote-with-now",
    "drops the timing of a changed mode",
    rewriteRequest(
      "UpdateMessage",
      ({ changeMode }) => changeMode && { changeMode: { ...changeMode, timing: undefined } },
    ),
  ),
  defineFault(
    "CHANGE-7",
    "hold/one-message",
    "holds the whole queue when one message is held",
    rewriteResponse("UpdateMessage", async (response, body, send) => {
      if (body.hold) await updateQueue(body, send, "HOLD");
      return response;
    }),
  ),
  defineFault("CHANGE-8", "withdraw/before-it-arrives", "can't withdraw a message before it arrives", {
    calls: {
      WithdrawMessage: (body, send) =>
        getMessage(body, send).then((response) => (response.code ? response : send(body))),
    },
  }),
  defineFault(
    "CHANGE-9",
    "queue/clear",
    "holds the queue instead of clearing it",
    rewriteRequest("UpdateQueue", ({ action }) => ({ action: action?.replace("CLEAR", "HOLD") })),
  ),
];
