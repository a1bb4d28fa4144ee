import { textOf } from "../../provider/index.js";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectRefusal, expectThat } from "../kit/expect.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";
import { findTokens } from "../kit/tokens.js";

const needs = ["context_messages"] as const;
const mode = "CONTEXT";
const maxTestedQueueDepth = 100;

/** Messages with `MODE_CONTEXT`. */
export const contextMessageCases: HostCase[] = [
  defineCase(
    "context/joins-the-next-turn",
    { covers: ["CONTEXT-1", "CONTEXT-2"], needs },
    async ({ session }) => {
      const contextMessages = [await session.send("C1", { mode }), await session.send("C2", { mode })];
      await session.expectStored(contextMessages, { state: "QUEUED", group: "BACK" });
      expectEqual(session.log.getEvents("turnStarted").length, 0, "the number of turns");

      const { answer, openingMessage } = await session.startTurnHeldInRequest({ mode: "IF_IDLE" });
      answer.expectContains(...contextMessages, openingMessage);
      await session.runUntilIdle();
      session.expectTurns([...contextMessages, openingMessage]);
    },
  ),

  defineCase(
    "context/neither-extends-nor-cuts-a-turn",
    { covers: ["CONTEXT-1"], needs },
    async ({ session, model }) => {
      const turn = await session.start();
      const contextMessage = await session.send("C", { mode, timing: "NOW" });
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      await session.expectStored(contextMessage, { state: "QUEUED" });
      expectEqual(
        model.exchanges.map(({ request }) => request.state),
        ["finished"],
        "the state of each model request",
      );
    },
  ),

  defineCase(
    "context/joins-at-a-boundary",
    { covers: ["CONTEXT-2"], needs: [...needs, "tools", "native steering", "reports_steps"] },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInTool();
      const contextMessage = await session.send("C", { mode });
      await turn.tool.release();
      (await model.nextRequest()).expectContains(turn.tool.output, contextMessage);
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage, contextMessage]);
    },
  ),

  defineCase(
    "context/joins-with-a-steer",
    {
      covers: ["CONTEXT-2"],
      needs: [...needs, "native steering", "reports_steps", "request receipts"],
    },
    async ({ host, session }) => {
      await session.startTurnHeldInRequest();
      const contextMessage = await session.send("C", { mode });
      const steer = await session.steer("S");
      if (host.hasFeature("queue_editing"))
        await session.updateMessage(contextMessage, change.edit(session.createText("edit").text));
      await session.runUntilIdle();
      await session.expectStored([contextMessage, steer], {
        state: "DELIVERED",
        turnId: steer.latest.turnId,
        step: steer.latest.step,
      });
    },
  ),

  defineCase("context/differs-from-user-text", { covers: ["CONTEXT-3"], needs }, async ({ session }) => {
    const contextMessage = await session.send("C", { mode });
    const { answer } = await session.startTurnHeldInRequest();
    const { items } = answer.request;
    const index = items.findIndex((item) => textOf(item).includes(contextMessage.token));
    const [previousItem, item] = [items[index - 1], items[index]];
    const hasHeaderBlock = previousItem?.type === "user_text" && findTokens(previousItem.text).length === 0;
    const isPlainUserText = item?.type === "user_text" && item.text.trim() === contextMessage.text;
    expectThat(
      item && (hasHeaderBlock || !isPlainUserText),
      "a label or a role that distinguishes the context message from a user's",
      answer.describe(),
    );
  }),

  ...(["stop", "failure", "rewind"] as const).map((cause) =>
    defineCase(
      `context/not-held-by-${cause}`,
      { covers: ["CONTEXT-4"], needs: cause === "rewind" ? [...needs, cause] : needs },
      async ({ session }) => {
        const replaces = cause === "rewind" ? (await session.runTurn()).openingMessage : undefined;
        const turn = await session.startTurnHeldInRequest();
        const contextMessage = await session.send("C", { mode });
        if (cause === "stop") await session.stop(turn);
        if (cause === "failure") await session.runUntilIdle((exchange) => exchange.fail(400));
        await session.runTurn(replaces && { replaces });
        session.expectDelivered(contextMessage);
      },
    ),
  ),

  defineCase(
    "context/requires-permission",
    { covers: ["CONTEXT-5"], needs: [...needs, "guest token"] },
    async ({ host, session }) => {
      await session.expectNoChange(() =>
        expectRefusal(host.createGuestClient(session).send("C", { mode }), "permission_denied"),
      );
    },
  ),

  defineCase("context/cannot-fill-the-queue", { covers: ["CONTEXT-5"], needs }, async ({ host, session }) => {
    const maxQueueDepth = host.capabilities.limits?.maxQueueDepth ?? 0;
    if (maxQueueDepth === 0 || maxQueueDepth > maxTestedQueueDepth)
      throw new SkipError(
        "not_applicable",
        `The agent doesn't declare a limit maxQueueDepth of at most ${maxTestedQueueDepth}.`,
      );
    const fillQueue = async () => {
      for (let index = 0; index < maxQueueDepth; index++) await session.send(`C${index}`, { mode });
    };
    await expectRefusal(fillQueue(), "queue_full");
    await session.runTurn();
  }),

  defineCase(
    "context/crash",
    { covers: ["CONTEXT-1", "CRASH-1"], needs: [...needs, "durable", "restarts"] },
    async ({ host, session }) => {
      const contextMessage = await session.send("C", { mode });
      await host.crashAndRestart();
      expectMessage(await session.submit(contextMessage), { state: "QUEUED" });
      const { openingMessage } = await session.runTurn();
      session.expectTurns([contextMessage, openingMessage]);
    },
  ),
];
