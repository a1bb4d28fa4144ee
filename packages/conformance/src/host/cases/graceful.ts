import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectThat } from "../kit/expect.js";
import { supportsSteering } from "../kit/profile.js";
import type { TestSession } from "../kit/session.js";
import { SkipError } from "../kit/skip.js";
import { describeStops } from "./stopping.js";

const needs = ["graceful_stop"] as const;
const maxSteps = 64;

/** Responds with tool calls until the turn ends with reason `LIMIT`, and returns the number of steps. */
async function findStepLimit(session: TestSession, whileRunning?: () => Promise<unknown>): Promise<number> {
  const turn = await session.startTurnHeldInRequest();
  await whileRunning?.();
  let stepCount = 0;
  await session.runUntilIdle((exchange) => {
    if (session.log.state.turn?.id === turn.id && ++stepCount < maxSteps) exchange.callTool();
    else exchange.streamToken();
    exchange.finish();
  });
  if (stepCount >= maxSteps)
    throw new SkipError("not_applicable", `The agent has no step limit below ${maxSteps}.`);
  await session.ends(turn, "LIMIT");
  return stepCount;
}

/** Starts a turn, and blocks it in the model request of step `limit`. */
async function advanceToLastStep(session: TestSession, limit: number) {
  const turn = await session.startTurnHeldInRequest();
  let lastExchange = turn.answer;
  for (let step = 1; step < limit; step++) {
    await (await lastExchange.startTool()).release();
    lastExchange = await session.model.nextRequest();
  }
  return { ...turn, lastExchange };
}

/** Graceful stops, escalation of a pending stop, and the step limit. */
export const gracefulCases: HostCase[] = [
  defineCase(
    "graceful/stream-runs-to-its-end",
    { covers: ["STOP-7", "STOP-1"], needs },
    async ({ host, session }) => {
      const turn = await session.start();
      const queued = await session.send("Q");
      await session.stop(turn, { graceful: true });
      await session.expectStored(queued, { state: "HELD" });
      await (await host.openSession()).runTurn();
      await session.waitForText(turn.answer.reply());
      await session.ends(turn, "STOPPED");
      expectEqual(session.getStepOutcomes(turn), ["FINISHED"], "the step's outcome");
    },
  ),

  defineCase(
    "graceful/tools-get-real-results",
    { covers: ["STOP-7", "STOP-1"], needs: [...needs, "tools"] },
    async ({ session, model }) => {
      const turn = await session.start();
      await session.stop(turn, { graceful: true });
      const tool = await turn.answer.startTool();
      await tool.release();
      await session.expectToolResult(tool, "OK");
      await session.runUntilIdle();
      await session.ends(turn, "STOPPED");
      expectEqual(model.exchanges.length, 1, "the number of model requests");
    },
  ),

  defineCase(
    "graceful/approval-can-be-answered",
    { covers: ["STOP-7"], needs: [...needs, "approvals", "approval tool"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldAtApproval();
      await session.stop(turn, { graceful: true });
      expectThat((await session.answerApproval(turn.approval, true))?.approved, "the approval to be granted");
      await turn.tool.release();
      await session.expectToolResult(turn.tool, "OK");
      await session.ends(turn, "STOPPED");
    },
  ),

  defineCase(
    "graceful/between-retries",
    { covers: ["STOP-7", "FAIL-1"], needs },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      await session.stop(turn, { graceful: true });
      await session.runUntilIdle((exchange) => exchange.fail(500));
      await session.ends(turn, "STOPPED");
      expectThat(
        model.exchanges.every(({ request }) => !request.accepted),
        "no accepted model request",
      );
    },
  ),

  defineCase("graceful/hard-stop-is-stronger", { covers: ["STOP-5"], needs }, async ({ session }) => {
    const turn = await session.start();
    await session.stop(turn, { graceful: true });
    await session.stop(turn, { queue: "CONTINUE" });
    await session.ends(turn, "STOPPED");
    expectEqual(
      describeStops(session),
      ["STOPPED graceful HOLD", "STOPPED hard HOLD"],
      "the turn_stopping events",
    );
  }),

  defineCase("graceful/hold-is-stronger", { covers: ["STOP-5", "STOP-3"], needs }, async ({ session }) => {
    const turn = await session.start();
    const queued = await session.send("Q");
    await session.stop(turn, { graceful: true, queue: "CONTINUE" });
    await session.expectStored(queued, { state: "QUEUED" });
    const { messages } = await session.stop(turn, { graceful: true });
    expectMessage(messages[0], { state: "HELD", reason: "turn_stopped" });
    expectEqual(
      describeStops(session),
      ["STOPPED graceful CONTINUE", "STOPPED graceful HOLD"],
      "the turn_stopping events",
    );
  }),

  defineCase("graceful/weaker-stop-changes-nothing", { covers: ["STOP-5"], needs }, async ({ session }) => {
    const turn = await session.start();
    await session.stop(turn, { graceful: true });
    const laterMessage = await session.send("Q");
    for (const queue of ["CONTINUE", "HOLD"] as const) {
      const response = await session.expectNoChange(() => session.stop(turn, { graceful: true, queue }));
      expectThat(
        response.turn?.stopping && response.messages.length === 0,
        "the stopping turn, and no messages",
      );
    }
    await session.runUntilIdle();
    session.expectDelivered(laterMessage);
  }),

  defineCase(
    "graceful/interrupt-makes-it-hard",
    { covers: ["STOP-6", "STOP-5"], needs: [...needs, "interrupt"] },
    async ({ session }) => {
      const turn = await session.start();
      await session.stop(turn, { graceful: true, queue: "CONTINUE" });
      const interrupt = await session.interrupt("I", { turn });
      await session.ends(turn, "STOPPED");
      expectEqual(
        describeStops(session),
        ["STOPPED graceful CONTINUE", "STOPPED hard CONTINUE"],
        "the turn_stopping events",
      );
      await session.runUntilIdle();
      session.expectDelivered(interrupt);
    },
  ),

  defineCase(
    "steps/limit-goes-on-with-the-queue",
    { covers: ["STOP-8"], needs: ["tools"], slow: true },
    async ({ session }) => {
      const queued = session.createDraft("Q");
      const limit = await findStepLimit(session, () => session.submit(queued));
      expectEqual(describeStops(session), ["LIMIT graceful CONTINUE"], "the turn_stopping events");
      session.expectDelivered(queued);

      const turn = await advanceToLastStep(session, limit);
      turn.lastExchange.reply();
      await session.ends(turn, "COMPLETED");
    },
  ),

  defineCase(
    "steps/last-one-takes-no-steer",
    { covers: ["STOP-8", "STEER-4", "FALLBACK-1"], needs: ["tools", "reports_steps"], slow: true },
    async ({ host, session }) => {
      const turn = await advanceToLastStep(session, await findStepLimit(session));
      const tool = await turn.lastExchange.startTool();
      const steer = await session.steer("S");
      await tool.release();
      await session.ends(turn, "LIMIT");
      await session.runUntilIdle();
      expectMessage(steer.latest, {
        state: "DELIVERED",
        fallbackReason: supportsSteering(host.profile) ? "turn_ended" : "steering_unsupported",
      });
    },
  ),

  defineCase(
    "steps/abandoned-ones-do-not-count",
    { covers: ["STOP-8"], needs: ["tools", "reports_steps"], slow: true },
    async ({ host, session, model }) => {
      const turn = await advanceToLastStep(session, await findStepLimit(session));
      await session.waitForText(turn.lastExchange.streamToken());
      turn.lastExchange.request.break();
      const retry = await host.scope.waitUntil(
        "a retry or the end of the turn",
        () => model.pollRequest() ?? session.log.getEvents("turnEnded", turn)[0],
      );
      await session.runUntilIdle();
      await session.ends(turn, "request" in retry ? "COMPLETED" : "FAILED");
    },
  ),
];
