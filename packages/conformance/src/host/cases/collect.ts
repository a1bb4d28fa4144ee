import { defineCase, type HostCase } from "../define-case.js";
import { expectThat } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";

const needs = ["collect"] as const;
const mode = "COLLECT";

/** Returns `collect_debounce_ms`. Skips the case if it is 0, or if a wait could time out before it elapses. */
function getDebounceMs({ capabilities: { collectDebounceMs }, scope }: TestHost): number {
  if (collectDebounceMs === 0) throw new SkipError("not_applicable", "The agent's collect_debounce_ms is 0.");
  if (collectDebounceMs > scope.timeoutMs / 2)
    throw new SkipError(
      "not_run",
      `The agent's collect_debounce_ms (${collectDebounceMs}) exceeds half of --timeout.`,
    );
  return collectDebounceMs;
}

/** Messages with `MODE_COLLECT`. */
export const collectCases: HostCase[] = [
  defineCase(
    "collect/consecutive-messages-share-a-turn",
    { covers: ["COLLECT-1"], needs },
    async ({ session }) => {
      const { openingMessage } = await session.start();
      const firstBatch = [await session.send("A", { mode }), await session.send("B", { mode })];
      const [queuedMessage, lastMessage] = [await session.send("Q"), await session.send("C", { mode })];
      await session.runUntilIdle();
      session.expectTurns([openingMessage], firstBatch, [queuedMessage], [lastMessage]);
    },
  ),

  defineCase(
    "collect/after-a-stop-and-an-edit",
    { covers: ["COLLECT-1", "STOP-3"], needs },
    async ({ host, session }) => {
      const turn = await session.start();
      const [firstMessage, withdrawnMessage, lastMessage] = [
        await session.send("A", { mode }),
        await session.send("W", { mode }),
        await session.send("B", { mode }),
      ];
      await session.stop(turn);
      await session.ends(turn, "STOPPED");
      await session.withdraw(withdrawnMessage);
      if (host.hasFeature("queue_editing"))
        await session.updateMessage(firstMessage, change.edit(session.createText("edit").text));
      await session.expectStored([firstMessage, lastMessage], { state: "HELD", reason: "turn_stopped" });
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectTurns([firstMessage, lastMessage]);
    },
  ),

  defineCase(
    "collect/guest-gets-a-separate-turn",
    { covers: ["COLLECT-1"], needs: [...needs, "guest token"] },
    async ({ host, session }) => {
      await session.start();
      const messages = [
        await session.send("A", { mode }),
        await host.createGuestClient(session).send("G", { mode }),
      ];
      await session.runUntilIdle();
      session.expectTurns(...messages.map((message) => [message]));
    },
  ),

  defineCase("collect/debounce", { covers: ["COLLECT-2"], needs }, async ({ host, session }) => {
    const debounceMs = getDebounceMs(host);
    const [firstMessage, secondMessage] = [
      await session.send("A", { mode }),
      await session.send("B", { mode }),
    ];
    await session.runUntilIdle();
    session.expectDelivered(firstMessage, secondMessage);
    // Both timestamps are from the host's clock, so the suite's own latency has no effect.
    const [turnStarted] = session.log.getEvents("turnStarted");
    const newestMessage = turnStarted?.value.messageIds.includes(secondMessage.id)
      ? secondMessage
      : firstMessage;
    const delayMs = (turnStarted?.time ?? 0) - newestMessage.latest.createTime;
    expectThat(
      delayMs >= 0.9 * debounceMs,
      `the turn to start ${debounceMs} ms after its newest message`,
      `${delayMs} ms`,
    );
  }),

  defineCase(
    "collect/another-mode-ends-the-debounce",
    { covers: ["COLLECT-2"], needs },
    async ({ host, session }) => {
      getDebounceMs(host);
      const [collectedMessage, queuedMessage] = [await session.send("A", { mode }), await session.send("Q")];
      await session.expectStored(collectedMessage, { state: ["PROCESSING", "DELIVERED"] });
      await session.runUntilIdle();
      session.expectTurns([collectedMessage], [queuedMessage]);
    },
  ),

  defineCase(
    "collect/crash",
    { covers: ["COLLECT-3"], needs: [...needs, "durable", "restarts", "resumes_turns"] },
    async ({ host, session, model }) => {
      getDebounceMs(host);
      const message = session.createDraft("A", { mode });
      session.log.unsubscribe();
      await model.withoutSnapshots(async () => {
        await host.crashAndRestart({ beforeKill: () => host.sessions.sendMessage(message.request) });
        await host.scope.waitUntil("the turn to start without any client call", () =>
          model.exchanges.some((exchange) => exchange.contains(message)),
        );
      });
      session.log.subscribe();
      await session.takeSnapshot();
      await session.runUntilIdle();
      session.expectDelivered(message);
    },
  ),
];
