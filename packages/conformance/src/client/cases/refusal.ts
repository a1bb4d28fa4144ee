import { Code } from "@connectrpc/connect";
import type { ClientTestContext } from "../context/test-context.js";
import { createRefusal } from "../host/refusals.js";
import { createTextContent } from "../host/session.js";
import { type ClientCase, defineCase } from "./define-case.js";

const covers = ["CLIENT-4"];
const noRetryRule = "The client makes no further call after a refusal.";

async function refuseSends(context: ClientTestContext, refusals: readonly [Code, string][]) {
  for (const [code, reason] of refusals) {
    const pendingSend = context.send(`Expected refusal: ${reason}.`);
    (await context.waitForCall("sendMessage")).refuse(createRefusal(code, reason));
    await context.expectError(pendingSend, "refused", reason);
  }
  await context.expectNoCall(noRetryRule);
}

/** The client reports a refusal with its reason, and does not retry it. */
export const refusalCases: ClientCase[] = [
  defineCase("refusal/send", { covers, needs: ["send"] }, (context) =>
    refuseSends(context, [
      [Code.ResourceExhausted, "queue_full"],
      [Code.ResourceExhausted, "limit_exceeded"],
      [Code.FailedPrecondition, "session_busy"],
      [Code.InvalidArgument, "input_rejected"],
      [Code.AlreadyExists, "message_conflict"],
      [Code.PermissionDenied, "permission_denied"],
    ]),
  ),

  // A `RefusalDetail` makes the error a refusal, regardless of its code.
  defineCase("refusal/unknown-reason", { covers: [...covers, "CLIENT-13"], needs: ["send"] }, (context) =>
    refuseSends(context, [
      [Code.FailedPrecondition, "budget_spent"],
      [Code.Aborted, "session_moved"],
      [Code.Unknown, "plugin_objected"],
      [Code.Internal, "screening_broke"],
    ]),
  ),

  defineCase("refusal/of-a-retry", { covers, needs: ["send"] }, async (context) => {
    const pendingSend = context.send("skip the closed ones");
    const firstAttempt = await context.waitForCall("sendMessage");
    firstAttempt.disconnect();
    (await context.waitForRetry(firstAttempt, pendingSend)).refuse(
      createRefusal(Code.ResourceExhausted, "queue_full"),
    );
    await context.expectError(pendingSend, "refused", "queue_full");
    await context.expectNoCall(noRetryRule);
  }),

  defineCase("refusal/revision-conflict", { covers, needs: ["edit"] }, async (context) => {
    context.session.putMessage("m1");
    const pendingEdit = context.sendCommand("edit", { messageId: "m1", revision: 1, text: "my text" });
    const call = await context.waitForCall("updateMessage");
    const newerMessage = context.session.putMessage("m1", {
      revision: 2,
      content: createTextContent("another client's text"),
    });
    call.refuse(createRefusal(Code.Aborted, "revision_conflict", newerMessage));
    await context.expectError(pendingEdit, "refused", "revision_conflict");
    await context.expectNoCall(noRetryRule);
  }),

  ...(["edit", "withdraw"] as const).map((command) =>
    defineCase(`refusal/${command}-too-late`, { covers, needs: [command] }, async (context) => {
      context.session.putMessage("m1");
      const fields = command === "edit" ? { revision: 1, text: "my text" } : {};
      const pendingChange = context.sendCommand(command, { messageId: "m1", ...fields });
      const call = await context.waitForCall(command === "edit" ? "updateMessage" : "withdrawMessage");
      context.session.startNextTurn("m1");
      call.refuse(createRefusal(Code.FailedPrecondition, "too_late", context.session.messages.get("m1")));
      await context.expectError(pendingChange, "refused", "too_late");
      await context.expectNoCall(noRetryRule);
    }),
  ),
];
