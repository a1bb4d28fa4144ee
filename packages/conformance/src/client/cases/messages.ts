import { create } from "@bufbuild/protobuf";
import { FailureSchema, MessageState, Mode, QueueGroup, StepOutcome, TurnEndReason } from "@midturn/protocol";
import type { PendingCommand } from "../context/adapter.js";
import type { ClientTestContext } from "../context/test-context.js";
import type { ScriptedSession } from "../host/session.js";
import { type ClientCase, defineCase } from "./define-case.js";

const { QUEUED, HELD, FAILED, UNCONFIRMED, WITHDRAWN } = MessageState;
const noResendRule = "The client neither resends nor releases a message that the host has acknowledged.";
const providerFailure = create(FailureSchema, {
  code: "provider_unavailable",
  message: "Try again later.",
  retryable: true,
});

function applySteerFallback(session: ScriptedSession, id: string, fallbackReason = "turn_ended") {
  session.putMessage(id, {
    state: QUEUED,
    mode: Mode.STEER,
    group: QueueGroup.FRONT,
    turnId: "",
    fallbackReason,
  });
}

/** Ends the running turn and leaves the three messages in the states `HELD`, `FAILED` and `UNCONFIRMED`. */
function endTurnWithUndeliveredMessages(
  session: ScriptedSession,
  [heldId, failedId, unconfirmedId]: readonly [string, string, string],
) {
  session.endTurn();
  session.startTurn(failedId);
  session.putMessage(failedId, {
    state: FAILED,
    turnId: "",
    reason: "queued_message_replay_failed",
    failure: providerFailure,
  });
  session.endTurn(TurnEndReason.FAILED, providerFailure);
  session.startTurn(unconfirmedId);
  session.putMessage(unconfirmedId, { state: UNCONFIRMED, reason: "no_receipt", mayHaveBeenSeen: true });
  session.putMessage(heldId, { state: HELD, reason: "turn_lost" });
  session.endTurn(TurnEndReason.LOST);
}

async function sendThreeMessages(context: ClientTestContext) {
  return [
    await context.sendAndAcknowledge("to be held"),
    await context.sendAndAcknowledge("to fail"),
    await context.sendAndAcknowledge("to be unconfirmed"),
  ] as const;
}

function expectNotDelivered(
  context: ClientTestContext,
  pendingDeliveries: readonly PendingCommand[],
  { mayFail = false } = {},
) {
  const expected = mayFail
    ? "No message is reported as delivered."
    : "awaitDelivery stays pending until the host reports DELIVERED.";
  return context.expectNoViolation(expected, () => {
    const earlyReply = pendingDeliveries.find(
      ({ reply }) => reply && !(mayFail && reply.error?.kind === "undelivered"),
    );
    return earlyReply && `The adapter replied ${JSON.stringify(earlyReply.reply)}`;
  });
}

const resendOptions = { covers: ["CLIENT-5"], needs: ["send", "watch"] } as const;
const deliveryOptions = { covers: ["CLIENT-6"], needs: ["send", "awaitDelivery"] } as const;

/** The client tracks an acknowledged message by id, and never resends it. */
export const messageCases: ClientCase[] = [
  defineCase("resend/fallback-at-once", { ...resendOptions, needs: ["send"] }, async (context) => {
    const pendingSend = context.send("skip the closed ones", "steer");
    const call = await context.waitForCall("sendMessage");
    const { messageId, content } = call.request;
    context.session.putMessage(messageId, {
      content,
      mode: Mode.STEER,
      group: QueueGroup.FRONT,
      fallbackReason: "not_permitted",
    });
    call.respond();
    await context.expectSuccess(pendingSend, { messageId });
    await context.expectNoCall(noResendRule);
  }),

  defineCase("resend/fallback-later", resendOptions, async (context) => {
    await context.watch();
    const id = await context.sendAndAcknowledge("skip the closed ones", "steer");
    context.session.endStep();
    applySteerFallback(context.session, id);
    context.session.startNextTurn(id);
    await context.expectView();
    await context.expectNoCall(noResendRule);
  }),

  defineCase("resend/held-failed-unconfirmed", resendOptions, async (context) => {
    await context.watch();
    endTurnWithUndeliveredMessages(context.session, await sendThreeMessages(context));
    await context.expectView();
    await context.expectNoCall(noResendRule);
    await context.expectResume("disconnect");
    await context.expectNoCall(`${noResendRule} This also applies after a reconnect.`);
  }),

  defineCase("resend/found-in-a-snapshot", { ...resendOptions, needs: ["watch"] }, async (context) => {
    context.session.putMessage("m1");
    endTurnWithUndeliveredMessages(context.session, ["m1", "m2", "m3"]);
    await context.watch();
    await context.expectNoCall(noResendRule);
  }),

  defineCase("delivery/not-before-the-receipt", deliveryOptions, async (context) => {
    const { session } = context;
    const messageId = await context.sendAndAcknowledge("skip the closed ones", "steer");
    const pendingDelivery = context.sendCommand("awaitDelivery", { messageId });
    await expectNotDelivered(context, [pendingDelivery]);
    session.endStep();
    session.takeMessage(messageId);
    await expectNotDelivered(context, [pendingDelivery]);
    session.startStep();
    await context.expectSuccess(pendingDelivery, { turnId: "turn-1" });
  }),

  defineCase("delivery/through-a-fallback", deliveryOptions, async (context) => {
    const { session } = context;
    const messageId = await context.sendAndAcknowledge("skip the closed ones", "steer");
    const pendingDelivery = context.sendCommand("awaitDelivery", { messageId });
    session.endStep();
    session.takeMessage(messageId);
    session.startStep({ deliver: false });
    session.endStep(StepOutcome.ABANDONED);
    applySteerFallback(session, messageId, "steer_undelivered");
    session.endTurn();
    session.startTurn(messageId);
    await expectNotDelivered(context, [pendingDelivery]);
    session.startStep();
    await context.expectSuccess(pendingDelivery, { turnId: "turn-2" });
  }),

  defineCase("delivery/by-id-not-by-text", deliveryOptions, async (context) => {
    const [firstId, secondId] = [
      await context.sendAndAcknowledge("yes"),
      await context.sendAndAcknowledge("yes"),
    ];
    const pendingDelivery = context.sendCommand("awaitDelivery", { messageId: secondId });
    context.session.startNextTurn(firstId);
    await expectNotDelivered(context, [pendingDelivery]);
    await context.expectSuccess(context.sendCommand("awaitDelivery", { messageId: firstId }), {
      turnId: "turn-2",
    });
    context.session.startNextTurn(secondId);
    await context.expectSuccess(pendingDelivery, { turnId: "turn-3" });
  }),

  defineCase("delivery/never", { ...deliveryOptions, covers: ["CLIENT-5", "CLIENT-6"] }, async (context) => {
    const ids = await sendThreeMessages(context);
    const withdrawnId = await context.sendAndAcknowledge("to be withdrawn");
    const pendingDeliveries = [...ids, withdrawnId].map((messageId) =>
      context.sendCommand("awaitDelivery", { messageId }),
    );
    context.session.putMessage(withdrawnId, { state: WITHDRAWN, revision: 2 });
    endTurnWithUndeliveredMessages(context.session, ids);
    await Promise.all([
      expectNotDelivered(context, pendingDeliveries, { mayFail: true }),
      context.expectNoCall(noResendRule),
    ]);
  }),
];
