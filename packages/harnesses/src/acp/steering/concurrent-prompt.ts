import type { PromptResponse } from "@agentclientprotocol/sdk";
import type { SteerChannel, SteerContext } from "./channel.js";

/**
 * Steers an agent in which a second `session/prompt` joins the running one, as in opencode.
 *
 * The agent does not acknowledge it. A prompt that arrives just as the agent finishes is stored without an answer,
 * and two that arrive together can be reordered. So steers are sent only while a tool call is open, which
 * guarantees another model request, and at most once for each step.
 */
export function createConcurrentPromptChannel({ run, sendPrompt }: SteerContext): SteerChannel {
  const openCallIds = new Set<string>();
  const steerResponses: Promise<PromptResponse>[] = [];
  /** Defined while the current step can accept a steer. It resolves when the step's last call has finished. */
  let acceptingStep: PromiseWithResolvers<false> | undefined;

  async function forwardSteersDuring(stepEnded: Promise<false>): Promise<void> {
    if (await Promise.race([stepEnded, run.turn.waitForSteer()])) await run.forwardSteers();
  }

  function stopAccepting(): void {
    acceptingStep?.resolve(false);
    acceptingStep = undefined;
  }

  return {
    pullsSteers: true,
    async sendSteer(blocks) {
      if (!acceptingStep) return false;
      stopAccepting();
      const response = sendPrompt(blocks);
      // `waitUntilIdle` reports a rejection.
      response.catch(() => {});
      steerResponses.push(response);
      return true;
    },
    handleUpdate(update) {
      if (update.sessionUpdate !== "tool_call" && update.sessionUpdate !== "tool_call_update") return;
      if (update.status === "completed" || update.status === "failed") {
        openCallIds.delete(update.toolCallId);
        if (openCallIds.size === 0) stopAccepting();
      } else if (update.sessionUpdate === "tool_call" && openCallIds.add(update.toolCallId).size === 1) {
        acceptingStep = Promise.withResolvers();
        void forwardSteersDuring(acceptingStep.promise);
      }
    },
    async waitUntilIdle(response) {
      await Promise.allSettled([response]);
      stopAccepting();
      await Promise.allSettled(steerResponses);
      const [firstResponse, ...laterResponses] = await Promise.all([response, ...steerResponses]);
      return laterResponses.at(-1) ?? firstResponse;
    },
  };
}
