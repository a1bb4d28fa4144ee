import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectThat } from "../kit/expect.js";
import { change } from "../kit/session-client.js";

/** Steers that cannot join their target turn. */
export const fallbackCases: HostCase[] = [
  defineCase(
    "fallback/unsupported-queues",
    { covers: ["FALLBACK-1", "FALLBACK-2"], needs: ["no steering"] },
    async ({ session }) => {
      const turn = await session.start();
      const queued = await session.send("Q");
      const steers = [await session.steer("S1", { turn }), await session.steer("S2")];
      await session.expectStored(steers, {
        state: "QUEUED",
        group: "FRONT",
        mode: "STEER",
        fallbackReason: "steering_unsupported",
      });
      await session.waitForText(turn.answer.streamToken());
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], steers, [queued]);
      await session.expectStored(steers, { revision: 1, fallbackReason: "steering_unsupported" });
    },
  ),

  defineCase(
    "fallback/unsupported-fails",
    { covers: ["FALLBACK-2"], needs: ["no steering"] },
    async ({ session }) => {
      const turn = await session.start();
      const steer = await session.steer("S", { fallback: "FAIL" });
      expectMessage(steer.ack, {
        state: "FAILED",
        reason: "steering_unsupported",
        fallbackReason: "steering_unsupported",
      });
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
    },
  ),

  defineCase(
    "fallback/unsupported-at-a-boundary",
    { covers: ["FALLBACK-1"], needs: ["no steering", "tools"] },
    async ({ session, model }) => {
      const { tool } = await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      await tool.release();
      (await model.nextRequest()).expectExcludes(steer);
    },
  ),

  defineCase(
    "fallback/after-the-end-runs",
    { covers: ["FALLBACK-1", "FALLBACK-2"], live: true },
    async ({ session }) => {
      const turn = await session.runTurn();
      const steer = await session.steer("S", { turn });
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], [steer]);
      expectMessage(steer.latest, { mode: "STEER", revision: 1, fallbackReason: "turn_ended" });
    },
  ),

  defineCase("fallback/after-the-end-fails", { covers: ["FALLBACK-2"], live: true }, async ({ session }) => {
    const steer = await session.steer("S", { turn: await session.runTurn(), fallback: "FAIL" });
    await session.runTurn();
    await session.expectStored(steer, {
      state: "FAILED",
      reason: "turn_ended",
      fallbackReason: "turn_ended",
    });
  }),

  defineCase(
    "fallback/missed-at-the-end",
    { covers: ["FALLBACK-1", "FALLBACK-2"], needs: ["steering", "no extends_turns"] },
    async ({ session }) => {
      const turn = await session.start();
      const steer = await session.steer("S");
      await session.runUntilIdle();
      // An agent without extends_turns is still allowed to extend the turn.
      expectMessage(steer.latest, {
        state: "DELIVERED",
        fallbackReason: steer.latest.turnId === turn.id ? "" : "steer_undelivered",
      });
    },
  ),

  defineCase(
    "fallback/missed-at-the-end-fails",
    { covers: ["FALLBACK-2"], needs: ["steering", "no extends_turns"] },
    async ({ session }) => {
      const turn = await session.start();
      const steer = await session.steer("S", { fallback: "FAIL" });
      await session.runUntilIdle();
      expectMessage(
        steer.latest,
        steer.hasState("DELIVERED") ? { turnId: turn.id } : { state: "FAILED", reason: "steer_undelivered" },
      );
    },
  ),

  defineCase(
    "fallback/behind-an-earlier-message",
    { covers: ["FALLBACK-1", "ORDER-4"], needs: ["steering"] },
    async ({ session }) => {
      const endedTurn = await session.runTurn();
      const turn = await session.start();
      const earlierSteer = await session.steer("S1", { turn: endedTurn });
      const [laterSteer, failingSteer] = [
        await session.steer("S2", { turn }),
        await session.steer("S3", { fallback: "FAIL" }),
      ];
      expectMessage(laterSteer.ack, { state: "QUEUED", fallbackReason: "earlier_message_waiting" });
      expectMessage(failingSteer.ack, { state: "FAILED", reason: "earlier_message_waiting" });
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], [earlierSteer, laterSteer]);
    },
  ),

  defineCase(
    "fallback/obstacle-appears-later",
    { covers: ["FALLBACK-1", "CHANGE-9"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      await session.startTurnHeldInRequest();
      const earlierSteer = await session.steer("S1");
      await session.updateQueue("HOLD");
      const laterSteer = await session.steer("S2");
      expectMessage(laterSteer.ack, { state: "STEERING" });
      await session.updateQueue("RELEASE");
      await session.expectStored(laterSteer, {
        state: "QUEUED",
        fallbackReason: "earlier_message_waiting",
        revision: 1,
      });
      await session.runUntilIdle();
      session.expectTurns([earlierSteer, laterSteer]);
    },
  ),

  defineCase(
    "fallback/later-message-is-no-obstacle",
    { covers: ["FALLBACK-1"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      const endedTurn = await session.runTurn();
      await session.startTurnHeldInRequest();
      const steer = await session.steer("S1");
      const laterSteer = await session.steer("S2", { turn: endedTurn });
      await session.expectStored(steer, { state: "STEERING" });
      await session.runUntilIdle();
      session.expectDelivered(steer, laterSteer);
    },
  ),

  defineCase(
    "fallback/when-the-turn-stops",
    { covers: ["FALLBACK-1", "FALLBACK-2", "STOP-3"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const [queuedSteer, failingSteer] = [
        await session.steer("S1"),
        await session.steer("S2", { fallback: "FAIL" }),
      ];
      const { messages } = await session.stop(turn, { queue: "CONTINUE" });
      expectMessage(
        messages.find(({ id }) => id === queuedSteer.id),
        { state: ["QUEUED", "PROCESSING"], fallbackReason: "turn_ended", revision: 1 },
      );
      expectMessage(
        messages.find(({ id }) => id === failingSteer.id),
        { state: "FAILED", reason: "turn_ended" },
      );
      await session.runUntilIdle();
      session.expectDelivered(queuedSteer);
    },
  ),

  defineCase(
    "fallback/interrupts-its-turn",
    { covers: ["FALLBACK-3"], needs: ["interrupt"] },
    async ({ session }) => {
      const endedTurn = await session.runTurn();
      const turn = await session.start();
      // The earlier queued steer forces the second to fall back, even if the agent supports steering.
      const earlierSteer = await session.steer("S1", { turn: endedTurn });
      const steer = await session.steer("S2", { turn, fallback: "INTERRUPT" });
      expectMessage(steer.ack, { fallbackReason: ["earlier_message_waiting", "steering_unsupported"] });
      await session.ends(turn, "INTERRUPTED");
      await session.runUntilIdle();
      session.expectTurns([earlierSteer, steer]);
    },
  ),

  defineCase(
    "fallback/interrupts-no-other-turn",
    { covers: ["FALLBACK-3"], needs: ["interrupt"] },
    async ({ session }) => {
      const endedTurn = await session.runTurn();
      const turn = await session.start();
      const steer = await session.steer("S", { turn: endedTurn, fallback: "INTERRUPT" });
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      session.expectTurns([turn.openingMessage], [steer]);
    },
  ),

  defineCase(
    "fallback/interrupts-nothing-if-it-joins",
    { covers: ["FALLBACK-3"], needs: ["interrupt", "steering"] },
    async ({ session }) => {
      const turn = await session.start();
      const steer = await session.steer("S", { fallback: "INTERRUPT" });
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      session.expectDelivered(steer);
    },
  ),

  defineCase(
    "fallback/interrupts-no-graceful-stop",
    { covers: ["FALLBACK-3"], needs: ["interrupt", "graceful_stop"] },
    async ({ session }) => {
      const turn = await session.start();
      await session.stop(turn, { graceful: true, queue: "CONTINUE" });
      await session.steer("S", { turn, fallback: "INTERRUPT" });
      await session.takeSnapshot();
      expectEqual(session.log.getEvents("turnStopping").length, 1, "the number of turn_stopping events");
    },
  ),

  defineCase(
    "fallback/released-steer-waits-for-a-turn",
    { covers: ["CHANGE-7"], needs: ["queue_editing"] },
    async ({ session }) => {
      const endedTurn = await session.runTurn();
      const turn = await session.start();
      const steer = await session.steer("S", { turn: endedTurn, fallback: "FAIL" });
      expectMessage(await session.updateMessage(steer, change.release()), {
        state: "QUEUED",
        reason: "",
        failure: "",
        revision: 2,
      });
      await session.runUntilIdle();
      expectThat(
        steer.hasState("DELIVERED") && steer.latest.turnId !== turn.id,
        "the steer to be delivered in a separate turn",
      );
    },
  ),
];
