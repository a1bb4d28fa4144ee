import type { Harness, TurnContext } from "@midturn/sdk-server";
import {
  createStepHarness,
  type PerTurn,
  resolvePerTurn,
  type StepEngine,
  type StepHarnessOptions,
} from "@midturn/sdk-server/steps";
import { type ModelMessage, type StepResult, ToolLoopAgent, type ToolSet } from "ai";
import { createSteerable, type Steerable, shouldStop } from "./steerable.js";
import { reportRejectedCalls } from "./tools.js";

/** The part of `streamText`'s result that the harness reads. */
interface StreamResult {
  readonly stream: AsyncIterable<{ readonly type: string; readonly error?: unknown }>;
  readonly steps: PromiseLike<readonly Pick<StepResult<ToolSet>, "content">[]>;
}

type StreamFunction = (steerable: Steerable, turn: TurnContext) => StreamResult | PromiseLike<StreamResult>;

/** Options for `createAiSdk`: an agent, or a function that calls `streamText`. */
export type AiSdkOptions = StepHarnessOptions &
  (
    | {
        /** A `ToolLoopAgent` that needs no call options, or a function that returns one for a turn. */
        readonly agent: PerTurn<{ readonly settings: object }>;
      }
    | {
        /** Returns `streamText(steerable({ model, tools, … }))`. It can be called several times in a turn. */
        readonly stream: StreamFunction;
      }
  );

/**
 * Creates a harness from the AI SDK's tool loop. Tools require approval unless `toolApproval` or their
 * `needsApproval` exempts them.
 *
 * @example
 * ```ts
 * const harness = createAiSdk({ agent: new ToolLoopAgent({ model, tools }) });
 * ```
 */
export function createAiSdk(options: AiSdkOptions): Harness {
  async function drive(steps: StepEngine): Promise<void> {
    const stream =
      "stream" in options
        ? options.stream
        : toStreamFunction((await resolvePerTurn(options.agent, steps.turn)) as ToolLoopAgent);
    const { steerable, wasUsed, abort } = createSteerable(steps, await steps.buildPrompt());
    const result = await stream(steerable, steps.turn);
    for await (const part of result.stream) {
      if (steps.wasCut && (part.type === "abort" || part.type === "error")) return;
      if (part.type === "abort") throw new Error("streamText was aborted by its own abortSignal or timeout.");
      if (part.type === "error" && steps.failure) return abort();
      if (part.type === "error") throw part.error;
    }
    if (!wasUsed()) throw new Error("The options of streamText must come from steerable().");
    await reportRejectedCalls(steps, (await result.steps).at(-1));
  }

  return createStepHarness(options, { drive });
}

function toStreamFunction({ settings }: ToolLoopAgent): StreamFunction {
  return (steerable) => {
    // An agent's settings are `streamText` options, but its callbacks and signal do not pass through `prepareCall`.
    const addSteering = steerable as unknown as <Call>(
      call: Call,
    ) => Call & { messages: ModelMessage[]; abortSignal: AbortSignal };
    const { messages, abortSignal, onError } = addSteering(settings);
    const agent = new ToolLoopAgent<never>({
      stopWhen: shouldStop,
      ...settings,
      onError,
      prepareCall: async (call) => addSteering((await settings.prepareCall?.(call)) ?? call),
    });
    return agent.stream({ messages, abortSignal });
  };
}
