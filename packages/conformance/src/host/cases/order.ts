import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectThat } from "../kit/expect.js";
import type { TestMessage } from "../kit/test-message.js";

/** Queue order, and the selection of a turn's opening messages. */
export const orderCases: HostCase[] = [
  defineCase("order/arrival-not-ids", { covers: ["ORDER-1", "ORDER-3", "ORDER-4"] }, async ({ session }) => {
    await session.start();
    const messages: TestMessage[] = [];
    for (const id of ["z", "10", "A", "9"]) messages.push(await session.send(id));
    await session.expectQueueOrder(...messages);
    await session.runUntilIdle();
    session.expectTurns(...messages.map((message) => [message]));
  }),

  defineCase(
    "order/four-stretches",
    { covers: ["ORDER-1", "EVENT-3"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      const endedTurn = await session.runTurn();
      const { openingMessage } = await session.startTurnHeldInRequest();
      const backMessage = await session.send("Q");
      const frontMessage = await session.steer("F", { turn: endedTurn, fallback: "FAIL" });
      const steer = await session.steer("S");
      await session.expectStored(steer, { state: "STEERING" });
      await session.expectQueueOrder(openingMessage, steer, frontMessage, backMessage);
    },
  ),

  defineCase(
    "order/front-passes-back",
    { covers: ["ORDER-1", "ORDER-3", "ORDER-4"] },
    async ({ session }) => {
      const turn = await session.runTurn();
      await session.start();
      const [q1, s1, q2, s2] = [
        await session.send("Q1"),
        await session.steer("S1", { turn }),
        await session.send("Q2"),
        await session.steer("S2", { turn }),
      ];
      await session.expectQueueOrder(s1, s2, q1, q2);
      await session.runUntilIdle();
      session.expectTurns([s1, s2], [q1], [q2]);
    },
  ),

  defineCase("order/opening-passes-other-states", { covers: ["ORDER-3", "ORDER-1"] }, async ({ session }) => {
    const turn = await session.runTurn();
    await session.start();
    const held = await session.steer("H", { turn });
    await session.updateQueue("HOLD");
    const s1 = await session.steer("S1", { turn });
    const failed = await session.steer("F", { turn, fallback: "FAIL" });
    const s2 = await session.steer("S2", { turn });
    await session.expectQueueOrder(held, s1, failed, s2);
    await session.runUntilIdle();
    session.expectTurns([s1, s2]);
    await session.expectQueueOrder(held, failed);
  }),

  defineCase("order/held-keeps-its-place", { covers: ["ORDER-1", "CHANGE-9"] }, async ({ session }) => {
    await session.start();
    const firstMessage = await session.send("A");
    await session.updateQueue("HOLD");
    const secondMessage = await session.send("B");
    await session.updateQueue("RELEASE");
    await session.runUntilIdle();
    session.expectTurns([firstMessage], [secondMessage]);
  }),

  defineCase(
    "order/queue-runs-unasked",
    { covers: ["ORDER-2", "STREAM-8"] },
    async ({ host, session, model }) => {
      const { answer } = await session.start();
      const messages = [
        await session.steer("S1"),
        await session.steer("S2"),
        await session.send("Q1"),
        await session.send("Q2"),
      ] as const;
      // Avoid snapshots: GetSession could trigger processing of a stalled queue, and hide the bug.
      await model.withoutSnapshots(async () => {
        answer.finish();
        await host.scope.waitUntil("a model request containing the last message", () =>
          model.exchanges.some((exchange) => exchange.contains(messages[3])),
        );
      });
      await session.runUntilIdle();
      session.expectDelivered(...messages);
    },
  ),

  defineCase("order/never-idle-with-a-queue", { covers: ["ORDER-2", "EVENT-2"] }, async ({ session }) => {
    await session.start();
    for (const id of ["A", "B", "C"]) await session.send(id);
    await session.withConcurrentSnapshots(() => session.runUntilIdle());
  }),

  defineCase("order/send-on-seeing-the-end", { covers: ["ORDER-2", "ORDER-4"] }, async ({ session }) => {
    const turn = await session.start();
    const waitingMessage = await session.send("A");
    turn.answer.finish();
    await session.ends(turn, "COMPLETED");
    const lateMessage = await session.send("B");
    await session.runUntilIdle();
    session.expectTurns([waitingMessage], [lateMessage]);
  }),

  defineCase(
    "order/pending-steer-before-later-send",
    { covers: ["ORDER-4", "FALLBACK-1"] },
    async ({ session }) => {
      const turn = await session.start();
      const steer = await session.steer("S");
      const lateSteerPromise = session.ends(turn, "COMPLETED").then(() => session.steer("B"));
      const [lateMessage] = await Promise.all([lateSteerPromise, session.runUntilIdle()]);
      await session.runUntilIdle();
      session.expectDelivered(steer, lateMessage);
    },
  ),

  defineCase(
    "order/race-for-an-idle-session",
    { covers: ["EVENT-5", "ORDER-1"], live: true },
    async ({ session }) => {
      const messages = await Promise.all(["A", "B", "C", "D"].map((id) => session.send(id)));
      await session.runUntilIdle();
      const getAdmissionSequence = (message: TestMessage) =>
        session.log.getMessageEvents(message)[0]?.sequence ?? 0;
      session.expectTurns(
        ...messages
          .sort((a, b) => getAdmissionSequence(a) - getAdmissionSequence(b))
          .map((message) => [message]),
      );
    },
  ),

  defineCase(
    "order/steers-and-interrupts-keep-rank",
    { covers: ["ORDER-4", "STOP-6"], needs: ["interrupt"] },
    async ({ session }) => {
      const turn = await session.runTurn();
      await session.start();
      const [queued, steer] = [await session.send("Q"), await session.steer("S", { turn })];
      const interrupt = await session.interrupt("I");
      await session.runUntilIdle();
      session.expectTurns([steer, interrupt], [queued]);
    },
  ),

  defineCase(
    "order/what-comes-back-goes-in-front",
    { covers: ["ORDER-1", "DELIVER-7"], needs: ["request receipts"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const [queued, steer] = [await session.send("Q"), await session.steer("S")];
      await session.stop(turn);
      await session.ends(turn, "STOPPED");
      expectMessage(turn.openingMessage.latest, {
        state: ["HELD", "UNCONFIRMED"],
        group: "FRONT",
        mayHaveBeenSeen: true,
      });
      await session.expectQueueOrder(turn.openingMessage, steer, queued);

      const returnedMessages = turn.openingMessage.hasState("HELD") ? [turn.openingMessage] : [];
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectTurns([...returnedMessages, steer], [queued]);
    },
  ),

  defineCase("order/only-the-changed-message-has-an-event", { covers: ["EVENT-3"] }, async ({ session }) => {
    await session.start();
    const [firstMessage, secondMessage] = [await session.send("A"), await session.send("B")];
    await session.withdraw(firstMessage);
    await session.takeSnapshot();
    expectEqual(
      session.log.getMessageEvents(secondMessage).length,
      1,
      "the number of events for a message whose position only shifted",
    );
    expectThat(
      session.log.getMessageEvents(firstMessage).length === 2,
      "one event for the admission and one for the withdrawal",
    );
  }),
];
