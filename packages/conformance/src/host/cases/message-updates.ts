import { Fallback, Timing } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import {
  captureConnectError,
  expectEqual,
  expectMessage,
  expectRefusal,
  getRefusalDetail,
} from "../kit/expect.js";
import { change } from "../kit/session-client.js";
import { waitingSteerNeeds } from "./editing.js";

const needs = ["queue_editing"] as const;

/** `UpdateMessage` requests that move, hold or release a message, or change its mode. */
export const messageUpdateCases: HostCase[] = [
  defineCase("move/delivers-in-the-new-order", { covers: ["CHANGE-5"], needs }, async ({ session }) => {
    await session.start();
    const [a, b, c] = [await session.send("A"), await session.send("B"), await session.send("C")];
    expectMessage(await session.updateMessage(c, change.move(a)), { state: "QUEUED", revision: 2 });
    await session.expectQueueOrder(c, a, b);
    await session.updateMessage(a, change.move());
    await session.updateMessage(c, change.move(a));
    const d = await session.send("D");
    await session.runUntilIdle();
    session.expectTurns([b], [c], [a], [d]);
  }),

  defineCase(
    "move/outlasts-a-hold",
    { covers: ["CHANGE-5", "ORDER-1"], needs: waitingSteerNeeds },
    async ({ session }) => {
      await session.startTurnHeldInRequest();
      const [firstMessage, secondMessage] = [await session.steer("S1"), await session.steer("S2")];
      expectMessage(await session.updateMessage(secondMessage, change.move(firstMessage)), {
        state: "STEERING",
      });
      await session.updateQueue("HOLD");
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectDelivered(secondMessage, firstMessage);
    },
  ),

  defineCase("move/stays-in-its-stretch", { covers: ["CHANGE-5"], needs }, async ({ session }) => {
    const turn = await session.runTurn();
    await session.start();
    const [backMessage, s1, s2] = [
      await session.send("Q"),
      await session.steer("S1", { turn }),
      await session.steer("S2", { turn }),
    ];
    await session.expectNoChange(async () => {
      await expectRefusal(session.updateMessage(backMessage, change.move(s1)), "move_across_groups");
      await expectRefusal(session.updateMessage(s1, change.move(backMessage)), "move_across_groups");
      await expectRefusal(
        session.updateMessage(backMessage, change.move(turn.openingMessage)),
        "move_across_groups",
      );
      await expectRefusal(session.updateMessage(backMessage, change.move({ id: "no-such-message" })), [
        "move_across_groups",
        "message_not_found",
      ]);
    });
    await session.updateMessage(s1, change.move());
    await session.expectQueueOrder(s2, s1, backMessage);
  }),

  defineCase("mode/queue-to-steer", { covers: ["CHANGE-6"], needs }, async ({ session }) => {
    await session.start();
    const [firstMessage, secondMessage] = [
      await session.send("A"),
      await session.send("B", { fallback: "FAIL" }),
    ];
    const promoted = await session.updateMessage(
      secondMessage,
      change.mode("STEER", { fallback: Fallback.QUEUE }),
    );
    expectMessage(promoted, {
      mode: "STEER",
      requestedMode: "STEER",
      group: "FRONT",
      fallback: "QUEUE",
      revision: 2,
    });
    await session.runUntilIdle();
    session.expectDelivered(secondMessage, firstMessage);
  }),

  defineCase("mode/steer-to-queue-goes-last", { covers: ["CHANGE-6"], needs }, async ({ session }) => {
    const turn = await session.runTurn();
    await session.start();
    const [failed, queued] = [
      await session.steer("F", { turn, fallback: "FAIL", timing: "NOW" }),
      await session.send("Q"),
    ];
    const demoted = await session.updateMessage(failed, change.mode("QUEUE"));
    expectMessage(demoted, {
      state: "QUEUED",
      group: "BACK",
      reason: "",
      fallbackReason: "",
      fallback: "FAIL",
      timing: "NEXT_STEP",
    });
    await session.runUntilIdle();
    session.expectTurns([queued], [failed]);
  }),

  defineCase(
    "mode/send-this-one-now",
    { covers: ["CHANGE-6", "STOP-6"], needs: [...needs, "interrupt"] },
    async ({ session }) => {
      const turn = await session.start();
      const [firstMessage, secondMessage] = [await session.send("A"), await session.send("B")];
      await session.expectNoChange(() =>
        expectRefusal(session.updateMessage(secondMessage, change.mode("IF_IDLE")), "session_busy"),
      );
      await session.updateMessage(secondMessage, change.mode("INTERRUPT"));
      await session.ends(turn, "INTERRUPTED");
      await session.runUntilIdle();
      session.expectTurns([secondMessage], [firstMessage]);
    },
  ),

  defineCase(
    "mode/promote-with-now",
    { covers: ["CHANGE-6", "STEER-7"], needs: [...needs, "steering", "steer_now"] },
    async ({ session }) => {
      const turn = await session.start();
      const message = await session.send("A");
      await session.updateMessage(message, change.mode("STEER", { turnId: turn.id, timing: Timing.NOW }));
      await turn.answer.aborted();
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, message]);
    },
  ),

  defineCase(
    "mode/promotion-races-the-end",
    { covers: ["CHANGE-6", "CHANGE-1"], needs },
    async ({ session }) => {
      const turn = await session.start();
      const message = await session.send("A");
      const promotion = captureConnectError(
        session.updateMessage(message, change.mode("STEER", { turnId: turn.id })),
      );
      turn.answer.finish();
      const error = await promotion;
      if (error) expectEqual(getRefusalDetail(error)?.reason, "too_late", "the refusal reason");
      await session.runUntilIdle();
      session.expectDelivered(message);
    },
  ),

  defineCase("hold/one-message", { covers: ["CHANGE-7", "CHANGE-3"], needs }, async ({ session }) => {
    await session.start();
    const [a, b, c] = [await session.send("A"), await session.send("B"), await session.send("C")];
    expectMessage(await session.updateMessage(a, change.hold()), {
      state: "HELD",
      reason: "held_by_request",
      revision: 2,
    });
    await session.updateMessage(b, change.hold());
    await session.expectNoChange(async () => {
      expectMessage(await session.updateMessage(a, change.hold()), { revision: 2 });
      expectMessage(await session.updateMessage(c, change.release()), { revision: 1 });
    });
    expectMessage(await session.updateMessage(b, change.release()), {
      state: "QUEUED",
      reason: "",
      revision: 3,
    });
    await session.runUntilIdle();
    await session.updateMessage(a, change.release());
    await session.runUntilIdle();
    session.expectTurns([b], [c], [a]);
  }),

  defineCase(
    "hold/waiting-steer",
    { covers: ["CHANGE-7"], needs: waitingSteerNeeds },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const steer = await session.steer("S");
      expectMessage(await session.expectNoChange(() => session.updateMessage(steer, change.release())), {
        state: "STEERING",
      });
      expectMessage(await session.updateMessage(steer, change.hold()), { state: "HELD", turnId: "" });
      expectMessage(await session.updateMessage(steer, change.release()), { state: "QUEUED" });
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], [steer]);
    },
  ),
];
