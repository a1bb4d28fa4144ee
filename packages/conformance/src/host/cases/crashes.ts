import { MidStreamBehavior } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEvents } from "../invariants/reads.js";
import {
  captureConnectError,
  expectEqual,
  expectIds,
  expectMessage,
  expectRefusal,
  expectThat,
} from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import type { TestSession } from "../kit/session.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";
import { withBehaviorSetting } from "./capabilities.js";
import { expectFileBytes, getFileId } from "./files.js";
import { createSupportedFile, expectFile } from "./sample-files.js";
import { expectCursorExpired } from "./streams.js";

const needs = ["durable", "restarts"] as const;

/** Runs all remaining messages after a crash, including those held because the turn was lost. */
async function finishAfterCrash(session: TestSession): Promise<void> {
  await session.runUntilIdle();
  await session.updateQueue("RELEASE");
  await session.runUntilIdle();
}

async function checkCursorAfterRestart(
  host: TestHost,
  session: TestSession,
  dataAction?: "wipe",
): Promise<void> {
  await session.withdraw({ id: "A" });
  const { cursor } = await session.takeSnapshot();
  session.log.unsubscribe();
  await host.crashAndRestart({ dataAction });
  const sessionExists = !(await captureConnectError(host.sessions.getSession({ sessionId: session.id })));
  if (sessionExists) return void (await session.openStream(cursor).waitUntilCaughtUp());

  await host.sessions.createSession({ sessionId: session.id, agentId: host.agentId });
  host.trackedSessions.length = 0;
  await expectCursorExpired(session, cursor);
  for (const id of ["B", "C"]) await session.withdraw({ id });
  await expectCursorExpired(session, cursor);
}

/** State that a durable host must preserve across SIGKILL. */
export const crashCases: HostCase[] = [
  defineCase("crash/keeps-the-log", { covers: ["CRASH-1"], needs }, async ({ host }) => {
    const session = await host.openSession({ metadata: { title: "kept" } });
    const turn = await session.runTurn();
    const { cursor, sequence } = await session.takeSnapshot();
    await session.runTurn();
    const { events } = session.log;
    await host.crashAndRestart();
    expectEvents((await session.openStream().waitUntilCaughtUp()).events.slice(0, events.length), events);
    expectEvents(
      (await session.openStream(cursor).waitUntilCaughtUp()).events,
      session.log.events.slice(sequence),
    );
    expectThat((await session.stop(turn)).turn?.ended, "StopTurn to return the ended turn after the restart");
  }),

  defineCase(
    "crash/keeps-the-last-acknowledgement",
    { covers: ["CRASH-1", "CALL-3"], needs },
    async ({ host, session }) => {
      await session.start();
      const [message, withdrawnMessage, sessionId] = [
        session.createDraft("A"),
        await session.send("W"),
        host.generateSessionId(),
      ];
      await host.crashAndRestart({
        beforeKill: () =>
          Promise.all([
            host.sessions.sendMessage(message.request),
            host.sessions.withdrawMessage({ sessionId: session.id, messageId: withdrawnMessage.id }),
            host.sessions.createSession({ sessionId, agentId: host.agentId }),
          ]),
      });
      await host.sessions.getSession({ sessionId });
      await finishAfterCrash(session);
      session.expectDelivered(message);
      expectMessage(withdrawnMessage.latest, { state: "WITHDRAWN" });
    },
  ),

  defineCase(
    "crash/held-stays-held-in-order",
    { covers: ["CRASH-1", "STOP-4"], needs },
    async ({ host, session, model }) => {
      const turn = await session.start();
      const [messageZ, messageA, messageM] = [
        await session.send("z"),
        await session.send("a"),
        await session.send("m"),
      ];
      await session.stop(turn);
      await session.ends(turn, "STOPPED");
      if (host.hasFeature("queue_editing")) await session.updateMessage(messageZ, change.move());
      const heldMessages = host.hasFeature("queue_editing")
        ? [messageA, messageM, messageZ]
        : [messageZ, messageA, messageM];
      await host.crashAndRestart();

      const lateMessage = await session.send("L", { turn });
      await session.runTurn();
      await session.expectStored([...heldMessages, lateMessage], { state: "HELD", reason: "turn_stopped" });
      model.expectNeverSent(...heldMessages);
      await finishAfterCrash(session);
      session.expectDelivered(...heldMessages, lateMessage);
    },
  ),

  defineCase(
    "crash/repeat-is-still-a-repeat",
    { covers: ["CRASH-1", "ADMIT-2", "CHANGE-2"], needs },
    async ({ host, session }) => {
      const { openingMessage } = await session.start();
      const message = await session.send("A");
      await session.updateQueue("HOLD", "R");
      const editMessage = () =>
        session.updateMessage(message, change.edit("new"), { requestId: "E", revision: 2 });
      if (host.hasFeature("queue_editing")) await editMessage();
      await session.withdraw({ id: "W" });
      await session.runUntilIdle();
      await host.crashAndRestart();

      await session.expectNoChange(async () => {
        expectMessage(await session.submit(openingMessage), { state: "DELIVERED" });
        expectMessage(await session.submit(message), { state: "HELD" });
        expectMessage((await session.send("W")).ack, { state: "WITHDRAWN" });
        expectIds(await session.updateQueue("HOLD", "R"), [message], "the messages in the original response");
        if (host.hasFeature("queue_editing")) await editMessage();
        await expectRefusal(session.send("A"), "message_conflict");
        await expectRefusal(session.updateQueue("CLEAR", "R"), "request_conflict");
      });
    },
  ),

  defineCase(
    "crash/keeps-files",
    { covers: ["CRASH-1", "FILE-2"], needs: [...needs, "files"] },
    async ({ host, session, model }) => {
      await session.start();
      const file = createSupportedFile(host);
      const message = await session.send("A", { content: (text) => [text, file] });
      await host.crashAndRestart();
      await expectFileBytes(host, session.id, getFileId(message.latest), file.data);
      await finishAfterCrash(session);
      expectFile(model.getFirstRequestWith(message), file);
    },
  ),

  defineCase(
    "crash/keeps-deletions",
    { covers: ["CRASH-1", "SESSION-6"], needs: [...needs, "session_management"] },
    async ({ host, session, model }) => {
      await session.start();
      const queuedMessage = await session.send("Q");
      session.log.unsubscribe();
      await host.crashAndRestart({
        beforeKill: () => host.sessions.deleteSession({ sessionId: session.id }),
      });
      await expectRefusal(host.sessions.createSession({ sessionId: session.id }), "session_deleted");
      await (await host.openSession()).runTurn();
      model.expectNeverSent(queuedMessage);
    },
  ),

  defineCase(
    "crash/keeps-the-agents-setting",
    { covers: ["CAP-5"], needs: [...needs, "agent_settings"] },
    ({ host, session }) =>
      withBehaviorSetting(host, session, async (setBehavior) => {
        const mode =
          (await setBehavior(MidStreamBehavior.DEFAULT))?.midStreamBehavior === MidStreamBehavior.STEER
            ? "QUEUE"
            : "STEER";
        await host.crashAndRestart({ beforeKill: () => setBehavior(MidStreamBehavior[mode]) });
        expectMessage((await session.send("A", { mode: "UNSPECIFIED" })).ack, { mode });
      }),
  ),

  defineCase("crash/picks-up-unasked", { covers: ["CRASH-2"], needs }, async ({ host, session, model }) => {
    const { openingMessage } = await session.start();
    const [firstMessage, secondMessage] = [await session.send("A"), await session.send("B")];
    const wasDelivered = openingMessage.hasState("DELIVERED");

    // If the opening message has no receipt, a lost turn may hold the queue, and no model request follows.
    const shouldContinue = wasDelivered || host.hasFeature("resumes_turns");
    await model.withoutSnapshots(async () => {
      await host.crashAndRestart({ beforeKill: async () => session.log.unsubscribe() });
      if (shouldContinue)
        await host.scope.waitUntil("the queue to resume without any client call", () =>
          model.exchanges.some((exchange) => exchange.contains(secondMessage)),
        );
    });
    session.log.subscribe();
    await session.takeSnapshot();
    await finishAfterCrash(session);
    session.expectTurns([firstMessage], [secondMessage]);
  }),

  defineCase(
    "crash/tool-is-not-run-again",
    { covers: ["CRASH-4", "TOOL-2", "TOOL-3"], needs: [...needs, "tools"] },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldInTool();
      await host.crashAndRestart();
      await session.expectToolResult(turn.tool, "UNKNOWN");
      await finishAfterCrash(session);
      await session.runTurn();
      expectEqual(
        [session.getStepOutcomes(turn)[0], turn.tool.call.executions],
        ["CUT", 1],
        "the step outcome and the tool's execution count",
      );
    },
  ),

  defineCase(
    "crash/stored-results-stay",
    { covers: ["CRASH-4"], needs: [...needs, "tools", "resumes_turns"] },
    async ({ host, session, model }) => {
      const { answer } = await session.startTurnHeldInRequest();
      const [finishedTool, runningTool] = [answer.callTool(), answer.callTool()];
      answer.finish();
      await Promise.all([finishedTool.release(), runningTool.waitUntilStarted()]);
      await session.expectToolResult(finishedTool, "OK");
      await host.crashAndRestart();
      await session.expectToolResult(runningTool, "UNKNOWN");
      (await model.nextRequest()).expectContains(runningTool, finishedTool.output);
    },
  ),

  defineCase(
    "crash/stopping-turn-is-not-resumed",
    { covers: ["CRASH-6"], needs },
    async ({ host, session, model }) => {
      const turn = await session.start();
      const queuedMessage = await session.send("Q");
      const graceful = host.hasFeature("graceful_stop");
      await host.crashAndRestart({
        beforeKill: () => host.sessions.stopTurn({ sessionId: session.id, turnId: turn.id, graceful }),
      });
      await session.ends(turn, "STOPPED");
      const lateMessage = await session.steer("S", { turn });
      await session.runTurn();
      await session.expectStored([queuedMessage, lateMessage], { state: "HELD", reason: "turn_stopped" });
      expectEqual(model.exchanges.length, 2, "the number of model requests");
    },
  ),

  defineCase(
    "crash/stop-that-continues",
    { covers: ["CRASH-6", "CRASH-2"], needs: [...needs, "graceful_stop"] },
    async ({ host, session }) => {
      const turn = await session.start();
      const queuedMessage = await session.send("Q");
      await session.stop(turn, { graceful: true, queue: "CONTINUE" });
      await host.crashAndRestart();
      await session.ends(turn, "STOPPED");
      await session.runUntilIdle();
      session.expectDelivered(queuedMessage);
    },
  ),

  defineCase(
    "crash/lost-turn-goes-on-with-the-queue",
    { covers: ["CRASH-5"], needs: [...needs, "no resumes_turns"] },
    async ({ host, session }) => {
      const turn = await session.start();
      const waitingMessages = [await session.steer("S"), await session.send("Q")];
      await host.crashAndRestart();
      await session.ends(turn, "LOST");
      expectEqual(session.getStepOutcomes(turn).at(-1), "CUT", "the open step's outcome");
      await session.runUntilIdle();
      const hasUnconfirmed = [turn.openingMessage, ...waitingMessages].some((message) =>
        message.hasState("UNCONFIRMED"),
      );
      const untakenMessages = waitingMessages.filter((message) => !hasUnconfirmed || !message.wasTaken);
      await session.expectStored(
        untakenMessages,
        hasUnconfirmed ? { state: "HELD", reason: "turn_lost" } : { state: "DELIVERED" },
      );
    },
  ),

  defineCase(
    "crash/lost-take-is-settled",
    { covers: ["CRASH-5", "DELIVER-7"], needs: [...needs, "no resumes_turns"] },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldInRequest();
      const queuedMessage = await session.send("Q");
      await host.crashAndRestart();
      await session.ends(turn, "LOST");
      const lateMessage = await session.send("L", { turn });
      await session.runUntilIdle();
      if (turn.openingMessage.hasState("UNCONFIRMED"))
        await session.expectStored([queuedMessage, lateMessage], { state: "HELD", reason: "turn_lost" });
      else session.expectDelivered(turn.openingMessage, queuedMessage, lateMessage);
    },
  ),

  defineCase(
    "crash/forgotten-log-refuses-its-cursor",
    { covers: ["STREAM-3"], needs: ["no durable", "restarts"] },
    ({ host, session }) => checkCursorAfterRestart(host, session),
  ),

  defineCase(
    "crash/wiped-log-refuses-its-cursor",
    { covers: ["STREAM-3"], needs, exclusive: true },
    ({ host, session }) => checkCursorAfterRestart(host, session, "wipe"),
  ),

  defineCase(
    "crash/restore-invalidates-later-ids",
    { covers: ["CRASH-10"], needs, exclusive: true },
    async ({ host, session }) => {
      await session.runTurn();
      const { cursor: retainedCursor } = await session.takeSnapshot();
      await host.crashAndRestart({ dataAction: "backup" });
      const lostTurn = await session.runTurn();
      const { cursor: lostCursor, sequence } = await session.takeSnapshot();
      session.log.unsubscribe();
      await host.crashAndRestart({ dataAction: "restore" });

      const restoredSession = await host.openSession({ id: session.id });
      // The recorded calls span two logs, so the invariants apply to neither.
      host.trackedSessions.length = 0;
      if ((await restoredSession.takeSnapshot()).sequence >= sequence)
        throw new SkipError("not_applicable", "The host keeps its data outside MIDTURN_DATA.");
      // The new turns reuse the sequences of the lost turn.
      for (const id of ["A", "B"]) await restoredSession.send(id);
      await restoredSession.runUntilIdle();
      await expectRefusal(restoredSession.stop(lostTurn), "turn_not_found");
      await expectCursorExpired(restoredSession, lostCursor);
      await restoredSession.openStream(retainedCursor).waitUntilCaughtUp();
    },
  ),
];
