import { isContextMessage, Steering, textOf, type UserMessage } from "@midturn/protocol";
import type { Harness } from "@midturn/sdk-server";
import { type ClaudeOptions, createHarness } from "../claude/harness.js";
import type { ClaudeRun } from "../claude/run.js";
import type { HookOutput } from "../claude/sdk.js";

export type { ClaudeOptions } from "../claude/harness.js";

/**
 * Creates a harness on the Claude Agent SDK that steers through the `PostToolBatch` hook. A steer falls back if the
 * turn has no further tool call.
 */
export function createClaudeHook<Options>(options: ClaudeOptions<Options>): Harness {
  return createHarness(options, {
    capabilities: { steering: Steering.EMULATED, steerMediaTypes: [] },
    // Otherwise newer models receive hook context, which here is user text, in the system role.
    env: { CLAUDE_CODE_MODEL_CAPABILITIES: "-mid_conv_system" },
    steer: sendSteersAsContext,
  });
}

async function sendSteersAsContext(run: ClaudeRun, steers: readonly UserMessage[]): Promise<HookOutput> {
  const additionalContext = steers
    .map(
      (steer) =>
        (isContextMessage(steer) ? "" : "The user sent this message while you were working:\n") +
        textOf(steer),
    )
    .join("\n\n");
  if (isAlteredByClaude(additionalContext)) {
    await run.turn.emit({ type: "returned", messageIds: steers.map(({ id }) => id) });
    return {};
  }
  // Hook context has no lifecycle frames. It is always part of the next request.
  run.receipts.trackMessages(steers, "started");
  return { hookSpecificOutput: { hookEventName: "PostToolBatch", additionalContext } };
}

/** Claude truncates long context, and escapes the `system-reminder` tag that it wraps context in. */
function isAlteredByClaude(context: string): boolean {
  return context.length > 10_000 || /system-reminder/i.test(context);
}
