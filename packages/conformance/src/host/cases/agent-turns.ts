import { defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { expectEqual, expectThat } from "../kit/expect.js";
import type { ModelExchange } from "../kit/model-exchange.js";
import type { TestSession } from "../kit/session.js";
import { SkipError } from "../kit/skip.js";

const needs = ["agent_turns", "tools"] as const;

/** A host under certification requests a turn when the scripted tool's output contains this text. */
const turnRequestText = "midturn:request-turn";

/** Responds to `exchange` with a tool call that requests a turn, and returns the next model request. */
async function requestTurn(session: TestSession, exchange: ModelExchange): Promise<ModelExchange> {
  const tool = await exchange.startTool();
  await tool.release(`${tool.output.token} ${turnRequestText}`);
  return session.model.nextRequest();
}

/**
 * Runs a turn that requests an agent turn, and blocks the agent turn in its first model request.
 *
 * @throws SkipError if no turn follows.
 */
async function startAgentTurn(session: TestSession): Promise<{ id: string; answer: ModelExchange }> {
  const requestingTurn = await session.startTurnHeldInRequest();
  (await requestTurn(session, requestingTurn.answer)).reply();
  await session.ends(requestingTurn, "COMPLETED");
  const { turn } = await session.takeSnapshot();
  if (!turn)
    throw new SkipError(
      "not_run",
      `The agent requests no turn when a tool's output contains ${turnRequestText}.`,
    );
  expectEqual(
    [turn.messageIds, turn.sender],
    [[], requestingTurn.openingMessage.latest.sender],
    "the message_ids and the sender of the agent's turn",
  );
  return { id: turn.id, answer: await session.model.nextRequest() };
}

/** Asserts that no agent turn follows `turn`. If `allowsLast` is true, the last turn may be an agent turn. */
function expectNoAgentTurnAfter(session: TestSession, turn: { id: string }, allowsLast: boolean): void {
  const turns = session.log.getEvents("turnStarted");
  const laterTurns = turns.slice(turns.findIndex(({ turnId }) => turnId === turn.id) + 1);
  const messageIds = laterTurns.map(({ value }) => value.messageIds);
  expectThat(
    messageIds.slice(0, allowsLast ? -1 : undefined).every((ids) => ids.length > 0),
    allowsLast ? "at most one agent turn, after the queued message" : "no agent turn",
    `turns opened by ${formatValue(messageIds)}`,
  );
}

/** Turns that the agent starts by itself. */
export const agentTurnCases: HostCase[] = [
  defineCase(
    "agent-turn/is-queued-behind-and-stopped",
    { covers: ["AGENT-1"], needs },
    async ({ session }) => {
      const turn = await startAgentTurn(session);
      await session.waitForText(turn.answer.streamToken());
      const queuedMessage = await session.send("Q");
      await session.expectStored(queuedMessage, { state: "QUEUED" });
      await session.stop(turn);
      await turn.answer.aborted();
      await session.ends(turn, "STOPPED");
      await session.expectStored(queuedMessage, { state: "HELD", reason: "turn_stopped" });
    },
  ),

  defineCase(
    "agent-turn/is-steered",
    { covers: ["AGENT-1"], needs: [...needs, "native steering"] },
    async ({ session }) => {
      const turn = await startAgentTurn(session);
      const tool = await turn.answer.startTool();
      const steer = await session.steer("S");
      await tool.release();
      await session.nextRequestWith(steer);
      await session.runUntilIdle();
      await session.expectStored(steer, { state: "DELIVERED", turnId: turn.id });
    },
  ),

  defineCase(
    "agent-turn/requests-merge-behind-messages",
    { covers: ["AGENT-2"], needs },
    async ({ session }) => {
      const turn = await startAgentTurn(session);
      await requestTurn(session, await requestTurn(session, turn.answer));
      const queuedMessage = await session.send("Q");
      await session.runUntilIdle();
      session.expectDelivered(queuedMessage);
      expectNoAgentTurnAfter(session, turn, true);
    },
  ),

  defineCase("agent-turn/stop-drops-a-request", { covers: ["AGENT-2"], needs }, async ({ session }) => {
    const turn = await startAgentTurn(session);
    await requestTurn(session, turn.answer);
    await session.stop(turn);
    await session.ends(turn, "STOPPED");
    await session.runTurn();
    expectNoAgentTurnAfter(session, turn, false);
  }),
];
