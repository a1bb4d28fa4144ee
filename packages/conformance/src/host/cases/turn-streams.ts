import { defineCase, type HostCase } from "../define-case.js";
import { expectEvents } from "../invariants/reads.js";
import { expectEqual, expectThat } from "../kit/expect.js";
import type { TestSession } from "../kit/session.js";
import type { IdReference } from "../kit/session-client.js";
import type { TestMessage } from "../kit/test-message.js";

const getTurnEvents = ({ log }: TestSession, { id }: IdReference) =>
  log.events.filter(({ turnId }) => turnId === id);

/**
 * Returns the events after sequence `afterSequence` that belong to `message` or to the turn that delivered
 * it.
 */
function getMessageStreamEvents({ log }: TestSession, message: TestMessage, afterSequence = 0) {
  const messageSequences = log.getMessageEvents(message).map(({ sequence }) => sequence);
  const { turnId } = message.latest;
  return log.events
    .slice(afterSequence)
    .filter((event) => messageSequences.includes(event.sequence) || (turnId && event.turnId === turnId));
}

/** `StreamTurn` for a turn id or a message id: its events, cursors and end conditions. */
export const turnStreamCases: HostCase[] = [
  defineCase("turn-stream/live", { covers: ["STREAM-6", "STREAM-2"] }, async ({ session }) => {
    await session.runTurn();
    const turn = await session.start();
    const reader = await session.openTurnStream("turnId", turn).waitUntilCaughtUp();
    await session.send("Q");
    await session.runUntilIdle();
    expectEvents((await reader.waitForEnd()).events, getTurnEvents(session, turn));
  }),

  defineCase(
    "turn-stream/ended-turn",
    { covers: ["STREAM-6", "STREAM-2"], live: true },
    async ({ session }) => {
      const turns = [await session.runTurn(), await session.runTurn()];
      for (const turn of turns) {
        const reader = await session.openTurnStream("turnId", turn).waitForEnd();
        expectEvents(reader.events, getTurnEvents(session, turn));
        expectThat(reader.frames.at(-1)?.caughtUp, "caught_up on the last frame");
      }
    },
  ),

  defineCase("turn-stream/from-a-cursor", { covers: ["STREAM-6", "STREAM-2"] }, async ({ session }) => {
    const turn = await session.start();
    const { cursor, sequence } = await session.takeSnapshot();
    const reader = await session.openTurnStream("turnId", turn, cursor).waitUntilCaughtUp();
    await session.waitForText(turn.answer.streamToken());
    await session.runUntilIdle();
    expectEvents(
      (await reader.waitForEnd()).events,
      getTurnEvents(session, turn).filter((event) => event.sequence > sequence),
    );
  }),

  defineCase("turn-stream/cursor-past-the-end", { covers: ["STREAM-6"], live: true }, async ({ session }) => {
    const turn = await session.runTurn();
    const { cursor } = await session.takeSnapshot();
    await session.runTurn();
    const { frames } = await session.openTurnStream("turnId", turn, cursor).waitForEnd();
    expectEqual(
      frames.map(({ events }) => events.length),
      [0],
      "the number of events in each frame",
    );
  }),

  defineCase(
    "turn-stream/cursors-serve-either-stream",
    { covers: ["STREAM-6", "STREAM-1"] },
    async ({ session }) => {
      const turn = await session.start();
      const { length } = session.log;
      const [turnReader, sessionReader] = [
        await session.openTurnStream("turnId", turn).waitForSequence(length),
        await session.openStream().waitForSequence(length),
      ];
      for (const reader of [turnReader, sessionReader]) reader.close();
      await session.runUntilIdle();

      const getEventsAfter = (reader: typeof sessionReader) =>
        session.log.events.slice(reader.events.at(-1)?.sequence);
      expectEvents(
        (await session.openStream(turnReader.frames.at(-1)?.cursor).waitUntilCaughtUp()).events,
        getEventsAfter(turnReader),
      );
      const resumedReader = await session
        .openTurnStream("turnId", turn, sessionReader.frames.at(-1)?.cursor)
        .waitForEnd();
      expectEvents(
        resumedReader.events,
        getEventsAfter(sessionReader).filter(({ turnId }) => turnId === turn.id),
      );
    },
  ),

  defineCase("turn-stream/follows-a-queued-message", { covers: ["STREAM-7"] }, async ({ session }) => {
    await session.start();
    await session.send("A");
    const message = await session.send("B");
    await session.send("C");
    const reader = await session.openTurnStream("messageId", message).waitUntilCaughtUp();
    await session.runUntilIdle();
    expectEvents((await reader.waitForEnd()).events, getMessageStreamEvents(session, message));
    expectEvents(
      (await session.openTurnStream("messageId", message).waitForEnd()).events,
      getMessageStreamEvents(session, message),
    );
  }),

  defineCase("turn-stream/follows-a-steer", { covers: ["STREAM-7"] }, async ({ session }) => {
    await session.start();
    const { cursor, sequence } = await session.takeSnapshot();
    const steer = await session.steer("S");
    const reader = await session.openTurnStream("messageId", steer, cursor).waitUntilCaughtUp();
    await session.runUntilIdle();

    // The stream may also include events of a turn that the steer joined and then fell back from.
    const expectedEvents = getMessageStreamEvents(session, steer, sequence);
    const { events } = await reader.waitForEnd();
    expectEvents(
      events.filter(
        (event) =>
          event.turnId === steer.latest.turnId ||
          expectedEvents.some(({ sequence }) => sequence === event.sequence),
      ),
      expectedEvents,
    );
    expectEqual(events.at(-1)?.sequence, expectedEvents.at(-1)?.sequence, "the last event");
  }),

  defineCase(
    "turn-stream/follows-a-fallback",
    { covers: ["STREAM-7"], needs: ["steering", "request receipts"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const steer = await session.steer("S");
      const reader = await session.openTurnStream("messageId", steer).waitUntilCaughtUp();
      await session.stop(turn, { queue: "CONTINUE" });
      await session.runUntilIdle();

      const { events } = await reader.waitForEnd();
      const deliveringTurn = { id: steer.latest.turnId };
      expectThat(deliveringTurn.id !== turn.id, "the steer to be delivered by a later turn");
      expectEvents(
        events.filter(({ turnId }) => turnId === deliveringTurn.id),
        getTurnEvents(session, deliveringTurn),
      );
      expectEvents(
        events,
        session.log.events.filter((event) => events.some(({ sequence }) => sequence === event.sequence)),
      );
    },
  ),

  defineCase("turn-stream/ends-when-nobody-will-deliver", { covers: ["STREAM-7"] }, async ({ session }) => {
    const turn = await session.runTurn();
    await session.start();
    const [withdrawn, held] = [await session.send("W"), await session.send("H")];
    const readers = [
      await session.openTurnStream("messageId", withdrawn).waitUntilCaughtUp(),
      await session.openTurnStream("messageId", held).waitUntilCaughtUp(),
    ];
    await session.withdraw(withdrawn);
    await session.updateQueue("HOLD");
    const failed = await session.steer("F", { turn, fallback: "FAIL" });
    readers.push(session.openTurnStream("messageId", failed));

    for (const [index, message] of [withdrawn, held, failed].entries())
      expectEvents(
        (await readers[index]?.waitForEnd())?.events ?? [],
        getMessageStreamEvents(session, message),
      );
  }),

  defineCase("turn-stream/old-hold-ends-nothing", { covers: ["STREAM-7"] }, async ({ session }) => {
    await session.start();
    const message = await session.send("A");
    await session.updateQueue("HOLD");
    await session.updateQueue("RELEASE");
    const reader = await session.openTurnStream("messageId", message).waitUntilCaughtUp();
    await session.runUntilIdle();
    expectEvents((await reader.waitForEnd()).events, getMessageStreamEvents(session, message));
  }),
];
