import { QueuePolicy, TurnEndReason } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectIds, expectMessage, expectThat } from "../kit/expect.js";
import type { TestSession } from "../kit/session.js";

/** Formats each `turn_stopping` event, for example as `STOPPED hard HOLD`. */
export function describeStops({ log }: TestSession): string[] {
  return log
    .getEvents("turnStopping")
    .map(
      ({ value }) =>
        `${TurnEndReason[value.reason]} ${value.graceful ? "graceful" : "hard"} ${QueuePolicy[value.queue]}`,
    );
}

/** Hard stops and interrupts. */
export const stoppingCases: HostCase[] = [
  defineCase("stop/answers-with-the-turn", { covers: ["STOP-1"] }, async ({ session }) => {
    const turn = await session.start();
    const waitingMessages = [await session.send("A"), await session.send("B")];
    const response = await session.stop(turn);
    expectEqual(describeStops(session), ["STOPPED hard HOLD"], "the turn_stopping events");
    expectThat(
      response.turn?.id === turn.id && (response.turn.stopping ?? response.turn.ended),
      "the turn, with stopping or ended set",
    );
    expectIds(
      response.messages.filter(({ id }) => id !== turn.openingMessage.id),
      waitingMessages,
      "the messages changed by StopTurn",
    );
    await session.ends(turn, "STOPPED");
  }),

  defineCase("stop/aborts-the-stream", { covers: ["STOP-2"] }, async ({ session }) => {
    const turn = await session.start();
    await session.stop(turn);
    await turn.answer.aborted();
    await session.ends(turn, "STOPPED");
    expectEqual(session.getStepOutcomes(turn), ["CUT"], "the step's outcome");
  }),

  defineCase(
    "stop/aborts-an-unanswered-request",
    { covers: ["STOP-2", "STOP-1"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      await session.stop(turn);
      await turn.answer.aborted();
      await session.ends(turn, "STOPPED");
      await session.runTurn();
      expectEqual(model.exchanges.length, 2, "the number of model requests");
    },
  ),

  defineCase(
    "stop/right-after-the-send",
    { covers: ["STOP-1", "STOP-2", "EVENT-6"], live: true },
    async ({ host, session }) => {
      const { message } = await host.sessions.sendMessage(session.createDraft("A").request);
      const turn = { id: message?.turnId ?? "" };
      const response = await session.stop(turn);
      await session.ends(
        turn,
        response.turn?.ended?.reason === TurnEndReason.COMPLETED ? "COMPLETED" : "STOPPED",
      );
    },
  ),

  defineCase("stop/shows-no-later-output", { covers: ["STOP-2"] }, async ({ session }) => {
    const turn = await session.start();
    const stopPromise = session.stop(turn);
    for (let count = 0; count < 5; count++) {
      turn.answer.streamToken();
      await session.getMessage(turn.openingMessage);
    }
    await stopPromise;
    await session.ends(turn, "STOPPED");
    turn.answer.reply();
  }),

  defineCase(
    "stop/aborts-the-tool",
    { covers: ["STOP-2", "TOOL-1", "TOOL-3"], needs: ["tools"] },
    async ({ host, session, model }) => {
      const turn = await session.startTurnHeldInTool();
      await session.stop(turn);
      await host.scope.waitUntil("the tool to be aborted", () => turn.tool.run?.isCancelled);
      await session.ends(turn, "STOPPED");
      await session.expectToolResult(turn.tool, "CANCELLED", "UNKNOWN");
      expectEqual(session.getStepOutcomes(turn).at(-1), "CUT", "the step's outcome");

      await turn.tool.release();
      await session.runTurn();
      model.expectNeverSent(turn.tool.output);
      expectEqual(model.exchanges.length, 2, "the number of model requests");
    },
  ),

  defineCase(
    "stop/starts-no-further-tool",
    { covers: ["STOP-2", "TOOL-3"], needs: ["tools"] },
    async ({ session }) => {
      const turn = await session.start();
      const tool = turn.answer.callTool({ partial: true });
      await session.stop(turn);
      turn.answer.finish();
      await session.ends(turn, "STOPPED");
      await session.runTurn();
      expectThat(!tool.run, "the tool not to run");
    },
  ),

  defineCase("stop/holds-the-queue", { covers: ["STOP-3", "CHANGE-3"] }, async ({ session, model }) => {
    const turn = await session.start();
    const waitingMessages = [await session.send("A"), await session.send("B")];
    await session.stop(turn, { queue: "HOLD" });
    await session.expectStored(waitingMessages, { state: "HELD", reason: "turn_stopped", revision: 1 });
    await session.ends(turn, "STOPPED");
    await session.runTurn();
    model.expectNeverSent(...waitingMessages);

    await session.updateQueue("RELEASE");
    await session.runUntilIdle();
    session.expectTurns(...waitingMessages.map((message) => [message]));
  }),

  defineCase(
    "stop/holds-waiting-steers",
    { covers: ["STOP-3", "FALLBACK-1"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const steers = [await session.steer("S1"), await session.steer("S2", { fallback: "FAIL" })];
      await session.stop(turn);
      await session.expectStored(steers, {
        state: "HELD",
        reason: "turn_stopped",
        fallbackReason: "turn_ended",
      });
      await session.ends(turn, "STOPPED");
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectTurns(steers);
    },
  ),

  defineCase(
    "stop/loses-no-steer-in-a-tool",
    { covers: ["STOP-3", "DELIVER-7"], needs: ["tools"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      await session.stop(turn);
      await session.ends(turn, "STOPPED");
      expectMessage(steer.latest, { state: steer.wasTaken ? ["HELD", "UNCONFIRMED", "DELIVERED"] : "HELD" });
      await session.runTurn();
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      expectMessage(steer.latest, { state: ["DELIVERED", "UNCONFIRMED"] });
    },
  ),

  defineCase("stop/can-go-on-with-the-queue", { covers: ["STOP-3"] }, async ({ session }) => {
    const turn = await session.start();
    const waitingMessages = [await session.send("A"), await session.send("B")];
    await session.stop(turn, { queue: "CONTINUE" });
    await session.ends(turn, "STOPPED");
    const lateSteer = await session.steer("S", { turn });
    await session.runUntilIdle();
    session.expectTurns(...waitingMessages.map((message) => [message]));
    expectMessage(lateSteer.latest, { state: "DELIVERED", fallbackReason: "turn_ended" });
  }),

  defineCase(
    "stop/holds-what-names-its-turn",
    { covers: ["STOP-4", "ADMIT-5"] },
    async ({ host, session }) => {
      const turn = await session.start();
      await session.stop(turn);
      const lateMessages = [await session.steer("S1", { turn, fallback: "FAIL" })];
      await session.ends(turn, "STOPPED");
      await session.runTurn();
      lateMessages.push(
        await session.send("Q", { turn }),
        await session.send("A", { turn, mode: "IF_IDLE" }),
      );
      const runningTurn = await session.start();
      lateMessages.push(await session.steer("S2", { turn }));
      if (host.hasFeature("interrupt")) lateMessages.push(await session.interrupt("I", { turn }));
      await session.runUntilIdle();
      await session.ends(runningTurn, "COMPLETED");
      await session.expectStored(lateMessages, { state: "HELD", reason: "turn_stopped" });
    },
  ),

  defineCase(
    "stop/later-message-runs-and-releases-nothing",
    { covers: ["STOP-4"] },
    async ({ host, session }) => {
      const turn = await session.start();
      const held = await session.send("H");
      await host.sessions.stopTurn({ sessionId: session.id, turnId: turn.id });
      const laterMessages = [await session.steer("S"), await session.send("Q")];
      await session.runUntilIdle();
      session.expectDelivered(...laterMessages);
      await session.expectStored(held, { state: "HELD" });
    },
  ),

  defineCase("stop/late-one-spares-the-next-turn", { covers: ["STOP-5"] }, async ({ session }) => {
    const endedTurn = await session.runTurn();
    const runningTurn = await session.start();
    const queued = await session.send("Q");
    const { turn, messages } = await session.expectNoChange(() => session.stop(endedTurn));
    expectEqual(
      [turn?.id, turn?.ended?.reason, messages],
      [endedTurn.id, TurnEndReason.COMPLETED, []],
      "the ended turn, and no messages",
    );
    const lateSteer = await session.steer("S", { turn: endedTurn });
    await session.runUntilIdle();
    await session.ends(runningTurn, "COMPLETED");
    session.expectDelivered(lateSteer, queued);
  }),

  defineCase("stop/repeat-changes-nothing", { covers: ["STOP-5"] }, async ({ session }) => {
    const turn = await session.start();
    const queued = await session.send("Q");
    const responses = await Promise.all([session.stop(turn), session.stop(turn), session.stop(turn)]);
    expectEqual(
      responses.filter(({ messages }) => messages.length > 0).length,
      1,
      "the number of responses that changed a message",
    );
    await session.ends(turn, "STOPPED");
    await session.updateQueue("RELEASE");
    await session.stop(turn);
    await session.runUntilIdle();
    expectEqual(describeStops(session), ["STOPPED hard HOLD"], "the turn_stopping events");
    session.expectDelivered(queued);
  }),

  defineCase("stop/acts-ahead-of-a-long-queue", { covers: ["STOP-1", "CHANGE-8"] }, async ({ session }) => {
    const turn = await session.start();
    const waitingMessages = await Promise.all(
      Array.from({ length: 10 }, (_, index) => session.send(`Q${index}`)),
    );
    const [lastMessage] = waitingMessages.splice(-1);
    if (lastMessage) expectMessage(await session.withdraw(lastMessage), { state: "WITHDRAWN" });
    await session.stop(turn);
    await session.ends(turn, "STOPPED");
    await session.expectStored(waitingMessages, { state: "HELD" });
  }),

  defineCase(
    "interrupt/ends-the-turn-then-runs",
    { covers: ["STOP-6"], needs: ["interrupt"] },
    async ({ session }) => {
      const turn = await session.start();
      const [queued, interrupt] = [await session.send("Q"), await session.interrupt("I")];
      await turn.answer.aborted();
      await session.ends(turn, "INTERRUPTED");
      expectEqual(describeStops(session), ["INTERRUPTED hard CONTINUE"], "the turn_stopping events");
      await session.runUntilIdle();
      session.expectTurns([interrupt], [queued]);
      expectMessage(interrupt.latest, { fallbackReason: "" });
    },
  ),

  defineCase(
    "interrupt/between-results",
    { covers: ["STOP-6", "TOOL-1", "TOOL-3"], needs: ["interrupt", "tools"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      const [finishedTool, runningTool] = [turn.answer.callTool(), turn.answer.callTool()];
      turn.answer.finish();
      await Promise.all([finishedTool.release(), runningTool.waitUntilStarted()]);
      // Some harnesses report results only after the last tool returns, so the finished call's result may be
      // lost too.
      await session.takeSnapshot();
      const interrupt = await session.interrupt("I", { turn });
      await session.ends(turn, "INTERRUPTED");
      await session.expectToolResult(runningTool, "CANCELLED", "UNKNOWN");
      (await model.nextRequest()).expectContains(interrupt);
    },
  ),

  defineCase(
    "interrupt/during-arguments",
    { covers: ["STOP-6", "TOOL-3"], needs: ["interrupt", "tools"] },
    async ({ session, model }) => {
      const turn = await session.start();
      const tool = turn.answer.callTool({ partial: true });
      const interrupt = await session.interrupt("I");
      await session.ends(turn, "INTERRUPTED");
      (await model.nextRequest()).expectContains(interrupt);
      expectThat(!tool.run, "the incomplete tool call not to run");
    },
  ),
];
