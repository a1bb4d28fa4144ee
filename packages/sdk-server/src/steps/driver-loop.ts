import { Mode } from "@midturn/protocol";
import { HarnessError } from "../harness.js";
import type { Compactor } from "./compactor.js";
import { needsModelResponse } from "./prompt.js";
import type { StepEngine } from "./step-engine.js";
import type { StepLifecycle } from "./step-lifecycle.js";

/** Calls `drive` until the turn has no more work: again after a steer, a retryable error or a compaction. */
export async function runDriver(
  drive: (steps: StepEngine) => Promise<void>,
  steps: StepEngine,
  lifecycle: StepLifecycle,
  compactor: Compactor | undefined,
): Promise<void> {
  const { turn } = steps;
  const { messages: pendingMessages } = lifecycle.pending;

  async function hasInitialWork(): Promise<boolean> {
    if (lifecycle.resumedCalls.length > 0 || pendingMessages.length > 0) return true;
    const steers = await lifecycle.endStep({ takeSteers: true });
    return steers.length > 0 || needsModelResponse(turn);
  }

  /** Compacts if the latest request overflowed. Returns whether the request should be sent again. */
  async function recoverFromOverflow(): Promise<boolean> {
    const { failure } = lifecycle;
    if (failure?.code !== "context_overflow") return false;
    lifecycle.failure = undefined;
    if (!(await compactor?.recoverFromOverflow(failure, pendingMessages))) throw failure;
    await lifecycle.endStep({ takeSteers: true });
    return true;
  }

  try {
    let hasWork = await hasInitialWork();
    while (hasWork) {
      const previousStepCount = lifecycle.stepCount;
      await drive(steps).catch((error) => {
        // A framework that tries to continue after a final response fails in `startRequest`.
        if (!steps.isFinal && steps.failure?.code !== "context_overflow") throw error;
      });
      turn.signal.throwIfAborted();
      await steps.failRequest(new Error("The response ended early."));
      if (steps.isFinal) return void (await lifecycle.endStep());
      if (await recoverFromOverflow()) continue;
      if (lifecycle.stepCount === previousStepCount)
        throw new HarnessError("provider_refused", "The agent ended without sending a model request.");
      if (await steps.waitForRetry()) continue;
      if (steps.failure) throw steps.failure;
      await lifecycle.endStep({ takeSteers: true });
      hasWork = steps.wasCut || pendingMessages.some(({ mode }) => mode !== Mode.CONTEXT);
    }
    // A context message does not extend a turn whose agent stopped after a tool call.
    if (pendingMessages.length > 0)
      await turn.emit({ type: "returned", messageIds: pendingMessages.map(({ id }) => id) });
  } catch (error) {
    await lifecycle.endStep();
    throw steps.failure ?? error;
  }
}
