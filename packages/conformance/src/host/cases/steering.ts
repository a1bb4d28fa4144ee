import { Steering } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectThat } from "../kit/expect.js";
import type { ModelExchange, Traceable } from "../kit/model-exchange.js";
import { SkipError } from "../kit/skip.js";
import type { TestMessage } from "../kit/test-message.js";

function expectSteersAfterToolResults(
  exchange: ModelExchange,
  resultCount: number,
  ...steers: Traceable[]
): void {
  const { items } = exchange.request;
  const lastResultIndex = items.findLastIndex(({ type }) => type === "tool_result");
  const steerIndexes = steers.map(({ token }) =>
    items.findIndex((item) => item.type === "user_text" && item.text.includes(token)),
  );
  const isOrdered =
    items.filter(({ type }) => type === "tool_result").length === resultCount &&
    steerIndexes.every((steerIndex, index) => steerIndex > (steerIndexes[index - 1] ?? lastResultIndex));
  expectThat(
    isOrdered,
    `${resultCount} tool results, followed by each steer in a separate user block`,
    exchange.describe(),
  );
}

/** Steers that join a running turn. */
export const steeringCases: HostCase[] = [
  defineCase(
    "steer/joins-its-turn",
    { covers: ["STEER-1"], needs: ["steering"] },
    async ({ host, session }) => {
      const { toolName } = host.profile;
      if (!toolName && !host.hasFeature("extends_turns") && !host.hasFeature("steer_now"))
        throw new SkipError(
          "not_run",
          "Without a tool, extends_turns or steer_now, a turn has no step boundary at which to take a steer. Give the agent the suite's tool.",
        );
      // Emulated steering may miss some steers, but not all. Send one steer before the first tool call, one
      // during the first call, and one during the second and last call.
      const turn = await session.start();
      const steers = [
        await session.steer("S1", { turn, fallback: "FAIL", timing: toolName ? "NEXT_STEP" : "NOW" }),
      ];
      for (let round = 2; toolName && round <= 3; round++) {
        const toolUse = await session.startTool(
          round === 2 ? turn.answer : await session.model.nextRequest(),
        );
        steers.push(await session.steer(`S${round}`, { turn, fallback: "FAIL" }));
        await toolUse.release();
      }
      await session.runUntilIdle();

      const joinedSteers = steers.filter((steer) => steer.hasState("DELIVERED"));
      const minJoinedCount =
        host.capabilities.steering === Steering.NATIVE && host.hasFeature("reports_steps")
          ? steers.length
          : 1;
      expectThat(
        joinedSteers.length >= minJoinedCount,
        `at least ${minJoinedCount} of ${steers.length} steers to join the turn`,
        `${joinedSteers.length}`,
      );
      // A HISTORY receipt does not show that the model received the steer before the turn ended.
      expectThat(
        session.model.exchanges.some((exchange) => joinedSteers.some((steer) => exchange.contains(steer))),
        "a model request of the turn that contains a steer",
        `${joinedSteers.length} DELIVERED steers, and no request that contains one`,
      );
      session.expectTurns([turn.openingMessage, ...joinedSteers]);
      expectEqual(session.log.getEvents("turnStarted").length, 1, "the number of turns");
    },
  ),

  defineCase(
    "steer/during-tool",
    { covers: ["STEER-2", "STEER-1"], needs: ["native steering", "tools"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInTool();
      const steer = await session.steer("S", { turn });
      await turn.tool.release();
      (await session.nextRequestWith(steer)).expectContains(turn.tool.output, steer);
      await session.runUntilIdle();
      expectMessage(steer.latest, { state: "DELIVERED", turnId: turn.id, fallbackReason: "" });
    },
  ),

  defineCase(
    "steer/before-the-call",
    { covers: ["STEER-2"], needs: ["native steering", "tools"] },
    async ({ session }) => {
      const turn = await session.start();
      const steer = await session.steer("S");
      await (await session.startTool(turn.answer)).release();
      await session.nextRequestWith(steer);
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, steer]);
    },
  ),

  defineCase(
    "steer/during-arguments",
    { covers: ["STEER-2", "TOOL-3"], needs: ["native steering", "tools"] },
    async ({ session, model }) => {
      const turn = await session.start();
      turn.answer.callTool({ partial: true });
      const steer = await session.steer("S");
      turn.answer.finish();
      model.autoReleaseTools();
      await session.nextRequestWith(steer);
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, steer]);
    },
  ),

  defineCase(
    "steer/at-every-boundary",
    { covers: ["STEER-2", "DELIVER-5"], needs: ["native steering", "tools"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const steers: TestMessage[] = [];
      let exchange = turn.answer;
      for (const id of ["S1", "S2", "S3"]) {
        const tool = await exchange.startTool();
        steers.push(await session.steer(id));
        await tool.release();
        exchange = await session.nextRequestWith(...steers);
      }
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, ...steers]);
    },
  ),

  defineCase(
    "steer/passes-queued-messages",
    { covers: ["STEER-2", "ADMIT-7", "ORDER-4"], needs: ["native steering", "tools"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInTool();
      const [queued, steer] = [await session.send("Q"), await session.steer("S")];
      await turn.tool.release();
      const exchange = await session.nextRequestWith(steer);
      await (await exchange.startTool()).release();
      (await model.nextRequest()).expectExcludes(queued);
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, steer], [queued]);
    },
  ),

  defineCase(
    "steer/several-in-order",
    { covers: ["STEER-3", "ORDER-4"], needs: ["steering", "tools"] },
    async ({ session }) => {
      await session.startTurnHeldInTool();
      const steers = [await session.steer("z"), await session.steer("m"), await session.steer("a")];
      await session.runUntilIdle();
      session.expectDelivered(...steers);
    },
  ),

  defineCase(
    "steer/all-waiting-together",
    { covers: ["STEER-3", "STEER-2"], needs: ["native steering", "tools"] },
    async ({ session }) => {
      const { tool } = await session.startTurnHeldInTool();
      const steers = [await session.steer("S1"), await session.steer("S2"), await session.steer("S3")];
      // If the harness took the first steer immediately, the others stay STEERING until that steer has a receipt.
      const steerBatch = steers[0]?.wasTaken ? steers.slice(0, 1) : steers;
      await tool.release();
      await session.nextRequestWith(...steerBatch);
      await session.runUntilIdle();
      session.expectDelivered(...steers);
    },
  ),

  defineCase(
    "steer/waits-for-an-unresolved-take",
    { covers: ["STEER-4"], needs: ["steering", "request receipts"] },
    async ({ host, session }) => {
      await session.startTurnHeldInRequest();
      const steer = await session.steer("S");
      await (await host.openSession()).runTurn();
      await session.expectStored(steer, { state: "STEERING" });
    },
  ),

  defineCase(
    "steer/second-waits-for-the-first",
    { covers: ["STEER-4", "STEER-2"], needs: ["native steering", "request receipts", "tools"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInTool();
      const firstSteer = await session.steer("S1");
      await turn.tool.release();
      const nextExchange = await session.nextRequestWith(firstSteer);
      const secondSteer = await session.steer("S2");
      await session.expectStored(secondSteer, { state: "STEERING" });
      await (await session.startTool(nextExchange)).release();
      await session.nextRequestWith(firstSteer, secondSteer);
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, firstSteer, secondSteer]);
    },
  ),

  defineCase(
    "steer/not-taken-while-stopping",
    { covers: ["STEER-4", "FALLBACK-1"], needs: ["steering", "graceful_stop", "tools"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInTool();
      await session.stop(turn, { graceful: true, queue: "CONTINUE" });
      const steer = await session.steer("S", { turn });
      expectMessage(steer.ack, { state: "QUEUED", fallbackReason: "turn_ended" });
      await session.runUntilIdle();
      await session.ends(turn, "STOPPED");
      expectThat(
        steer.hasState("DELIVERED") && steer.latest.turnId !== turn.id,
        "the steer to run in a later turn",
      );
    },
  ),

  defineCase(
    "steer/follows-every-result",
    { covers: ["STEER-5"], needs: ["steers after tool results", "tools"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      const tools = [turn.answer.callTool(), turn.answer.callTool(), turn.answer.callTool()];
      turn.answer.finish();
      // Block the last call while the first two return. This works for both parallel and sequential
      // execution.
      await Promise.all([tools[0]?.release(), tools[1]?.release(), tools[2]?.waitUntilStarted()]);
      const steers = [await session.steer("S1"), await session.steer("S2")];
      await session.runUntilIdle();
      for (const steer of steers)
        expectSteersAfterToolResults(
          model.getFirstRequestWith(steer),
          3,
          ...steers.slice(0, steers.indexOf(steer) + 1).filter((message) => !message.latest.fallbackReason),
        );
    },
  ),

  defineCase(
    "steer/leaves-tool-output-alone",
    { covers: ["STEER-5", "TOOL-1"], needs: ["steers after tool results", "tools"] },
    async ({ session, model }) => {
      const { tool } = await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      await session.runUntilIdle();
      await session.expectToolResult(tool, "OK");
      expectSteersAfterToolResults(model.getFirstRequestWith(steer), 1, steer);
    },
  ),

  defineCase(
    "steer/cancels-no-tool",
    { covers: ["STEER-6"], needs: ["steering", "tools"] },
    async ({ host, session }) => {
      const { answer } = await session.startTurnHeldInRequest();
      const tools = [answer.callTool(), answer.callTool()];
      answer.finish();
      await host.scope.waitUntil("a tool to start", () =>
        tools.some(({ sequenceAtStart }) => sequenceAtStart !== undefined),
      );
      await session.steer("S");
      await (await host.openSession()).runTurn();
      await session.runUntilIdle();
      for (const tool of tools) {
        await session.expectToolResult(tool, "OK");
        expectThat(!tool.run?.isCancelled, "no tool to be aborted");
      }
    },
  ),

  defineCase(
    "steer/cuts-no-stream",
    { covers: ["STEER-6"], needs: ["steering", "reports_steps"] },
    async ({ host, session }) => {
      const turn = await session.start();
      await session.steer("S");
      await (await host.openSession()).runTurn();
      expectThat(!turn.answer.request.hasHungUp, "the model stream to stay open");
      await session.waitForText(turn.answer.streamToken());
      const tool = host.profile.toolName && turn.answer.callTool();
      await session.runUntilIdle();
      if (tool) await session.expectToolResult(tool, "OK");
      expectEqual(session.getStepOutcomes(turn)[0], "FINISHED", "the step's outcome");
    },
  ),

  defineCase(
    "steer/extends-the-turn",
    { covers: ["STEER-8"], needs: ["steering", "extends_turns"] },
    async ({ session, model }) => {
      const turn = await session.start();
      const firstSteer = await session.steer("S1");
      turn.answer.finish();
      const nextExchange = await model.nextRequest();
      nextExchange.expectContains(turn.openingMessage, firstSteer);
      await session.waitForText(nextExchange.streamToken());
      const secondSteer = await session.steer("S2");
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, firstSteer, secondSteer]);
      await session.ends(turn, "COMPLETED");
    },
  ),

  defineCase("steer/races-the-end", { covers: ["STEER-8", "FALLBACK-1"] }, async ({ host, session }) => {
    for (const readCount of [0, 1, 2]) {
      const turn = await session.start();
      turn.answer.finish();
      for (let count = 0; count < readCount; count++) await session.getMessage(turn.openingMessage);
      const steer = await session.steer(`S${readCount}`, { turn });
      await session.runUntilIdle();
      const wasAdmittedToTurn = session.log.getMessageEvents(steer)[0]?.value.message?.turnId === turn.id;
      expectMessage(steer.latest, {
        state: "DELIVERED",
        ...(wasAdmittedToTurn && host.hasFeature("extends_turns") && { turnId: turn.id }),
      });
    }
  }),
];
