import type { ClientTestContext } from "../context/test-context.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";

const stopOptions = { covers: ["CLIENT-7"], needs: ["watch", "stop"] } as const;

async function expectStop(context: ClientTestContext, turnId: string) {
  const expected = `The client calls StopTurn for ${turnId}, the turn in its latest view.`;
  const call = await context.waitForCall("stopTurn", expected);
  assertCondition(call.request.turnId === turnId, expected, `The client sent ${call.json}`);
  return call;
}

/** `StopTurn` targets only the turn in the client's latest view. */
export const stopCases: ClientCase[] = [
  defineCase("stop/names-the-turn", stopOptions, async (context) => {
    await context.watch();
    const turnId = context.session.startNextTurn();
    await context.expectView();
    const pendingStop = context.sendCommand("stop", {});
    (await expectStop(context, turnId)).respond();
    await context.expectSuccess(pendingStop);
    await context.expectView();
  }),

  defineCase("stop/while-the-view-lags", stopOptions, async (context) => {
    await context.watch();
    context.session.maxStreamedSequence = context.session.state.sequence;
    context.session.startNextTurn();
    const pendingStop = context.sendCommand("stop", {});
    (await expectStop(context, "turn-1")).respond();
    await context.expectSuccess(pendingStop);
    await context.expectNoCall("The client does not stop the next turn.");
  }),

  defineCase(
    "stop/retry-after-the-next-turn-began",
    { ...stopOptions, covers: ["CLIENT-2", "CLIENT-7"] },
    async (context) => {
      await context.watch();
      const pendingStop = context.sendCommand("stop", {});
      const firstAttempt = await expectStop(context, "turn-1");
      context.session.startNextTurn();
      await context.expectView();
      firstAttempt.disconnect();
      (await context.waitForRetry(firstAttempt, pendingStop)).respond();
      await context.expectSuccess(pendingStop);
    },
  ),
];
