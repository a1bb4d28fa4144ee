import type { PromptBlock } from "../../stdio/input.js";
import type { SteerChannel, SteerContext } from "./channel.js";

/**
 * Steers an agent that requests `craft/drainMidTurnQueue` after its tool results, as Qwen Code does. Until then, a
 * steer stays with the host, where it can be edited or withdrawn.
 */
export function createDrainChannel({ run }: SteerContext): SteerChannel {
  /** Defined while a drain request is being answered. */
  let drainedBlocks: PromptBlock[] | undefined;
  let hasDenial = false;
  return {
    pullsSteers: true,
    sendSteer: async (blocks) => drainedBlocks?.push(...blocks) !== undefined,
    handleDenial() {
      hasDenial = true;
    },
    async drainSteers() {
      // After a denial, the agent drains the queue into its history and ends the prompt without a model request.
      if (hasDenial || run.isAborted) return [];
      const blocks: PromptBlock[] = [];
      drainedBlocks = blocks;
      await run.forwardSteers();
      drainedBlocks = undefined;
      return blocks;
    },
  };
}
