import { defineCase, type HostCase } from "../define-case.js";
import {
  captureConnectError,
  expectEqual,
  expectIds,
  expectMessage,
  expectRefusal,
  getRefusalDetail,
} from "../kit/expect.js";

/** `WithdrawMessage` and `UpdateQueue`, which every host must implement. */
export const queueChangeCases: HostCase[] = [
  defineCase(
    "withdraw/leaves-the-others-in-order",
    { covers: ["CHANGE-8", "CHANGE-3"] },
    async ({ session, model }) => {
      await session.start();
      const [firstMessage, secondMessage, thirdMessage] = [
        await session.send("A"),
        await session.send("B"),
        await session.send("C"),
      ];
      expectMessage(await session.withdraw(secondMessage), { state: "WITHDRAWN", revision: 2 });
      expectMessage(await session.expectNoChange(() => session.withdraw(secondMessage)), {
        state: "WITHDRAWN",
        revision: 2,
      });
      await session.runUntilIdle();
      session.expectTurns([firstMessage], [thirdMessage]);
      model.expectNeverSent(secondMessage);
    },
  ),

  defineCase("withdraw/held-and-failed", { covers: ["CHANGE-8"] }, async ({ session }) => {
    const turn = await session.runTurn();
    await session.start();
    const held = await session.send("H");
    await session.updateQueue("HOLD");
    const failed = await session.steer("F", { turn, fallback: "FAIL" });
    expectMessage(await session.withdraw(held), { state: "WITHDRAWN", reason: "", revision: 3 });
    expectMessage(await session.withdraw(failed), { state: "WITHDRAWN", reason: "", revision: 2 });
    expectIds(await session.updateQueue("RELEASE"), [], "the messages left to release");
  }),

  defineCase(
    "withdraw/waiting-steer",
    { covers: ["CHANGE-8", "CHANGE-1"], needs: ["steering", "request receipts"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      const steer = await session.steer("S");
      expectMessage(await session.withdraw(steer), { state: "WITHDRAWN", turnId: "" });
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      expectEqual(model.exchanges.length, 1, "the number of model requests");
    },
  ),

  defineCase(
    "withdraw/steer-during-a-tool",
    { covers: ["CHANGE-1"], needs: ["steering", "tools"] },
    async ({ session, model }) => {
      await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      const error = await captureConnectError(session.withdraw(steer));
      await session.runUntilIdle();
      if (error)
        expectEqual(
          [getRefusalDetail(error)?.reason, steer.wasTaken],
          ["too_late", true],
          "the refusal reason, and whether the steer was taken",
        );
      else model.expectNeverSent(steer);
    },
  ),

  defineCase("withdraw/before-it-arrives", { covers: ["CHANGE-8"], live: true }, async ({ session }) => {
    const withdrawn = await session.withdraw({ id: "A" });
    expectMessage(withdrawn, { state: "WITHDRAWN", revision: 1, sender: session.created.owner });
    await session.expectNoChange(async () => {
      for (const mode of ["QUEUE", "STEER"] as const)
        expectMessage((await session.send("A", { mode })).ack, { state: "WITHDRAWN", revision: 1 });
      expectMessage(await session.withdraw({ id: "A" }), { revision: 1 });
    });
  }),

  defineCase("withdraw/too-late", { covers: ["CHANGE-1"] }, async ({ session }) => {
    const { openingMessage } = await session.startTurnHeldInRequest();
    const refusalDetail = await session.expectNoChange(() =>
      expectRefusal(session.withdraw(openingMessage), "too_late"),
    );
    expectMessage(refusalDetail.message, { state: ["PROCESSING", "DELIVERED"] });
    await session.runUntilIdle();
    expectMessage((await expectRefusal(session.withdraw(openingMessage), "too_late")).message, {
      state: "DELIVERED",
    });
  }),

  defineCase("withdraw/races-the-take", { covers: ["CHANGE-1"] }, async ({ session }) => {
    for (const readCount of [0, 1, 2]) {
      const turn = await session.start();
      const message = await session.send(`A${readCount}`);
      turn.answer.finish();
      for (let count = 0; count < readCount; count++) await session.getMessage(message);
      const error = await captureConnectError(session.withdraw(message));
      if (error) expectEqual(getRefusalDetail(error)?.reason, "too_late", "the refusal reason");
      await session.runUntilIdle();
      expectMessage(message.latest, { state: error ? "DELIVERED" : "WITHDRAWN" });
    }
  }),

  defineCase("queue/hold", { covers: ["CHANGE-9", "CHANGE-3"] }, async ({ session }) => {
    const endedTurn = await session.runTurn();
    const turn = await session.start();
    const [backMessage, frontMessage] = [
      await session.send("Q"),
      await session.steer("S", { turn: endedTurn }),
    ];
    const failed = await session.steer("F", { turn: endedTurn, fallback: "FAIL" });
    expectIds(
      await session.updateQueue("HOLD"),
      [frontMessage, backMessage],
      "the changed messages, in queue order",
    );
    expectIds(await session.updateQueue("HOLD"), [], "the messages that a second hold changed");
    const laterMessage = await session.send("L");

    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");
    session.expectDelivered(laterMessage);
    await session.expectStored([frontMessage, backMessage], {
      state: "HELD",
      reason: "held_by_request",
      revision: 2,
    });
    await session.expectStored(failed, { state: "FAILED", revision: 1 });
  }),

  defineCase(
    "queue/hold-takes-in-waiting-steers",
    { covers: ["CHANGE-9"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const steer = await session.steer("S");
      expectIds(await session.updateQueue("HOLD"), [steer], "the changed messages");
      await session.expectStored(steer, { state: "HELD", reason: "held_by_request" });
      await session.updateQueue("RELEASE");
      await session.expectStored(steer, { state: "QUEUED" });
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], [steer]);
    },
  ),

  defineCase(
    "queue/release-all-before-any-opens",
    { covers: ["CHANGE-9", "ORDER-2"] },
    async ({ session }) => {
      const turn = await session.runTurn();
      await session.start();
      const [queued, s1, s2] = [
        await session.send("Q"),
        await session.steer("S1", { turn }),
        await session.steer("S2", { turn }),
      ];
      const failed = await session.steer("F", { turn, fallback: "FAIL" });
      await session.updateQueue("HOLD");
      await session.runUntilIdle();

      expectIds(
        await session.updateQueue("RELEASE"),
        [s1, s2, queued],
        "the changed messages, in queue order",
      );
      await session.runUntilIdle();
      session.expectTurns([s1, s2], [queued]);
      await session.expectStored([s1, s2, queued], { revision: 3 });
      await session.expectStored(failed, { state: "FAILED", revision: 1 });
    },
  ),

  defineCase("queue/clear", { covers: ["CHANGE-9"] }, async ({ session }) => {
    const endedTurn = await session.runTurn();
    const turn = await session.startTurnHeldInRequest();
    const held = await session.send("H");
    await session.updateQueue("HOLD");
    const [queued, failed] = [
      await session.send("Q"),
      await session.steer("F", { turn: endedTurn, fallback: "FAIL" }),
    ];
    expectIds(
      await session.updateQueue("CLEAR"),
      [failed, held, queued],
      "the changed messages, in queue order",
    );
    await session.expectStored([failed, held, queued], { state: "WITHDRAWN" });
    const laterMessage = await session.send("L");
    await session.runUntilIdle();
    session.expectTurns([turn.openingMessage], [laterMessage]);
  }),

  defineCase("queue/repeat-changes-nothing", { covers: ["CHANGE-2"] }, async ({ session }) => {
    await session.start();
    expectIds(await session.updateQueue("CLEAR", "R0"), [], "the messages cleared from an empty queue");
    const firstMessage = await session.send("A");
    await session.updateQueue("HOLD", "R1");
    await session.updateQueue("RELEASE", "R2");
    const secondMessage = await session.send("B");

    await session.expectNoChange(async () => {
      expectIds(await session.updateQueue("CLEAR", "R0"), [], "the messages in the original response");
      const retryMessages = await session.updateQueue("HOLD", "R1");
      expectIds(retryMessages, [firstMessage], "the messages in the original response");
      expectMessage(retryMessages[0], { state: "QUEUED", revision: 3 });
    });
    await session.runUntilIdle();
    expectMessage((await session.updateQueue("HOLD", "R1"))[0], { state: "DELIVERED" });
    session.expectDelivered(firstMessage, secondMessage);
  }),

  defineCase("queue/same-request-id-other-action", { covers: ["CHANGE-2"] }, async ({ session }) => {
    await session.start();
    await session.send("A");
    await session.updateQueue("HOLD", "R");
    await session.expectNoChange(() => expectRefusal(session.updateQueue("CLEAR", "R"), "request_conflict"));
  }),
];
