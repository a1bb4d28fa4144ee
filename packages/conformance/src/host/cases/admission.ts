import { Fallback, Mode, Steering, Timing } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import {
  captureConnectError,
  expectEqual,
  expectMessage,
  expectRefusal,
  expectThat,
  getRefusalDetail,
} from "../kit/expect.js";
import { supportsSteering } from "../kit/profile.js";
import { change } from "../kit/session-client.js";
import { type TestMessage, toContent } from "../kit/test-message.js";

/** Acknowledgement, idempotent retries and routing of messages. */
export const admissionCases: HostCase[] = [
  defineCase(
    "admit/idle-in-every-mode",
    { covers: ["ADMIT-1", "ADMIT-5", "ORDER-2"], live: true },
    async ({ host, session }) => {
      for (const mode of [
        "QUEUE",
        "STEER",
        "IF_IDLE",
        ...(host.hasFeature("interrupt") ? (["INTERRUPT"] as const) : []),
      ] as const) {
        const { openingMessage } = await session.runTurn({ mode, fallback: "FAIL", metadata: { mode } });
        expectMessage(openingMessage.ack, {
          state: ["PROCESSING", "DELIVERED"],
          mode,
          requestedMode: mode,
          fallbackReason: "",
          revision: 1,
        });
      }
    },
  ),

  defineCase("admit/answer-waits-for-nothing", { covers: ["ADMIT-1"] }, async ({ session }) => {
    const { openingMessage } = await session.startTurnHeldInRequest();
    const queuedMessage = await session.send("Q", { metadata: { b: "2", a: "" } });
    const steer = await session.steer("S");
    expectMessage(openingMessage.ack, { group: "BACK", timing: "NEXT_STEP", fallback: "QUEUE" });
    expectMessage(queuedMessage.ack, { state: "QUEUED", group: "BACK", turnId: "" });
    expectMessage(steer.ack, { mode: "STEER", group: "FRONT" });
  }),

  defineCase(
    "admit/nothing-vanishes-while-busy",
    { covers: ["ADMIT-1", "DELIVER-2", "ORDER-2"], live: true },
    async ({ session }) => {
      await session.send("M");
      const messages: TestMessage[] = [];
      for (const [index, mode] of (["QUEUE", "STEER", "UNSPECIFIED", "STEER", "QUEUE"] as const).entries())
        messages.push(await session.send(`A${index}`, { mode }));
      await session.runUntilIdle();
      await session.expectStored(messages, { state: "DELIVERED" });
    },
  ),

  defineCase("admit/repeat-in-every-state", { covers: ["ADMIT-2"] }, async ({ session }) => {
    const endedTurn = await session.runTurn();
    const { openingMessage } = await session.startTurnHeldInRequest();
    const [heldMessage, withdrawnMessage] = [await session.send("H"), await session.send("W")];
    await session.withdraw(withdrawnMessage);
    await session.updateQueue("HOLD");
    const failedMessage = await session.steer("F", { turn: endedTurn, fallback: "FAIL" });
    const messages = [
      endedTurn.openingMessage,
      openingMessage,
      heldMessage,
      withdrawnMessage,
      failedMessage,
      await session.steer("S"),
      await session.send("Q"),
    ];

    await session.expectNoChange(async () => {
      for (const message of messages) await session.submit(message);
    });
    await session.runUntilIdle();
    await session.expectNoChange(async () => {
      for (const message of messages)
        expectEqual(
          (await session.submit(message)).state,
          message.latest.state,
          `the state of ${message.id}`,
        );
    });
  }),

  defineCase("admit/copies-arrive-together", { covers: ["ADMIT-2"], live: true }, async ({ session }) => {
    const messages = [
      session.createDraft("A"),
      session.createDraft("B", { mode: "STEER" }),
      session.createDraft("C"),
    ];
    for (const message of messages)
      await Promise.all(Array.from({ length: 4 }, () => session.submit(message)));
    await session.runUntilIdle();
    session.expectDelivered(...messages);
  }),

  defineCase("admit/retry-after-hanging-up", { covers: ["ADMIT-2", "CALL-3"] }, async ({ host, session }) => {
    await session.start();
    const message = session.createDraft("A");
    const abortController = new AbortController();
    const abortedCall = captureConnectError(
      host.sessions.sendMessage(message.request, { signal: abortController.signal }),
    );
    await session.waitForState(message, "QUEUED");
    abortController.abort();
    await abortedCall;
    expectMessage(await session.submit(message), { state: "QUEUED", revision: 1 });
    await session.runUntilIdle();
    session.expectDelivered(message);
  }),

  defineCase("admit/repeat-in-other-words", { covers: ["ADMIT-2"] }, async ({ host, session }) => {
    const turn = await session.start();
    const { request } = await session.steer("S", { turn, metadata: { a: "1", b: "2" } });
    await session.expectNoChange(async () => {
      await host.sessions.sendMessage(request);
      await host.sessions.sendMessage({ ...request, metadata: { b: "2", a: "1" } });
      await host.sessions.sendMessage({ ...request, fallback: Fallback.QUEUE, timing: Timing.NEXT_STEP });
    });
  }),

  defineCase("admit/repeat-of-if-idle", { covers: ["ADMIT-2", "ADMIT-6"] }, async ({ session }) => {
    const { openingMessage, id } = await session.start({ mode: "IF_IDLE" });
    expectMessage(await session.expectNoChange(() => session.submit(openingMessage)), { turnId: id });
  }),

  defineCase(
    "admit/repeat-of-interrupt",
    { covers: ["ADMIT-2", "STOP-6"], needs: ["interrupt"] },
    async ({ session, model }) => {
      const firstTurn = await session.start();
      const interrupt = await session.interrupt("I");
      await session.ends(firstTurn, "INTERRUPTED");
      await model.nextRequest();
      await session.expectNoChange(() => session.submit(interrupt));
      await session.runUntilIdle();
      await session.ends({ id: interrupt.latest.turnId }, "COMPLETED");
    },
  ),

  defineCase(
    "admit/repeat-after-edit",
    { covers: ["ADMIT-2"], needs: ["queue_editing"] },
    async ({ host, session, model }) => {
      await session.start();
      const [message, editedText] = [await session.send("A"), session.createText("edit")];
      await session.updateMessage(message, change.edit(editedText.text));
      expectMessage(await session.expectNoChange(() => session.submit(message)), { revision: 2 });
      await expectRefusal(
        host.sessions.sendMessage({ ...message.request, content: toContent([editedText.text]) }),
        "message_conflict",
      );
      await session.runUntilIdle();
      model.expectNeverSent(message);
    },
  ),

  defineCase("admit/same-id-other-request", { covers: ["ADMIT-3"] }, async ({ host, session }) => {
    const turn = await session.start();
    const { request, text } = await session.send("A", { metadata: { a: "1" } });
    const differences = [
      { content: toContent([`${text} `]) },
      { content: toContent([text, "more"]) },
      { metadata: { a: "2" } },
      { metadata: {} },
      { mode: Mode.STEER },
      { mode: Mode.UNSPECIFIED },
      { turnId: turn.id },
      { fallback: Fallback.FAIL },
      { timing: Timing.NOW },
    ];
    for (const isDelivered of [false, true]) {
      if (isDelivered) await session.runUntilIdle();
      await session.expectNoChange(async () => {
        for (const difference of differences)
          await expectRefusal(
            host.sessions.sendMessage({ ...request, ...difference } as typeof request),
            "message_conflict",
          );
      });
    }
  }),

  defineCase("admit/same-words-other-id", { covers: ["ADMIT-3"] }, async ({ session, model }) => {
    await session.start();
    const duplicateText = session.createText("yes");
    const messages: TestMessage[] = [];
    for (const [index, mode] of (["STEER", "STEER", "QUEUE", "QUEUE"] as const).entries())
      messages.push(await session.send(`A${index}`, { mode, content: () => [duplicateText.text] }));
    await session.runUntilIdle();
    session.expectDelivered(...messages);
    expectEqual(
      model.exchanges.at(-1)?.tokens.filter((token) => token === duplicateText.token).length,
      4,
      "the number of copies in the last request",
    );
  }),

  defineCase("admit/unset-mode", { covers: ["ADMIT-4"] }, async ({ host, session }) => {
    const { configuredBehavior } = host.fixture.target;
    const defaultMode = host.capabilities.steering === Steering.NATIVE ? "STEER" : "QUEUE";
    const modeByBehavior = { queue: "QUEUE", steer: "STEER", none: defaultMode } as const;
    const { openingMessage } = await session.start({ mode: "UNSPECIFIED" });
    const message = await session.send("A", { mode: "UNSPECIFIED" });

    expectMessage(message.ack, {
      requestedMode: "UNSPECIFIED",
      mode: configuredBehavior ? modeByBehavior[configuredBehavior] : ["QUEUE", "STEER"],
    });
    expectEqual(
      message.latest.mode,
      openingMessage.latest.mode,
      "the mode on a busy session, as on an idle one",
    );
  }),

  defineCase("admit/aim-at-ended-turn", { covers: ["ADMIT-5", "FALLBACK-1"] }, async ({ host, session }) => {
    const endedTurn = await session.runTurn();
    const runningTurn = await session.start();
    const lateMessages = [await session.steer("S", { turn: endedTurn })];
    if (host.hasFeature("interrupt")) lateMessages.push(await session.interrupt("I", { turn: endedTurn }));
    const queuedMessage = await session.send("Q", { turn: endedTurn });
    await session.expectStored(lateMessages, { state: "QUEUED", fallbackReason: "turn_ended" });
    await session.expectStored(queuedMessage, { state: "QUEUED", fallbackReason: "" });

    await session.runUntilIdle();
    await session.ends(runningTurn, "COMPLETED");
    session.expectTurns([runningTurn.openingMessage], lateMessages, [queuedMessage]);
  }),

  defineCase("admit/unaimed-steer-finds-the-turn", { covers: ["ADMIT-5"] }, async ({ host, session }) => {
    const turn = await session.start();
    const [admissionEvent] = session.log.getMessageEvents(await session.steer("S"));
    const expected = supportsSteering(host.profile)
      ? ({ state: "STEERING", turnId: turn.id } as const)
      : { fallbackReason: "steering_unsupported" };
    expectMessage(admissionEvent?.value.message, expected);
  }),

  defineCase(
    "admit/unaimed-while-stopping",
    { covers: ["ADMIT-5", "ADMIT-6", "STOP-4"], needs: ["graceful_stop"] },
    async ({ session }) => {
      const turn = await session.start();
      await session.stop(turn, { graceful: true });
      const steer = await session.steer("S", { fallback: "FAIL" });
      await session.expectStored(steer, { state: "QUEUED", fallbackReason: "" });
      await expectRefusal(session.send("A", { mode: "IF_IDLE" }), "session_busy");
      await session.runUntilIdle();
      session.expectDelivered(steer);
    },
  ),

  defineCase("admit/if-idle-passes-held-messages", { covers: ["ADMIT-6"] }, async ({ session }) => {
    await session.startTurnHeldInRequest();
    const heldMessage = await session.send("H");
    await session.updateQueue("HOLD");
    await expectRefusal(session.send("A", { mode: "IF_IDLE" }), "session_busy");
    await session.runUntilIdle();
    await session.runTurn({ mode: "IF_IDLE" });
    await session.expectStored(heldMessage, { state: "HELD" });
  }),

  defineCase("admit/if-idle-race", { covers: ["ADMIT-6"] }, async ({ session }) => {
    const errors = await Promise.all(
      ["A", "B", "C", "D", "E"].map((id) => captureConnectError(session.send(id, { mode: "IF_IDLE" }))),
    );
    const outcomes = errors.map((error) => (error ? getRefusalDetail(error)?.reason : "admitted")).sort();
    expectEqual(
      outcomes,
      ["admitted", ...Array(4).fill("session_busy")],
      "the outcomes of the concurrent sends",
    );
  }),

  defineCase("admit/queue-leaves-the-stream-alone", { covers: ["ADMIT-7"] }, async ({ session }) => {
    const turn = await session.start();
    const queuedMessage = await session.send("Q", { timing: "NOW", turn });
    await session.waitForText(turn.answer.streamToken());
    await session.runUntilIdle();
    expectThat(!turn.answer.request.hasHungUp, "the model stream not to be aborted");
    session.expectTurns([turn.openingMessage], [queuedMessage]);
  }),

  defineCase(
    "admit/queue-leaves-the-tool-alone",
    { covers: ["ADMIT-7"], needs: ["tools"] },
    async ({ session, model }) => {
      const { tool, openingMessage } = await session.startTurnHeldInTool();
      const queuedMessage = await session.send("Q");
      await tool.release();
      await session.expectToolResult(tool, "OK");
      (await model.nextRequest()).expectExcludes(queuedMessage);
      await session.runUntilIdle();
      session.expectTurns([openingMessage], [queuedMessage]);
    },
  ),
];
