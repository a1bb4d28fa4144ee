import type { SessionService } from "@midturn/protocol";
import { getMessage } from "../records.js";
import { getApprovalKey, getInputKey, getRequestKey } from "../rules/commands.js";
import { checkLimit } from "../rules/content.js";
import { AnswerValidator } from "./answer-validator.js";
import type { Backend } from "./backend.js";
import type { ServiceHandlers } from "./call.js";
import { computeQueueFingerprint } from "./fingerprints.js";

type ControlHandlers = Pick<
  ServiceHandlers<typeof SessionService>,
  "updateQueue" | "stopTurn" | "answerApproval" | "answerInput"
>;

/** Creates the `SessionService` handlers that act on a turn or on the whole queue. */
export function createControlHandlers({ limits }: Backend): ControlHandlers {
  const answerValidator = new AnswerValidator();
  return {
    async updateQueue({ sessionId, requestId, action }, access) {
      const { caller, submit } = await access.open(sessionId, "send");
      return submit(async (batch) => {
        await batch.apply({
          type: "updateQueue",
          caller,
          requestId,
          action,
          fingerprint: computeQueueFingerprint(action),
        });
        const changedIds = (await batch.getRequestRecord(getRequestKey(caller, requestId)))?.messageIds ?? [];
        return { messages: await Promise.all(changedIds.map((id) => batch.getMessage(id))) };
      });
    },

    async stopTurn({ sessionId, turnId, queue, graceful }, access) {
      const { caller, submit } = await access.open(sessionId, "send");
      return submit(async (batch) => {
        const { messages } = await batch.apply({ type: "stop", caller, turnId, queue, graceful });
        return { turn: await batch.getTurn(turnId), messages: [...messages.values()].map(getMessage) };
      });
    },

    async answerApproval({ sessionId, approvalId, approved = false, note }, access) {
      const { caller, submit } = await access.open(sessionId, "approve");
      return submit(async (batch) => {
        await batch.apply({ type: "answer", caller, approvalId, approved, note });
        return { answer: (await batch.getRequestRecord(getApprovalKey(approvalId)))?.answer };
      });
    },

    async answerInput({ sessionId, inputId, json, declined, note }, access) {
      const { caller, principal, submit } = await access.open(sessionId, "approve");
      return submit(async (batch) => {
        const openRequest = batch.state.turn?.inputRequests.find(({ id }) => id === inputId);
        if (openRequest && !declined) {
          checkLimit("maxTextBytes", limits.maxTextBytes, Buffer.byteLength(json), "bytes of json");
          answerValidator.validate(principal, openRequest.schema, json);
        }
        await batch.apply({ type: "answerInput", caller, inputId, json, declined, note });
        return { answer: (await batch.getRequestRecord(getInputKey(inputId)))?.inputAnswer };
      });
    },
  };
}
