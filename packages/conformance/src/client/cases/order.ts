import { Code } from "@connectrpc/connect";
import type { PendingCommand } from "../context/adapter.js";
import type { CommandName } from "../context/adapter-protocol.js";
import type { ClientTestContext } from "../context/test-context.js";
import type { Call } from "../host/call.js";
import { createRefusal, createUnavailableError } from "../host/refusals.js";
import type { CallName } from "../host/unary-handlers.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";

const covers = ["CLIENT-3"];

async function expectSend(context: ClientTestContext, text: string): Promise<Call<"sendMessage">> {
  const expected = `The next message to arrive is "${text}".`;
  const call = await context.waitForCall("sendMessage", expected);
  assertCondition(call.request.content[0]?.part.value === text, expected, `The request was ${call.json}`);
  return call;
}

function defineBypassCase(
  id: string,
  needs: CommandName[],
  methodName: CallName,
  sendControlCommand: (context: ClientTestContext, approvalId: string) => PendingCommand,
): ClientCase {
  return defineCase(`order/${id}-does-not-wait`, { covers, needs: ["send", ...needs] }, async (context) => {
    context.session.putMessage("m1");
    const approvalId = context.session.requestApproval();
    if (needs.includes("watch")) await context.watch();
    context.send("first");
    context.send("second");
    await expectSend(context, "first");
    const pendingCommand = sendControlCommand(context, approvalId);
    (
      await context.waitForCall(methodName, `The client calls ${methodName} while a send is still pending.`)
    ).respond();
    await context.expectSuccess(pendingCommand);
  });
}

/** Sends are serialized in order, and control calls bypass the send queue. */
export const orderCases: ClientCase[] = [
  defineCase("order/one-at-a-time", { covers, needs: ["send"] }, async (context) => {
    const sends = [context.send("first"), context.send("second", "steer"), context.send("third")];
    for (const text of ["first", "second", "third"]) {
      const call = await expectSend(context, text);
      if (text !== "third")
        await context.expectNoCall(`The next send waits until "${text}" is acknowledged.`);
      call.respond();
    }
    for (const pendingSend of sends) await context.expectSuccess(pendingSend);
  }),

  defineCase("order/through-retries", { covers, needs: ["send"] }, async (context) => {
    context.send("first");
    (await expectSend(context, "first")).disconnect();
    context.send("second");
    (await expectSend(context, "first")).refuse(createUnavailableError());
    const lastAttempt = await expectSend(context, "first");
    await context.expectNoCall('"second" waits until "first" is acknowledged.');
    lastAttempt.respond();
    await expectSend(context, "second");
  }),

  defineCase(
    "order/after-a-refusal",
    { covers: [...covers, "CLIENT-4"], needs: ["send"] },
    async (context) => {
      context.send("first");
      const secondSend = context.send("second");
      (await expectSend(context, "first")).refuse(createRefusal(Code.InvalidArgument, "input_rejected"));
      (await expectSend(context, "second")).respond();
      await context.expectSuccess(secondSend);
    },
  ),

  // A client may retry the send or report the refusal. Only a retry must precede the next send.
  defineCase(
    "order/after-rate-limited",
    { covers: [...covers, "CLIENT-4"], needs: ["send"] },
    async (context) => {
      const firstSend = context.send("first");
      const secondSend = context.send("second");
      const refusedCall = await expectSend(context, "first");
      refusedCall.refuse(createRefusal(Code.ResourceExhausted, "rate_limited"));
      const nextCall = await context.waitForCall("sendMessage");
      if (nextCall.json === refusedCall.json) {
        await context.expectNoCall('"second" waits until the retry of "first" is acknowledged.');
        nextCall.respond();
        await context.expectSuccess(firstSend);
        (await expectSend(context, "second")).respond();
      } else {
        assertCondition(
          nextCall.request.content[0]?.part.value === "second",
          'The next message to arrive is "second", or "first" with the same id.',
          `The request was ${nextCall.json}`,
        );
        nextCall.respond();
        await context.expectError(firstSend, "refused", "rate_limited");
      }
      await context.expectSuccess(secondSend);
    },
  ),

  defineBypassCase("stop", ["watch", "stop"], "stopTurn", (context) => context.sendCommand("stop", {})),
  defineBypassCase("withdraw", ["withdraw"], "withdrawMessage", (context) =>
    context.sendCommand("withdraw", { messageId: "m1" }),
  ),
  defineBypassCase("approval", ["answerApproval"], "answerApproval", (context, approvalId) =>
    context.sendCommand("answerApproval", { approvalId, approved: true }),
  ),
];
