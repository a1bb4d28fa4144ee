import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectIds, expectThat } from "../kit/expect.js";

const covers = ["CRASH-3"];
const needs = ["durable", "restarts", "resumes_turns"] as const;
const maxCrashes = 12;

/** Turns that resume after a crash. */
export const resumingCases: HostCase[] = [
  defineCase(
    "resume/gives-up-at-last",
    { covers: ["CRASH-7"], needs, slow: true },
    async ({ host, session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      const queued = await session.send("Q");
      const hasEnded = () => session.log.getEvents("turnEnded", turn).length > 0;
      for (let crashCount = 0; !hasEnded(); crashCount++) {
        expectThat(
          crashCount < maxCrashes,
          `the turn to fail within ${maxCrashes} crashes`,
          "a resumed turn after every crash",
        );
        await host.crashAndRestart();
        await host.scope.waitUntil(
          "the turn to be resumed or to end",
          () => model.pollRequest() ?? hasEnded(),
        );
      }
      expectEqual((await session.ends(turn, "FAILED")).failure?.code, "host_crashed", "the failure's code");
      await session.expectStored(queued, { state: "HELD", reason: "turn_failed" });
    },
  ),

  defineCase(
    "resume/finished-steps-reset-the-count",
    { covers: ["CRASH-7", "CRASH-3"], needs: [...needs, "tools"], slow: true },
    async ({ host, session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      for (let crashCount = 0; crashCount < 4; crashCount++) {
        await host.crashAndRestart();
        const exchange = await model.nextRequest();
        await (await exchange.startTool()).release();
        await model.nextRequest();
      }
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
    },
  ),

  defineCase(
    "resume/asks-the-broken-step-again",
    { covers: [...covers, "DELIVER-6"], needs },
    async ({ host, session, model }) => {
      const turn = await session.start();
      await host.crashAndRestart();
      const retry = await model.nextRequest();
      retry.expectContains(turn.openingMessage);
      retry.expectExcludes(turn.assistantText);
      retry.reply();
      await session.ends(turn, "COMPLETED");
      expectEqual(session.getStepOutcomes(turn), ["ABANDONED", "FINISHED"], "the step outcomes");
    },
  ),

  defineCase("resume/taken-messages-stay-taken", { covers, needs }, async ({ host, session, model }) => {
    const turn = await session.startTurnHeldInRequest();
    const queued = await session.send("Q");
    await host.crashAndRestart();
    (await model.nextRequest()).expectContains(turn.openingMessage);
    await session.runUntilIdle();
    session.expectTurns([turn.openingMessage], [queued]);
    expectEqual(turn.openingMessage.latest.turnId, turn.id, "the turn_id of the opening message");
  }),

  defineCase(
    "resume/steer-still-joins",
    { covers, needs: [...needs, "native steering", "tools"] },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldInTool();
      const [steer, queued] = [await session.steer("S"), await session.send("Q")];
      await host.crashAndRestart();
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, steer], [queued]);
    },
  ),

  defineCase(
    "resume/finished-step-is-not-asked-again",
    { covers: [...covers, "TOOL-2"], needs: [...needs, "tools"] },
    async ({ host, session, model }) => {
      const turn = await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      await turn.tool.release();
      const wasSent = (await model.nextRequest()).contains(steer);
      await host.crashAndRestart();
      (await model.nextRequest()).expectContains(
        turn.openingMessage,
        turn.tool,
        turn.tool.output,
        ...(wasSent ? [steer] : []),
      );
      await session.runUntilIdle();
      session.expectDelivered(turn.openingMessage, steer);
    },
  ),

  defineCase(
    "resume/approval-stays-open",
    { covers, needs: [...needs, "approvals", "approval tool"] },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldAtApproval();
      await host.crashAndRestart();
      await (await host.openSession()).runTurn();
      expectIds((await session.takeSnapshot()).turn?.approvals ?? [], [turn.approval], "the open approvals");
      await session.answerApproval(turn.approval, true);
      await turn.tool.release();
      await session.expectToolResult(turn.tool, "OK");
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
    },
  ),

  defineCase(
    "resume/approved-tool-is-not-run-again",
    { covers: ["CRASH-4", "TOOL-2"], needs: [...needs, "approvals", "approval tool"] },
    async ({ host, session }) => {
      const { approval, tool } = await session.startTurnHeldAtApproval();
      await session.answerApproval(approval, true);
      await tool.waitUntilStarted();
      await host.crashAndRestart();
      await session.expectToolResult(tool, "UNKNOWN");
    },
  ),
];
