import { describeOutcome } from "./outcome.js";

/**
 * @typedef {object} Conversation The result of a driver's `open(journal)`.
 * @property {(text: string) => Promise<void>} prompt Starts a turn.
 * @property {(text: string) => Promise<void>} steer Resolves once the harness has acknowledged or rejected it.
 * @property {() => Promise<void>} abort
 * @property {() => Promise<void>} waitUntilIdle Resolves once the harness reports that it is idle.
 * @property {() => Promise<void>} [close]
 */

/** Each scenario starts while the model's first request is pending. */
export const scenarios = {
  async "During a tool"({ startTool, steer }) {
    const run = await startTool();
    await steer();
    run.release("12 tickets");
  },
  async "During the final answer"({ firstRequest, beginAnswer, steer }) {
    await beginAnswer();
    await steer();
    if (firstRequest.isOpen) firstRequest.finish();
  },
  async "Just after the end"({ firstRequest, beginAnswer, conversation, steer }) {
    await beginAnswer();
    firstRequest.finish();
    await conversation.waitUntilIdle();
    await steer();
  },
  async "During a tool, then an abort"({ startTool, conversation, steer }) {
    await startTool();
    await steer();
    await conversation.abort();
  },
  async "Two during a tool"({ startTool, steer }) {
    const run = await startTool();
    await steer();
    await steer();
    run.release("12 tickets");
  },
};

const barrier = "BARRIER: what is left?";

/** Runs a scenario in a new conversation, and describes what happened to its steers. */
export async function runScenario(scenario, conversation, journal, model) {
  const getAnswerText = (request) => `Answer ${model.requests.indexOf(request)}.`;
  const steers = [];
  await conversation.prompt(`Tidy the tickets. ${model.marker}`);
  const firstRequest = await model.nextRequest();
  model.respondWith((request) => request.reply(getAnswerText(request)));

  await scenario({
    conversation,
    firstRequest,
    async beginAnswer() {
      firstRequest.text(getAnswerText(firstRequest));
      await journal.waitUntil(() => journal.findTurnIndex(getAnswerText(firstRequest)) >= 0);
    },
    startTool() {
      // The certify setups offer the tool twice. The copy on the `asking` server requires approval.
      const call = firstRequest.toolCall({
        name: firstRequest.tools.find((name) => /^(?!.*asking).*scripted_tool/.test(name)),
      });
      firstRequest.finish();
      return call.started();
    },
    steer() {
      steers.push(`STEER-${steers.length + 1}: skip the closed ones ${model.marker}`);
      return conversation.steer(steers.at(-1));
    },
  });
  await conversation.waitUntilIdle();

  // One more prompt flushes any input that the harness has buffered, so no timer is needed.
  await conversation.prompt(barrier);
  await model.waitForRequest(barrier);
  await conversation.waitUntilIdle();
  await conversation.close?.();
  if (model.refusals.length > 0) throw new Error(`The provider refused: ${model.refusals[0].message}`);
  const findTurnIndex = (request) => journal.findTurnIndex(getAnswerText(request));
  return describeOutcome({
    steers,
    barrier,
    requests: model.requests,
    findTurnIndex,
    steerStatuses: journal.steerStatuses,
  });
}
