import { Steering } from "@midturn/protocol";
import { type Harness, textMediaTypes } from "@midturn/sdk-server";
import { imageMediaTypes } from "../media-types.js";
import { type ClaudeOptions, createHarness } from "./harness.js";

export type { ClaudeOptions } from "./harness.js";

/**
 * Creates a harness on the Claude Agent SDK that steers through streaming input.
 *
 * @example
 * ```ts
 * const harness = createClaude({ query, folder: "data/claude", options: { env: { ANTHROPIC_API_KEY } } });
 * ```
 */
export function createClaude<Options>(options: ClaudeOptions<Options>): Harness {
  return createHarness(options, {
    capabilities: {
      steering: Steering.NATIVE,
      features: ["extends_turns"],
      steerMediaTypes: [...imageMediaTypes, ...textMediaTypes],
    },
    async steer(run, steers) {
      for (const steer of steers) await run.sendSteer(steer);
      // Claude reads its input queue as soon as the hook returns, so the steers must be queued by then.
      await run.waitUntil(() => !run.receipts.hasProgress("sent"));
      return {};
    },
  });
}
