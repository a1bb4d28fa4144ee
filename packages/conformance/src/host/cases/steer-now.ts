import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectThat } from "../kit/expect.js";

const covers = ["STEER-7"];
const needs = ["steering", "steer_now"] as const;

/** Steers whose timing is `NOW`. */
export const steerNowCases: HostCase[] = [
  defineCase("now/cuts-the-stream", { covers, needs }, async ({ session, model }) => {
    const turn = await session.start();
    const steer = await session.steer("S", { timing: "NOW" });
    expectMessage(steer.ack, { timing: "NOW" });
    await turn.answer.aborted();
    (await model.nextRequest()).expectContains(turn.openingMessage, turn.assistantText, steer);
    await session.runUntilIdle();
    expectEqual(session.getStepOutcomes(turn)[0], "CUT", "the step's outcome");
    session.expectTurns([turn.openingMessage, steer]);
    await session.ends(turn, "COMPLETED");
  }),

  defineCase(
    "now/brings-earlier-steers",
    { covers: [...covers, "STEER-3"], needs: [...needs, "reports_steps"] },
    async ({ session, model }) => {
      const turn = await session.start();
      const earlierSteer = await session.steer("S1");
      const immediateSteer = await session.steer("S2", { timing: "NOW" });
      await turn.answer.aborted();
      (await model.nextRequest()).expectContains(turn.assistantText, earlierSteer, immediateSteer);
    },
  ),

  defineCase("now/before-any-answer", { covers, needs }, async ({ session }) => {
    const turn = await session.startTurnHeldInRequest();
    const steer = await session.steer("S", { timing: "NOW" });
    await turn.answer.aborted();
    await session.runUntilIdle();
    session.expectTurns([turn.openingMessage, steer]);
  }),

  defineCase(
    "now/lets-a-running-tool-finish",
    { covers, needs: [...needs, "tools"] },
    async ({ host, session }) => {
      const { tool } = await session.startTurnHeldInTool();
      const steer = await session.steer("S", { timing: "NOW" });
      await (await host.openSession()).runTurn();
      expectThat(!tool.run?.isCancelled, "the running tool not to be aborted");
      await tool.release();
      await session.expectToolResult(tool, "OK");
      (await session.nextRequestWith(steer)).expectContains(tool.output, steer);
    },
  ),

  defineCase(
    "now/skips-calls-not-started",
    { covers: [...covers, "TOOL-3"], needs: [...needs, "tools"] },
    async ({ session }) => {
      const turn = await session.start();
      const completeCall = turn.answer.callTool();
      await session.waitForText(turn.answer.streamToken());
      const partialCall = turn.answer.callTool({ partial: true });
      const steer = await session.steer("S", { timing: "NOW" });
      await turn.answer.aborted();
      // Some harnesses start a tool call while the response is still streaming.
      const hadStarted = session.findToolCallEvent(completeCall) && completeCall.run;
      await session.runUntilIdle();

      expectThat(!partialCall.run && (hadStarted || !completeCall.run), "no call to start after the steer");
      if (session.findToolCallEvent(completeCall))
        await session.expectToolResult(completeCall, hadStarted ? "OK" : "SKIPPED");
      session.expectTurns([turn.openingMessage, steer]);
    },
  ),

  defineCase("now/only-for-a-steer", { covers: ["CAP-4"] }, async ({ host, session }) => {
    const turn = await session.start({ mode: "IF_IDLE", timing: "NOW" });
    const nonSteerMessages = [turn.openingMessage, await session.send("Q", { timing: "NOW" })];
    if (host.hasFeature("interrupt")) nonSteerMessages.push(await session.interrupt("I", { timing: "NOW" }));
    for (const { ack } of nonSteerMessages) expectMessage(ack, { timing: "NEXT_STEP" });
  }),

  defineCase(
    "now/without-the-feature",
    { covers: ["CAP-4"], needs: ["no steer_now"] },
    async ({ host, session }) => {
      const turn = await session.start();
      const steer = await session.steer("S", { timing: "NOW" });
      expectMessage(steer.ack, { timing: "NEXT_STEP" });
      await (await host.openSession()).runTurn();
      if (host.hasFeature("reports_steps"))
        expectThat(!turn.answer.request.hasHungUp, "the model stream to stay open");
      await session.runUntilIdle();
      session.expectDelivered(steer);
    },
  ),
];
