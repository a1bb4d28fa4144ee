import { defineCase, type HostCase } from "../define-case.js";
import {
  captureConnectError,
  expectEqual,
  expectMessage,
  expectRefusal,
  getRefusalDetail,
} from "../kit/expect.js";
import { change } from "../kit/session-client.js";
import { getTextParts } from "../kit/tokens.js";
import type { Need } from "../needs.js";

const needs = ["queue_editing"] as const;

/** Preconditions for updating a steer, which must stay `STEERING` while a model request has no response. */
export const waitingSteerNeeds: readonly Need[] = [...needs, "steering", "request receipts"];

/** `UpdateMessage` with new content. */
export const editingCases: HostCase[] = [
  defineCase(
    "edit/replaces-the-content",
    { covers: ["CHANGE-4", "CHANGE-3"], needs },
    async ({ session, model }) => {
      await session.start();
      const [firstMessage, secondMessage] = [
        await session.send("A", { content: (text) => [text, "and more"] }),
        await session.send("B"),
      ];
      const editedText = session.createText("edit");
      const edited = await session.updateMessage(firstMessage, change.edit(editedText.text));
      expectMessage(edited, { state: "QUEUED", revision: 2 });
      expectEqual(getTextParts(edited), [editedText.text], "the content");
      await session.runUntilIdle();
      model.getFirstRequestWith(secondMessage).expectContains(editedText, secondMessage);
      model.expectNeverSent(firstMessage);
    },
  ),

  defineCase("edit/keeps-the-state", { covers: ["CHANGE-4"], needs }, async ({ session }) => {
    const turn = await session.runTurn();
    await session.start();
    const held = await session.send("H");
    await session.updateQueue("HOLD");
    const failed = await session.steer("F", { turn, fallback: "FAIL" });
    expectMessage(await session.updateMessage(held, change.edit("new")), {
      state: "HELD",
      reason: "held_by_request",
    });
    expectMessage(await session.updateMessage(failed, change.edit("new")), {
      state: "FAILED",
      reason: "turn_ended",
    });
  }),

  defineCase(
    "edit/waiting-steer",
    { covers: ["CHANGE-4", "CHANGE-1"], needs: waitingSteerNeeds },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      const [steer, editedText] = [await session.steer("S"), session.createText("edit")];
      expectMessage(await session.updateMessage(steer, change.edit(editedText.text)), {
        state: "STEERING",
        turnId: turn.id,
      });
      await session.runUntilIdle();
      model.getFirstRequestWith(editedText).expectExcludes(steer);
    },
  ),

  defineCase("edit/stale-revision", { covers: ["CHANGE-3"], needs }, async ({ session }) => {
    await session.start();
    const message = await session.send("A");
    const errors = await Promise.all(
      ["one", "two", "three"].map((text) =>
        captureConnectError(session.updateMessage(message, change.edit(text), { revision: 1 })),
      ),
    );
    expectEqual(
      errors.map((error) => getRefusalDetail(error)?.reason ?? "applied").sort(),
      ["applied", "revision_conflict", "revision_conflict"],
      "the outcomes of the concurrent edits",
    );
    await session.expectNoChange(async () => {
      for (const staleChange of [
        change.edit("late"),
        change.hold(),
        change.release(),
        change.move(),
        change.mode("STEER"),
      ])
        for (const revision of [1, 3])
          expectMessage(
            (
              await expectRefusal(
                session.updateMessage(message, staleChange, { revision }),
                "revision_conflict",
              )
            ).message,
            { revision: 2 },
          );
    });
  }),

  defineCase("edit/too-late", { covers: ["CHANGE-1"], needs }, async ({ session }) => {
    const delivered = (await session.runTurn()).openingMessage;
    const taken = (await session.startTurnHeldInRequest()).openingMessage;
    const withdrawn = await session.send("W");
    await session.withdraw(withdrawn);
    await session.expectNoChange(async () => {
      for (const message of [delivered, taken, withdrawn])
        for (const lateChange of [
          change.edit("late"),
          change.hold(),
          change.release(),
          change.move(),
          change.mode("STEER"),
        ])
          expectEqual(
            (await expectRefusal(session.updateMessage(message, lateChange), "too_late")).message?.id,
            message.id,
            "the id of the message in the RefusalDetail",
          );
    });
  }),

  defineCase("edit/races-the-take", { covers: ["CHANGE-1"], needs }, async ({ session, model }) => {
    for (const [readCount, mode] of (["QUEUE", "STEER", "QUEUE"] as const).entries()) {
      const turn = await session.start();
      const [message, editedText] = [
        await session.send(`A${readCount}`, { mode }),
        session.createText("edit"),
      ];
      turn.answer.finish();
      for (let count = 1; count < readCount; count++) await session.getMessage(message);
      const error = await captureConnectError(session.updateMessage(message, change.edit(editedText.text)));
      if (error) expectEqual(getRefusalDetail(error)?.reason, "too_late", "the refusal reason");
      await session.runUntilIdle();
      model.getFirstRequestWith(error ? message : editedText);
      model.expectNeverSent(error ? editedText : message);
    }
  }),

  defineCase(
    "edit/repeat-changes-nothing",
    { covers: ["CHANGE-2", "CHANGE-1"], needs },
    async ({ session }) => {
      await session.start();
      const message = await session.send("A");
      const applyFirstEdit = () =>
        session.updateMessage(message, change.edit("one"), { requestId: "R", revision: 1 });
      await Promise.all([applyFirstEdit(), applyFirstEdit()]);
      await session.updateMessage(message, change.edit(session.createText("edit").text));
      expectMessage(await session.expectNoChange(applyFirstEdit), { revision: 3 });
      await session.runUntilIdle();
      expectMessage(await session.expectNoChange(applyFirstEdit), { state: "DELIVERED" });
    },
  ),

  defineCase("edit/same-request-id-other-request", { covers: ["CHANGE-2"], needs }, async ({ session }) => {
    await session.start();
    const [message, otherMessage] = [await session.send("A"), await session.send("B")];
    await session.updateMessage(message, change.edit("one"), { requestId: "R" });
    await session.updateQueue("RELEASE", "Q");
    await session.expectNoChange(async () => {
      await expectRefusal(
        session.updateMessage(message, change.edit("two"), { requestId: "R", revision: 1 }),
        "request_conflict",
      );
      await expectRefusal(
        session.updateMessage(otherMessage, change.edit("one"), { requestId: "R" }),
        "request_conflict",
      );
      await expectRefusal(session.updateQueue("HOLD", "R"), "request_conflict");
      await expectRefusal(
        session.updateMessage(otherMessage, change.hold(), { requestId: "Q" }),
        "request_conflict",
      );
    });
  }),
];
