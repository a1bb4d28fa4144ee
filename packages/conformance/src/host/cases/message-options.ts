import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectRefusal } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";

const needs = ["message_options"] as const;

/** Returns the default and a second choice of one option. Skips the case if no option has two choices. */
function getOptionChoicesOrSkip({ capabilities }: TestHost) {
  const { name = "", choices: [defaultChoice = "", otherChoice] = [] } =
    capabilities.options.find(({ choices }) => choices.length > 1) ?? {};
  if (otherChoice === undefined)
    throw new SkipError("not_applicable", "The agent declares no option with two choices.");
  return { defaultOptions: { [name]: defaultChoice }, options: { [name]: otherChoice } };
}

/** Per-message options. The invariants check the options of every message and turn. */
export const messageOptionCases: HostCase[] = [
  defineCase("option/invalid", { covers: ["OPTION-1"], needs }, async ({ host, session }) => {
    const invalidOptions = [
      { x_unknown_option: "a" },
      ...host.capabilities.options.map(({ name }) => ({ [name]: "x_unknown_choice" })),
    ];
    await session.expectNoChange(async () => {
      for (const options of invalidOptions)
        await expectRefusal(session.send("A", { options }), "invalid_request");
    });
  }),

  defineCase("option/duplicate", { covers: ["OPTION-1", "ADMIT-3"], needs }, async ({ host, session }) => {
    const { options, defaultOptions } = getOptionChoicesOrSkip(host);
    const { openingMessage } = await session.runTurn({ options });
    await session.expectNoChange(async () => {
      await session.submit(openingMessage);
      await expectRefusal(
        session.send(openingMessage.id, { options: defaultOptions, content: () => [openingMessage.text] }),
        "message_conflict",
      );
    });
  }),

  defineCase(
    "option/different-options-never-share-a-turn",
    { covers: ["OPTION-2"], needs },
    async ({ host, session }) => {
      const { options } = getOptionChoicesOrSkip(host);
      const endedTurn = await session.runTurn();
      const turn = await session.start();
      // Each steer targets an ended turn, so it falls back to the FRONT group, whose messages are normally batched.
      const firstSteer = await session.steer("A", { turn: endedTurn, options });
      const secondSteer = await session.steer("B", { turn: endedTurn });
      await session.stop(turn);
      if (host.hasFeature("queue_editing"))
        await session.updateMessage(firstSteer, change.edit(session.createText("edit").text));
      await session.ends(turn, "STOPPED");
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      session.expectTurns([firstSteer], [secondSteer]);
    },
  ),

  defineCase(
    "option/steer-falls-back",
    { covers: ["OPTION-3"], needs: [...needs, "steering"] },
    async ({ host, session }) => {
      const { options, defaultOptions } = getOptionChoicesOrSkip(host);
      const turn = await session.start();
      expectMessage((await session.steer("S1", { options: defaultOptions })).ack, {
        state: ["STEERING", "PROCESSING"],
      });
      const steer = await session.steer("S2", { turn, options });
      expectMessage(steer.ack, { state: "QUEUED", fallbackReason: "options_differ" });
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], [steer]);
    },
  ),

  defineCase(
    "option/crash",
    { covers: ["OPTION-2", "CRASH-1"], needs: [...needs, "durable", "restarts", "resumes_turns"] },
    async ({ host, session, model }) => {
      const { options } = getOptionChoicesOrSkip(host);
      const turn = await session.start({ options });
      const queued = await session.send("Q", { options });
      await host.crashAndRestart();
      await session.runUntilIdle();
      session.expectTurns([turn.openingMessage], [queued]);
      // An option such as `model` is visible in the request. Equal options must select the same model.
      const modelNames = model.exchanges.map(({ request }) => request.json.model);
      if ("model" in options)
        expectEqual(
          modelNames,
          modelNames.map(() => modelNames[0]),
          "the model of each request",
        );
    },
  ),
];
