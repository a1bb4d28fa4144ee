import type { PendingCommand } from "../context/adapter.js";
import type { CommandName } from "../context/adapter-protocol.js";
import type { ClientTestContext } from "../context/test-context.js";
import type { Call } from "../host/call.js";
import { createUnavailableError } from "../host/refusals.js";
import type { CallName } from "../host/unary-handlers.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";

const covers = ["CLIENT-2"];
/** Maximum wait for optional client behavior: an attempt timeout, or the end of retries. */
const optionalBehaviorTimeoutMs = 3_000;

const faults: Record<string, (call: Call) => void> = {
  "lost-request": (call) => call.disconnect(),
  "lost-reply": (call) => call.apply().disconnect(),
  unavailable: (call) => call.apply().refuse(createUnavailableError()),
  "proxy-error": (call) => call.apply().respondWithProxyError(),
};

const sendCases = Object.entries(faults).map(([faultName, injectFault]) =>
  defineCase(`retry/${faultName}`, { covers, needs: ["send"] }, async (context) => {
    const pendingSend = context.send("skip the closed ones", "steer");
    const firstAttempt = await context.waitForCall("sendMessage");
    injectFault(firstAttempt);
    const secondAttempt = await context.waitForRetry(firstAttempt, pendingSend);
    injectFault(secondAttempt);
    (await context.waitForRetry(firstAttempt, pendingSend)).respond();
    await context.expectSuccess(pendingSend, { messageId: firstAttempt.request.messageId });
  }),
);

function defineLostResponseCase(
  id: string,
  requiredCommand: CommandName,
  methodName: CallName,
  sendCommand: (context: ClientTestContext) => PendingCommand,
): ClientCase {
  return defineCase(`retry/${id}`, { covers, needs: [requiredCommand] }, async (context) => {
    context.session.putMessage("m1");
    context.host.heldMethods.add(methodName);
    const pendingCommand = sendCommand(context);
    const firstAttempt = await context.waitForCall(methodName);
    firstAttempt.apply().disconnect();
    (await context.waitForRetry(firstAttempt, pendingCommand)).respond();
    await context.expectSuccess(pendingCommand);
  });
}

/** After a call with an unknown outcome, the client retries with an identical request. */
export const retryCases: ClientCase[] = [
  ...sendCases,
  defineLostResponseCase("create-session", "createSession", "createSession", (context) =>
    context.sendCommand("createSession", { requiredFeatures: [] }),
  ),
  defineLostResponseCase("edit", "edit", "updateMessage", (context) =>
    context.sendCommand("edit", { messageId: "m1", revision: 1, text: "new" }),
  ),
  defineLostResponseCase("withdraw", "withdraw", "withdrawMessage", (context) =>
    context.sendCommand("withdraw", { messageId: "m1" }),
  ),
  defineLostResponseCase("update-queue", "updateQueue", "updateQueue", (context) =>
    context.sendCommand("updateQueue", { action: "hold" }),
  ),
  defineLostResponseCase("approval", "answerApproval", "answerApproval", (context) =>
    context.sendCommand("answerApproval", { approvalId: context.session.requestApproval(), approved: false }),
  ),
  defineLostResponseCase("input-answer", "answerInput", "answerInput", (context) =>
    context.sendCommand("answerInput", { inputId: context.session.requestInput(), json: '"east"' }),
  ),

  defineCase("retry/snapshot", { covers, needs: ["watch"] }, async (context) => {
    context.host.heldMethods.add("getSession");
    const pendingWatch = context.sendCommand("watch", {});
    const firstAttempt = await context.waitForCall("getSession");
    firstAttempt.disconnect();
    (await context.waitForRetry(firstAttempt, pendingWatch)).refuse(createUnavailableError());
    context.host.heldMethods.delete("getSession");
    await context.expectView();
  }),

  defineCase(
    "retry/time-out",
    { covers, needs: ["send"], retrySettings: { attemptTimeoutMs: 500 } },
    async (context) => {
      const pendingSend = context.send("skip the closed ones");
      const firstAttempt = (await context.waitForCall("sendMessage")).apply();
      const { calls } = context.host;
      const clientAction = await context.trace.tryWaitUntil(
        optionalBehaviorTimeoutMs,
        () => pendingSend.reply ?? calls.find(({ isHandled }) => !isHandled),
      );
      const lastAttempt = clientAction ? await context.waitForRetry(firstAttempt, pendingSend) : firstAttempt;
      context.host.heldMethods.delete("sendMessage");
      lastAttempt.respond();
      await context.expectSuccess(pendingSend, { messageId: firstAttempt.request.messageId });
    },
  ),

  defineCase(
    "retry/giving-up",
    { covers, needs: ["send"], retrySettings: { giveUpAfterMs: 300 } },
    async (context) => {
      const pendingSend = context.send("skip the closed ones");
      const firstAttempt = await context.waitForCall("sendMessage");
      for (let call = firstAttempt; call.atMs - firstAttempt.atMs < optionalBehaviorTimeoutMs;) {
        call.apply().refuse(createUnavailableError());
        const retryOrReply = await context.trace.waitUntil(
          "The client retries or reports an unknown outcome.",
          () => context.dequeueCall("sendMessage") ?? pendingSend.reply,
        );
        if (!("json" in retryOrReply)) return context.expectError(pendingSend, "unknown");
        assertCondition(
          retryOrReply.json === firstAttempt.json,
          `Every attempt sends ${firstAttempt.json}`,
          `One attempt sent ${retryOrReply.json}`,
        );
        call = retryOrReply;
      }
    },
  ),
];
