import { EventSchema } from "@ag-ui/core/schemas";
import { Receipt, Steering, StepOutcome, ToolOutcome, textOf } from "@midturn/protocol";
import { HarnessError } from "@midturn/sdk-server";
import { expect, it, onTestFinished } from "vitest";
import { startHost } from "../../../sdk-server/src/testing/test-host.js";
import { createClient } from "../index.js";
import { MidturnAgent } from "./index.js";

const capabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.HISTORY,
  options: { model: { choices: ["small", "large"] } },
  features: ["reports_steps", "approvals", "input_requests", "rewind", "history_import"],
};
const createDeliveredReport = (messages) => ({ type: "delivered", messageIds: messages.map(({ id }) => id) });
const toolCall = { type: "toolCall", id: "c", name: "find", arguments: "{}" };
const createToolResultReport = (output) => ({
  type: "toolResult",
  callId: "c",
  outcome: ToolOutcome.OK,
  output,
});
const stepBoundaryReports = [{ type: "stepEnded" }, { type: "stepStarted" }];
const describeMessages = ({ messages }) =>
  messages.map(({ role, content, toolCalls }) => `${role}: ${content ?? toolCalls[0].function.name}`);

/** Starts a host whose turns call `run` in an open step. AG-UI's own schema validates every event. */
async function startAgentHost(run) {
  const harness = {
    capabilities,
    run: (turn) =>
      turn.emit({ type: "stepStarted" }, createDeliveredReport(turn.input)).then(() => run(turn)),
  };
  const { url } = await startHost({ harness });
  return (config = {}) => {
    const agent = new MidturnAgent({
      client: createClient({ url, token: "owner" }),
      threadId: "thread",
      ...config,
    }).clone();
    const events = [];
    agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
    onTestFinished(() => void events.map((event) => EventSchema.parse(event)));
    function sendMessage(content, parameters) {
      agent.addMessage({ id: content, role: "user", content });
      return agent.runAgent(parameters);
    }
    return { agent, sendMessage, getLastEvent: () => events.at(-1) };
  };
}

it("steers with a run that arrives during a turn, and removes a discarded step", async () => {
  const createAgent = await startAgentHost(async (turn) => {
    await turn.emit({ type: "text", text: "lost" });
    await turn.waitForSteer();
    await turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED }, { type: "stepStarted" });
    await turn.emit(
      { type: "reasoning", text: "hm" },
      toolCall,
      createToolResultReport("found"),
      ...stepBoundaryReports,
    );
    await turn.emit(
      createDeliveredReport(await turn.take()),
      { type: "text", text: "Done." },
      { type: "data", name: "weather", value: 3 },
    );
  });
  const { agent, sendMessage } = createAgent();
  const firstRun = sendMessage("open");
  await expect.poll(() => describeMessages(agent)).toContain("assistant: lost");
  await Promise.all([firstRun, sendMessage("steer")]);

  const expected = [
    "user: open",
    "reasoning: hm",
    "assistant: find",
    "tool: found",
    "user: steer",
    "assistant: Done.",
  ];
  expect(describeMessages(agent)).toEqual(expected);
  const { agent: laterAgent } = createAgent();
  await laterAgent.connectAgent();
  expect(describeMessages(laterAgent)).toEqual(expected);
});

it("interrupts for an approval and a question, and waits for a client-side tool", async () => {
  const schema = { type: "string", enum: ["red", "blue"] };
  const { agent, sendMessage, getLastEvent } = (
    await startAgentHost(async (turn) => {
      await turn.emit(toolCall);
      const isApproved = await turn.approve("c");
      const answer = await turn.requestInput("c", { prompt: "Which color?", schema });
      const result = await turn.requestInput("c", { schema: {} });
      await turn.emit(createToolResultReport("done"), ...stepBoundaryReports, {
        type: "text",
        text: `${isApproved} ${answer.value} ${result.value.count}`,
      });
    })
  )();
  const resumeRun = (payload) =>
    agent.runAgent({ resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload }] });
  await sendMessage("open");
  await resumeRun({ approved: true });
  expect(agent.pendingInterrupts).toMatchObject([{ message: "Which color?", responseSchema: schema }]);
  await resumeRun("blue");
  const [toolCallId] = getLastEvent().outcome.pendingToolCallIds;
  agent.addMessage({ id: "result", role: "tool", toolCallId, content: '{"count":2}' });
  await agent.runAgent();
  expect(describeMessages(agent)).toEqual([
    "user: open",
    "assistant: find",
    "tool: done",
    "assistant: true blue 2",
  ]);
});

it("imports the initial messages, and regenerates with the options in forwardedProps", async () => {
  const createAgent = await startAgentHost((turn) =>
    turn.emit({ type: "text", text: `${turn.options.model} ${textOf(turn.input[0])}` }),
  );
  const initialMessages = [
    { id: "old", role: "user", content: "earlier" },
    { id: "reply", role: "assistant", content: "Reply." },
  ];
  const { agent, sendMessage } = createAgent({ initialMessages });
  await sendMessage("open");
  agent.setMessages(agent.messages.slice(0, -1));
  await agent.runAgent({ forwardedProps: { model: "large" } });
  expect(describeMessages(agent)).toEqual([
    "user: earlier",
    "assistant: Reply.",
    "user: open",
    "assistant: large open",
  ]);
});

it("ends a run as cancelled after abortRun, and with an error after a failure", async () => {
  const { agent, sendMessage, getLastEvent } = (
    await startAgentHost(async (turn) => {
      if (textOf(turn.input[0]) === "fail") throw new HarnessError("provider_refused", "No credit.");
      await turn.emit({ type: "text", text: "So far" });
      await turn.waitForSteer();
    })
  )();
  const run = sendMessage("open");
  await expect.poll(() => describeMessages(agent)).toContain("assistant: So far");
  agent.abortRun();
  await run;
  expect(getLastEvent()).toMatchObject({ type: "RUN_FINISHED", outcome: { type: "cancelled" } });

  await sendMessage("fail");
  expect(getLastEvent()).toMatchObject({ type: "RUN_ERROR", code: "provider_refused" });
});

it("keeps a refused message visible, and sends later ones", async () => {
  const { agent, sendMessage, getLastEvent } = (
    await startAgentHost((turn) => turn.emit({ type: "text", text: "Done." }))
  )();
  const image = { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } };
  agent.addMessage({ id: "refused", role: "user", content: [{ type: "text", text: "look" }, image] });
  await agent.runAgent();
  expect(getLastEvent()).toMatchObject({ type: "RUN_ERROR", code: "feature_unsupported" });
  await sendMessage("next");
  expect(describeMessages(agent)).toEqual([
    "user: next",
    "assistant: Done.",
    expect.stringContaining("user: look"),
  ]);
});
