import { SessionStatus } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEvents } from "../invariants/reads.js";
import { describeEvent } from "../kit/describe.js";
import { expectEqual, expectThat } from "../kit/expect.js";

/** The event log, the state reduced from it, and the event order within a turn. */
export const eventCases: HostCase[] = [
  defineCase(
    "event/a-plain-turn",
    { covers: ["EVENT-5", "EVENT-6", "EVENT-7", "EVENT-8"], live: true },
    async ({ session }) => {
      const turn = await session.runTurn();
      await session.ends(turn, "COMPLETED");
      expectEqual(
        session.log.getEvents("turnStarted").map(({ value }) => value.messageIds),
        [[turn.openingMessage.id]],
        "the opening messages of each turn",
      );
      expectThat(
        session.log.getEvents("textDelta").length > 0,
        "the model's response in a text_delta",
        "none",
      );
      expectThat(session.getStepOutcomes(turn).includes("FINISHED"), "a step that is FINISHED", "none");
    },
  ),

  defineCase("event/every-reader-gets-the-same", { covers: ["EVENT-1", "STREAM-1"] }, async ({ session }) => {
    const earlyStream = await session.openStream().waitUntilCaughtUp();
    const { answer } = await session.start();
    for (let count = 0; count < 20; count++) answer.streamToken();
    const middleStream = session.openStream();
    await session.steer("S");
    await session.runUntilIdle();
    const { events } = session.log;
    for (const reader of [earlyStream, middleStream, session.openStream()])
      expectEvents((await reader.waitForSequence(events.length)).events.slice(0, events.length), events);
  }),

  defineCase("event/snapshot-in-mid-step", { covers: ["EVENT-2"] }, async ({ session }) => {
    const turn = await session.startTurnHeldInRequest();
    turn.answer.request.reasoning("Let me think.");
    const assistantText = await session.waitForText(turn.answer.streamToken());
    await session.send("Q");
    const snapshot = await session.takeSnapshot();
    const lastPart = snapshot.turn?.step?.parts.at(-1)?.part;
    expectThat(
      lastPart?.case === "text" && lastPart.value.includes(assistantText.token),
      "the step's partial output in the snapshot",
      "none",
    );
    expectEqual(
      [snapshot.session?.status, snapshot.session?.waitingCount],
      [SessionStatus.RUNNING, 1],
      "status and waiting_count",
    );

    const resumedStream = session.openStream(snapshot.cursor);
    await session.runUntilIdle();
    const remainingEvents = session.log.events.slice(snapshot.sequence);
    expectEvents(
      (await resumedStream.waitForSequence(session.log.length)).events.slice(0, remainingEvents.length),
      remainingEvents,
    );
  }),

  defineCase("event/snapshots-during-output", { covers: ["EVENT-2", "CALL-3"] }, async ({ session }) => {
    const { answer } = await session.start();
    await session.withConcurrentSnapshots(async () => {
      for (const id of ["A", "B", "C"]) {
        for (let count = 0; count < 5; count++) answer.streamToken();
        await session.steer(id);
      }
      await session.runUntilIdle();
    });
  }),

  defineCase("event/actor-names-the-caller", { covers: ["EVENT-4", "AUTH-2"] }, async ({ session }) => {
    const { owner } = session.created;
    const turn = await session.start();
    const queued = await session.send("Q");
    await session.stop(turn);
    await session.ends(turn, "STOPPED");
    const callerEvents = [
      ...session.log.events.slice(0, 3),
      ...session.log.getEvents("turnStopping"),
      ...session.log.getMessageEvents(queued),
    ];
    for (const event of callerEvents) expectEqual(event.actor, owner, `the actor of ${describeEvent(event)}`);
  }),

  defineCase("event/no-actor-when-unasked", { covers: ["EVENT-4"] }, async ({ session }) => {
    await session.start();
    await session.send("Q");
    const { sequence } = await session.takeSnapshot();
    await session.runUntilIdle();
    for (const event of session.log.events.slice(sequence))
      expectEqual(event.actor, "", `the actor of ${describeEvent(event)}`);
  }),

  defineCase("event/text-streams-as-it-comes", { covers: ["EVENT-8"] }, async ({ session }) => {
    const { answer } = await session.start();
    for (let count = 0; count < 3; count++) await session.waitForText(answer.streamToken());
  }),

  defineCase("event/text-is-exact", { covers: ["EVENT-8"] }, async ({ session }) => {
    const turn = await session.start();
    const chunks = [
      "😀",
      "😀",
      " ",
      "\n\n",
      "same",
      "same",
      "é",
      "\u0301",
      '"\\',
      "data: [DONE]\n\n",
      "😀".repeat(3000),
      "end.",
    ];
    for (const chunk of chunks) turn.answer.streamText(chunk);
    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");
  }),

  defineCase(
    "event/empty-answer-completes",
    { covers: ["EVENT-8", "EVENT-2", "FAIL-4"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInRequest();
      turn.answer.finish();
      // A harness may retry after an empty response.
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      session.expectDelivered(turn.openingMessage);
      expectEqual(
        session.log.getEvents("turnStarted").length,
        1,
        `the number of turns after ${model.exchanges.length} model requests`,
      );
    },
  ),

  defineCase(
    "event/a-step-for-each-request",
    { covers: ["EVENT-9", "EVENT-7"], needs: ["reports_steps", "tools"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInTool();
      await turn.tool.release();
      const secondExchange = await model.nextRequest();
      secondExchange.streamToken();
      await (await secondExchange.startTool()).release();
      (await model.nextRequest()).reply();
      await session.ends(turn, "COMPLETED");
      expectEqual(session.getStepOutcomes(turn), ["FINISHED", "FINISHED", "FINISHED"], "the step outcomes");
    },
  ),

  defineCase(
    "event/retry-abandons-its-step",
    { covers: ["EVENT-9", "DELIVER-6"], needs: ["reports_steps"], slow: true },
    async ({ session, model }) => {
      const turn = await session.start();
      turn.answer.request.break();
      await session.runUntilIdle();
      const wasRetried = model.exchanges.length > 1;
      await session.ends(turn, wasRetried ? "COMPLETED" : "FAILED");
      if (wasRetried)
        expectEqual(session.getStepOutcomes(turn), ["ABANDONED", "FINISHED"], "the step outcomes");
    },
  ),
];
