import { MessageState, Receipt, StepOutcome } from "@midturn/protocol";
import type { ClientTestContext } from "../context/test-context.js";
import type { ScriptedSession } from "../host/session.js";
import { type ClientCase, defineCase } from "./define-case.js";
import { admitSteer, appendEveryEventType } from "./event-fixtures.js";

const viewOptions = { covers: ["CLIENT-8"], needs: ["watch"] } as const;

/** Streams the events that `appendEvents` adds one at a time, and asserts the client's view after each. */
export async function expectEachView(
  context: ClientTestContext,
  appendEvents: (session: ScriptedSession) => void,
): Promise<void> {
  const { session } = context;
  session.maxStreamedSequence = session.state.sequence;
  appendEvents(session);
  while (session.maxStreamedSequence < session.state.sequence) {
    session.maxStreamedSequence++;
    context.trace.notify();
    await context.expectView();
  }
  session.maxStreamedSequence = Number.POSITIVE_INFINITY;
}

function defineFoldCase(
  id: string,
  appendEvents: (session: ScriptedSession) => void,
  receipt = Receipt.MODEL_REQUEST,
) {
  return defineCase(`view/${id}`, viewOptions, async (context) => {
    context.host.capabilities.receipt = receipt;
    await context.watch();
    await expectEachView(context, appendEvents);
  });
}

/** The client's view equals the fold of the events. All other cases also validate every view. */
export const viewCases: ClientCase[] = [
  defineFoldCase("every-event", appendEveryEventType),

  defineFoldCase("abandoned-step", (session) => {
    session.endStep(StepOutcome.ABANDONED);
    session.startStep();
    session.appendText("A second try.");
    session.endStep();
    session.startStep();
    session.endTurn();
  }),

  defineFoldCase(
    "late-receipt",
    (session) => {
      session.endStep();
      for (const [step, id] of [
        [2, "early"],
        [3, "late"],
      ] as const) {
        admitSteer(session, id, step - 2);
        session.putMessage(id, { state: MessageState.PROCESSING, step });
        session.startStep({ deliver: false });
        session.appendText(`The answer to ${id}.`);
        session.endStep();
      }
      for (const id of ["early", "late"]) session.putMessage(id, { state: MessageState.DELIVERED });
      session.endTurn();
    },
    Receipt.INFERRED,
  ),

  defineFoldCase("queue-order", (session) => {
    for (const id of ["a", "b", "c"]) session.putMessage(id);
    session.putMessage("c", { revision: 2 }, 0);
    session.putMessage("c", { revision: 3 }, 1);
    admitSteer(session, "d");
    session.putMessage("a", { state: MessageState.HELD, reason: "held_by_request", revision: 2 });
    session.putMessage("c", { state: MessageState.WITHDRAWN, revision: 4 });
  }),

  defineCase("view/events-after-the-snapshot", viewOptions, async (context) => {
    const { session, host } = context;
    host.heldMethods.add("getSession");
    session.maxEventsPerFrame = 100;
    context.sendCommand("watch", {});
    const call = (await context.waitForCall("getSession")).apply();
    host.heldMethods.delete("getSession");
    appendEveryEventType(session);
    call.respond();
    await context.expectView();
  }),

  defineCase("view/stale-reply", { ...viewOptions, needs: ["watch", "send"] }, async (context) => {
    await context.watch();
    const pendingSend = context.send("skip the closed ones");
    const call = (await context.waitForCall("sendMessage")).apply();
    await context.expectView();
    context.session.startNextTurn(call.request.messageId);
    await context.expectView();
    call.respond();
    await context.expectSuccess(pendingSend);
    await expectEachView(context, (session) => session.endTurn());
  }),

  defineCase("view/stale-reply-to-an-edit", { ...viewOptions, needs: ["watch", "edit"] }, async (context) => {
    context.session.putMessage("m1");
    await context.watch();
    const pendingEdit = context.sendCommand("edit", { messageId: "m1", revision: 1, text: "my text" });
    const call = (await context.waitForCall("updateMessage")).apply();
    context.session.putMessage("m1", { state: MessageState.HELD, reason: "held_by_request", revision: 3 });
    await context.expectView();
    call.respond();
    await context.expectSuccess(pendingEdit);
    await expectEachView(context, (session) => session.endTurn());
  }),

  defineCase("view/reply-before-its-event", { ...viewOptions, needs: ["watch", "send"] }, async (context) => {
    const { session } = context;
    await context.watch();
    session.maxStreamedSequence = session.state.sequence;
    const id = await context.sendAndAcknowledge("skip the closed ones");
    session.maxStreamedSequence = Number.POSITIVE_INFINITY;
    await expectEachView(context, () => session.startNextTurn(id));
  }),

  defineCase("view/repeated-events", viewOptions, async (context) => {
    const { session } = context;
    await context.watch();
    session.appendText("One. ", "Two. ");
    await context.expectView();
    (await context.waitForOpenStream()).sentSequences.set(session.id, session.state.sequence - 2);
    session.appendText("Three. ");
    await context.expectView();
  }),

  // The client may recover by any strategy or report an error. The case fails only if a view omits an event.
  defineCase("view/gap", viewOptions, async (context) => {
    const { session } = context;
    const pendingWatch = await context.watch();
    (await context.waitForOpenStream()).sentSequences.set(session.id, session.state.sequence + 1);
    session.appendText("One. ", "Two. ");
    const isViewCurrent = () => context.getView()?.state.sequence === session.state.sequence;
    await context.trace.waitUntil(
      "The client fetches the missing event, or reports an error.",
      () => isViewCurrent() || pendingWatch.reply?.error,
    );
  }),
];
