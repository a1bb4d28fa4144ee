import { ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { expect, it } from "vitest";
import {
  callTools,
  createModelOptions,
  formatConversation,
  startAgent,
} from "../../../../test/steps/testing/agent-host.js";
import { createPi, createPlainPiAgent } from "./index.js";

async function startTurn(hooks) {
  const fixture = await startAgent((provider) =>
    createPi({
      agent: () =>
        Object.assign(
          createPlainPiAgent({ model: createModelOptions(provider), instructions: "Be brief." }),
          hooks,
        ),
      mcpServers: { work: { url: provider.mcpUrl, approval: "never" } },
    }),
  );
  await fixture.host.send("open");
  return fixture;
}

it("sends a steer that remained in pi's queue exactly once, before a later message", async () => {
  const { host, model } = await startTurn({ finishTurn: () => ({ action: "end" }) });
  const run = await (await callTools(model, {}))[0].started();
  await host.send("unread");
  run.release("12 tickets");
  const secondRequest = await model.nextRequest();
  expect(secondRequest.items[0]).toMatchObject({ type: "system", text: "Be brief." });
  secondRequest.reply("Done.");
  await host.waitForEvent("turnEnded");

  await host.send("later");
  expect(formatConversation(await model.nextRequest()).slice(2)).toEqual([
    "tool_result: 12 tickets",
    "user_text: unread",
    "assistant_text: Done.",
    "user_text: later",
  ]);
});

it("preserves the agent's beforeToolCall hook", async () => {
  const { host, model } = await startTurn({
    beforeToolCall: async () => ({ block: true, reason: "Not today." }),
  });
  await callTools(model, {});
  expect(await host.waitForEvent("toolResult")).toMatchObject({
    outcome: ToolOutcome.ERROR,
    output: "Not today.",
  });
  expect(model.toolRuns).toEqual([]);
});

it("fails the turn, and holds the message, when a hook throws", async () => {
  const { host } = await startTurn({ transformContext: () => Promise.reject(new Error("A secret")) });
  expect(await host.waitForEvent("turnEnded")).toMatchObject({
    reason: TurnEndReason.FAILED,
    failure: { code: "harness_error" },
  });
  expect(await host.describeQueue()).toEqual(["open HELD"]);
});

it("delivers a steer after a tool result whose details are cyclic", async () => {
  const details = {};
  details.self = details;
  const { host, model } = await startTurn({ afterToolCall: async () => ({ details }) });
  const run = await (await callTools(model, {}))[0].started();
  await host.send("steer");
  run.release("12 tickets");
  expect((await model.nextRequest()).userTexts).toEqual(["open", "steer"]);
});
