import { ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { isStepCount, ToolLoopAgent, tool } from "ai";
import { expect, it, vi } from "vitest";
import { z } from "zod";
import {
  answerApproval,
  callTools,
  formatConversation,
  models,
  startAgent,
} from "../../../../test/steps/testing/agent-host.js";
import { createAiSdk } from "./index.js";

const createTool = (fields) =>
  tool({ inputSchema: z.object({}), execute: async () => "archived", ...fields });
const createCall = (name) => ({ name, arguments: {} });

async function startTurn(settings) {
  const fixture = await startAgent(({ modelUrl }) =>
    createAiSdk({ agent: new ToolLoopAgent({ model: models.compatible(modelUrl), ...settings }) }),
  );
  await fixture.host.send("open");
  return fixture;
}

it("preserves the agent's prepareCall, prepareStep, stopWhen and callbacks", async () => {
  const [prepareStep, onStepEnd] = [vi.fn(), vi.fn()];
  const tools = { archive: createTool({ needsApproval: false }) };
  const prepareCall = (options) => ({ ...options, tools, instructions: "Be brief." });
  const { host, model } = await startTurn({ prepareCall, prepareStep, onStepEnd, stopWhen: isStepCount(2) });
  const firstRequest = await model.nextRequest();
  expect(firstRequest.items[0]).toMatchObject({ type: "system", text: "Be brief." });
  await host.send("steer");
  firstRequest.toolCall(createCall("archive"));
  firstRequest.finish();
  await callTools(model, createCall("archive"));

  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  expect(model.requests).toHaveLength(2);
  expect(onStepEnd).toHaveBeenCalledTimes(2);
  expect(prepareStep.mock.calls[1][0].messages.at(-1)).toMatchObject({
    role: "user",
    content: [{ text: "steer" }],
  });
});

it("follows toolApproval, and requests approval for the status user-approval", async () => {
  const execute = vi.fn();
  const { host, model } = await startTurn({
    tools: {
      allowed: createTool(),
      denied: createTool({ execute }),
      gated: createTool({ needsApproval: false }),
    },
    toolApproval: {
      allowed: "approved",
      denied: { type: "denied", reason: "Not today." },
      gated: () => "user-approval",
    },
  });
  await callTools(model, createCall("allowed"), createCall("denied"), createCall("gated"));
  expect(await host.waitForEvent("approvalRequested")).toMatchObject({ call: { name: "gated" } });
  await answerApproval(host, { approved: true });
  await model.nextRequest();
  expect(await host.waitForEvent("toolResult", 3)).toMatchObject({
    outcome: ToolOutcome.ERROR,
    output: "Not today.",
  });
  expect(execute).not.toHaveBeenCalled();
});

it("reports an error result for a tool that has no execute function", async () => {
  const { host, model } = await startTurn({ tools: { archive: createTool({ execute: undefined }) } });
  await callTools(model, createCall("archive"));
  await host.waitForEvent("turnEnded");
  await host.send("next");
  expect(formatConversation(await model.nextRequest()).slice(2)).toEqual([
    "tool_result: The agent did not run this tool.",
    "user_text: next",
  ]);
});

it("reports each of the AI SDK's retries as a step", async () => {
  const { host, model } = await startTurn({ maxRetries: 1 });
  (await model.nextRequest()).fail(429, { retryAfter: 0 });
  (await model.nextRequest()).reply("Done.");
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  expect(await host.getMessage("open")).toMatchObject({ step: 2 });
});

it("fails the turn when the agent's timeout expires", async () => {
  const { host } = await startTurn({ timeout: 50 });
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.FAILED });
  expect(await host.describeQueue()).toEqual(["open HELD"]);
});
