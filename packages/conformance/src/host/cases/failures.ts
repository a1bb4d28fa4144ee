import { Receipt } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectThat } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import type { AutoResponder } from "../kit/model.js";
import { change } from "../kit/session-client.js";
import type { TestMessage } from "../kit/test-message.js";

/**
 * Whether the harness returned `message` to the queue. A harness that stores its own history may instead leave
 * the message `UNCONFIRMED` or `DELIVERED`.
 */
function wasReturnedToQueue(host: TestHost, message: TestMessage): boolean {
  return !(
    message.hasState("UNCONFIRMED") ||
    (message.hasState("DELIVERED") && host.capabilities.receipt === Receipt.HISTORY)
  );
}

function defineBrokenStreamCase(id: string, failureMethod: "break" | "endEarly" | "failInStream"): HostCase {
  const autoResponder: AutoResponder = (exchange) => {
    exchange.streamToken();
    exchange.request[failureMethod]();
  };
  return defineCase(id, { covers: ["FAIL-1", "FAIL-3"], slow: true }, async ({ session }) => {
    const turn = await session.start();
    const wasDelivered = turn.openingMessage.hasState("DELIVERED");
    turn.answer.request[failureMethod]();
    await session.runUntilIdle(autoResponder);
    await session.ends(turn, "FAILED");
    if (wasDelivered) await session.expectStored(turn.openingMessage, { state: "DELIVERED" });
  });
}

/** Model provider errors. */
export const failureCases: HostCase[] = [
  defineCase(
    "fail/rate-limit-burns-nothing",
    { covers: ["FAIL-1", "FAIL-2", "FAIL-3"], slow: true },
    async ({ host, session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      const waitingMessages = [await session.send("A"), await session.send("B"), await session.send("C")];
      await session.runUntilIdle((exchange) => exchange.fail(429));
      const { failure } = await session.ends(turn, "FAILED");
      if (failure?.code !== "harness_error")
        expectEqual([failure?.code, failure?.retryable], ["provider_unavailable", true], "the failure");
      await session.expectStored(waitingMessages, { state: "HELD", reason: "turn_failed", revision: 1 });
      model.expectNeverSent(...waitingMessages);
      const returnedMessages = wasReturnedToQueue(host, turn.openingMessage) ? [turn.openingMessage] : [];
      await session.expectStored(returnedMessages, {
        state: "HELD",
        reason: "turn_failed",
        failure: failure?.code,
      });

      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectTurns(...[...returnedMessages, ...waitingMessages].map((message) => [message]));
    },
  ),

  defineCase(
    "fail/holds-steers",
    { covers: ["FAIL-2", "FALLBACK-1"], needs: ["steering"], slow: true },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldInRequest();
      const steers = [await session.steer("S1"), await session.steer("S2", { fallback: "FAIL" })];
      await session.runUntilIdle((exchange) => exchange.fail(500));
      await session.ends(turn, "FAILED");
      await session.expectStored(
        steers.filter((steer) => !steer.wasTaken || wasReturnedToQueue(host, steer)),
        { state: "HELD", reason: "turn_failed" },
      );
    },
  ),

  defineCase("fail/holds-what-names-its-turn", { covers: ["FAIL-2", "ADMIT-5"] }, async ({ session }) => {
    const turn = await session.startTurnHeldInRequest();
    await session.runUntilIdle((exchange) => exchange.fail(400));
    await session.ends(turn, "FAILED");
    const lateMessages = [
      await session.steer("S", { turn, fallback: "FAIL" }),
      await session.send("Q", { turn }),
    ];
    await session.runTurn();
    await session.expectStored(lateMessages, { state: "HELD", reason: "turn_failed" });
  }),

  defineCase(
    "fail/poison-message",
    { covers: ["FAIL-3", "FAIL-4", "FAIL-1"] },
    async ({ host, session, model }) => {
      await session.start();
      const [poisonMessage, validMessage] = [await session.send("P"), await session.send("G")];
      const rejectPoison: AutoResponder = (exchange) =>
        exchange.contains(poisonMessage) ? exchange.fail(400) : exchange.reply();
      await session.runUntilIdle(rejectPoison);
      expectEqual(session.log.getEvents("turnStarted").length, 2, "the number of turns");
      await session.expectStored(validMessage, { state: "HELD", reason: "turn_failed" });
      if (!wasReturnedToQueue(host, poisonMessage)) return;

      await session.expectStored(poisonMessage, {
        state: "FAILED",
        reason: "provider_refused",
        failure: "provider_refused",
      });
      await session.updateQueue("RELEASE");
      await session.runUntilIdle(rejectPoison);
      session.expectDelivered(validMessage);
      model.getFirstRequestWith(validMessage).expectExcludes(poisonMessage);
    },
  ),

  defineCase(
    "fail/poison-steer",
    { covers: ["FAIL-3"], needs: ["native steering", "tools"] },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      await turn.tool.release();
      await session.nextRequestWith(steer);
      await session.runUntilIdle((exchange) => exchange.fail(400));
      await session.ends(turn, "FAILED");
      if (wasReturnedToQueue(host, steer))
        expectMessage(steer.latest, {
          state: "FAILED",
          reason: "provider_refused",
          failure: "provider_refused",
        });
    },
  ),

  defineCase(
    "fail/release-tries-again",
    { covers: ["CHANGE-7", "FAIL-4"], needs: ["queue_editing", "request receipts"] },
    async ({ session }) => {
      const { openingMessage } = await session.startTurnHeldInRequest();
      await session.runUntilIdle((exchange) => exchange.fail(400));
      expectMessage(await session.updateMessage(openingMessage, change.release()), {
        state: ["QUEUED", "PROCESSING"],
        reason: "",
        failure: "",
      });
      await session.runUntilIdle();
      session.expectDelivered(openingMessage);
    },
  ),

  defineCase(
    "fail/dropped-connections-open-no-more-turns",
    { covers: ["FAIL-4", "FAIL-1"], slow: true },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      await session.runUntilIdle((exchange) => exchange.request.break());
      await session.ends(turn, "FAILED");
      expectEqual(session.log.getEvents("turnStarted").length, 1, "the number of turns");
    },
  ),

  defineCase(
    "fail/steer-during-a-retry",
    { covers: ["FAIL-1", "STEER-4", "ORDER-4"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const firstSteer = await session.steer("S1");
      turn.answer.request.fail(429, { retryAfter: 0.1 });
      const secondSteer = await session.steer("S2", { turn });
      await session.runUntilIdle();
      // If the harness does not retry, the turn has failed and its messages are held.
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      const confirmedMessages = [turn.openingMessage, firstSteer, secondSteer].filter(
        (message) => !message.hasState("UNCONFIRMED"),
      );
      session.expectDelivered(...confirmedMessages);
    },
  ),

  defineCase(
    "fail/retry-runs-no-tool-again",
    { covers: ["TOOL-2", "TOOL-3"], needs: ["tools"] },
    async ({ session, model }) => {
      const { tool } = await session.startTurnHeldInTool();
      await tool.release();
      (await model.nextRequest()).fail(500);
      await session.runUntilIdle();
      await session.runTurn();
      await session.expectToolResult(tool, "OK");
      expectEqual(tool.call.executions, 1, "the tool's execution count");
    },
  ),

  defineCase(
    "fail/broken-call-never-runs",
    { covers: ["TOOL-2", "TOOL-3"], needs: ["tools"], slow: true },
    async ({ session }) => {
      const { answer } = await session.start();
      const tool = answer.callTool({ partial: true });
      answer.request.break();
      await session.runUntilIdle();
      await session.runTurn();
      expectThat(!tool.run, "the incomplete tool call not to run");
    },
  ),

  defineBrokenStreamCase("fail/connection-drops-in-mid-answer", "break"),
  defineBrokenStreamCase("fail/answer-ends-early", "endEarly"),
  defineBrokenStreamCase("fail/error-in-mid-answer", "failInStream"),
];
