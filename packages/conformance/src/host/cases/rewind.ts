import { defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { captureConnectError, expectEqual, expectMessage, expectRefusal, expectThat } from "../kit/expect.js";
import { change } from "../kit/session-client.js";
import { createToken } from "../kit/tokens.js";
import { startCompaction } from "./compaction.js";
import { startTurnHeldAtInputRequest } from "./input-requests.js";
import { expectCursorExpired } from "./streams.js";

const needs = ["rewind"] as const;

/** `SendMessage` with `replaces_message_id`. The invariants check that no removed text reaches the model. */
export const rewindCases: HostCase[] = [
  defineCase(
    "rewind/removes-the-suffix",
    { covers: ["REWIND-1", "REWIND-2"], needs },
    async ({ session, model }) => {
      const { openingMessage: retainedMessage } = await session.runTurn();
      const { openingMessage: replacedMessage } = await session.runTurn();
      const { openingMessage: followingMessage } = await session.runTurn();
      const replacement = await session.send("R", { replaces: replacedMessage });
      const exchange = await model.nextRequest();
      exchange.expectContains(retainedMessage, replacement);
      exchange.expectExcludes(replacedMessage, followingMessage);
      await session.runUntilIdle();
      await session.expectTranscript(retainedMessage, replacement);
    },
  ),

  defineCase("rewind/regenerates", { covers: ["REWIND-2"], needs }, async ({ session, model }) => {
    const { openingMessage } = await session.runTurn();
    const replacement = await session.send("R", {
      replaces: openingMessage,
      content: () => [openingMessage.text],
    });
    (await model.nextRequest()).expectContains(openingMessage);
    await session.runUntilIdle();
    await session.expectTranscript(replacement);
  }),

  defineCase(
    "rewind/replaces-a-steer",
    { covers: ["REWIND-2"], needs: [...needs, "steering", "tools"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInTool();
      const steer = await session.steer("S");
      await session.runUntilIdle();
      const replacement = await session.send("R", { replaces: steer });
      (await model.nextRequest()).expectContains(turn.openingMessage, turn.tool.output, replacement);
      await session.runUntilIdle();
      await session.expectTranscript(turn.openingMessage, replacement);
    },
  ),

  defineCase(
    "rewind/removes-a-summary",
    { covers: ["REWIND-2"], needs: [...needs, "compaction"] },
    async (context) => {
      const { session, model } = context;
      const { oldMessage, turn, summaryRequest } = await startCompaction(context);
      const summary = { token: createToken("say", "summary") };
      summaryRequest.reply(summary.token);
      await session.runUntilIdle();
      await session.send("R", { replaces: oldMessage });
      (await model.nextRequest()).expectExcludes(summary, oldMessage, turn.openingMessage);
    },
  ),

  defineCase(
    "rewind/stops-the-turn-and-holds-the-queue",
    { covers: ["REWIND-1"], needs },
    async ({ session, model }) => {
      const { openingMessage: replacedMessage } = await session.runTurn();
      const turn = await session.start();
      const [steer, queued] = [await session.steer("S"), await session.send("Q")];
      const replacement = await session.send("R", { replaces: replacedMessage });
      await turn.answer.aborted();
      await session.ends(turn, "STOPPED");
      await session.runUntilIdle();
      await session.expectStored(steer.wasTaken ? queued : [steer, queued], {
        state: "HELD",
        reason: "rewound",
      });
      model.expectNeverSent(queued);
      await session.expectTranscript(replacement);

      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectDelivered(replacement, queued);
    },
  ),

  defineCase(
    "rewind/cancels-a-tool",
    { covers: ["REWIND-1"], needs: [...needs, "tools"] },
    async ({ session, model }) => {
      const { openingMessage: replacedMessage } = await session.runTurn();
      const turn = await session.startTurnHeldInTool();
      const replacement = await session.send("R", { replaces: replacedMessage });
      await session.ends(turn, "STOPPED");
      await turn.tool.release();
      await session.runUntilIdle();
      model.expectNeverSent(turn.tool, turn.tool.output);
      await session.expectTranscript(replacement);
    },
  ),

  defineCase(
    "rewind/cancels-an-input-request",
    { covers: ["REWIND-1", "INPUT-4"], needs: [...needs, "input_requests", "tools"] },
    async (context) => {
      const { session } = context;
      const { openingMessage: replacedMessage } = await session.runTurn();
      const turn = await startTurnHeldAtInputRequest(context);
      await session.send("R", { replaces: replacedMessage });
      const lateAnswer = await session.answerInput(turn.request, { declined: true });
      expectThat(
        lateAnswer?.cancelled,
        "a later AnswerInput to return the cancellation",
        formatValue(lateAnswer),
      );
    },
  ),

  defineCase(
    "rewind/races-a-stop-and-an-edit",
    { covers: ["REWIND-1"], needs: [...needs, "queue_editing"] },
    async ({ session, model }) => {
      const { openingMessage: replacedMessage } = await session.runTurn();
      const turn = await session.start();
      const [queued, editedText] = [await session.send("Q"), session.createText("edit")];
      const [replacement] = await Promise.all([
        session.send("R", { replaces: replacedMessage }),
        session.stop(turn),
        session.updateMessage(queued, change.edit(editedText.text)),
      ]);
      await session.runUntilIdle();
      await session.expectTranscript(replacement);
      expectMessage(queued.latest, { state: "HELD", revision: 2 });
      await session.updateQueue("RELEASE");
      (await model.nextRequest()).expectContains(replacement, editedText);
    },
  ),

  defineCase("rewind/expires-earlier-cursors", { covers: ["REWIND-3"], needs }, async ({ session }) => {
    const { openingMessage } = await session.runTurn();
    const { cursor } = await session.takeSnapshot();
    const reader = await session.openStream(cursor).waitUntilCaughtUp();
    await session.send("R", { replaces: openingMessage });
    const { error } = await reader.waitForFrame(
      "an open stream to end with cursor_expired",
      ({ error, events }) => error ?? events.some(({ event }) => event.case === "rewound"),
    );
    expectEqual(error?.reason, "cursor_expired", "the error of a stream that was open during the rewind");
    await expectCursorExpired(session, cursor);
    const { error: newCursorError } = await session
      .openStream((await session.takeSnapshot()).cursor)
      .waitForFrame("a first frame");
    expectEqual(newCursorError, undefined, "the error for a cursor after the rewind");
  }),

  defineCase("rewind/duplicate", { covers: ["REWIND-5", "ADMIT-3"], needs }, async ({ session }) => {
    const { openingMessage } = await session.runTurn();
    const replacement = await session.send("R", { replaces: openingMessage });
    await session.runUntilIdle();
    await session.expectNoChange(async () => {
      expectMessage(await session.submit(replacement), { state: "DELIVERED" });
      // The removed message keeps its idempotency key, so a late retry cannot add it again.
      expectMessage(await session.submit(openingMessage), { state: "DELIVERED" });
      await expectRefusal(session.send("R", { content: () => [replacement.text] }), "message_conflict");
    });
    await session.expectTranscript(replacement);
  }),

  defineCase("rewind/invalid-target", { covers: ["REWIND-4"], needs }, async ({ session }) => {
    const { openingMessage: replaces } = await session.runTurn();
    await session.start();
    const queued = await session.send("Q");
    await session.expectNoChange(async () => {
      await expectRefusal(session.send("R", { replaces: { id: "no-such-message" } }), "message_not_found");
      await expectRefusal(session.send("R", { replaces: queued }), "message_not_found");
      await expectRefusal(session.send("R", { replaces, mode: "IF_IDLE" }), "session_busy");
      await expectRefusal(session.send("R", { replaces, mode: "CONTEXT" }), [
        "invalid_request",
        "feature_unsupported",
      ]);
    });
  }),

  defineCase("rewind/races-another-rewind", { covers: ["REWIND-4"], needs }, async ({ session }) => {
    const { openingMessage } = await session.runTurn();
    const drafts = ["R1", "R2"].map((id) => session.createDraft(id, { replaces: openingMessage }));
    const errors = await Promise.all(drafts.map((draft) => captureConnectError(session.submit(draft))));
    const admittedDrafts = drafts.filter((_, index) => !errors[index]);
    expectEqual(admittedDrafts.length, 1, "the number of admitted replacements");
    await session.runUntilIdle();
    await session.expectTranscript(...admittedDrafts);
  }),

  defineCase(
    "rewind/guest-cannot-remove-other-messages",
    { covers: ["REWIND-4"], needs: [...needs, "guest token"] },
    async ({ host, session }) => {
      const guest = host.createGuestClient(session);
      const guestMessage = await guest.send("G");
      const { openingMessage } = await session.runTurn();
      await session.expectNoChange(async () => {
        for (const replaces of [openingMessage, guestMessage])
          await expectRefusal(guest.send("R", { replaces }), "permission_denied");
      });
    },
  ),

  defineCase(
    "rewind/crash",
    {
      covers: ["REWIND-1", "REWIND-3", "CRASH-1"],
      needs: [...needs, "durable", "restarts", "resumes_turns"],
    },
    async ({ host, session }) => {
      const { openingMessage: retainedMessage } = await session.runTurn();
      const { openingMessage: replacedMessage } = await session.runTurn();
      await session.start();
      const queued = await session.send("Q");
      const { cursor } = await session.takeSnapshot();
      const replacement = session.createDraft("R", { replaces: replacedMessage });
      await host.crashAndRestart({ beforeKill: () => host.sessions.sendMessage(replacement.request) });
      await session.submit(replacement);
      await session.runUntilIdle();
      await session.expectTranscript(retainedMessage, replacement);
      expectMessage(queued.latest, { state: "HELD", reason: "rewound" });
      await expectCursorExpired(session, cursor);
    },
  ),
];
