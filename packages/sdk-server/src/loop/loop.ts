import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import type { LanguageModel, ToolSet } from "ai";
import type { Harness, TurnContext } from "../harness.js";
import {
  createStepHarness,
  generateSummary,
  type PerTurn,
  resolvePerTurn,
  type StepEngine,
  type StepHarnessOptions,
  streamModelResponse,
} from "../steps/index.js";
import { importAi } from "../steps/tools/peers.js";

const { wrapLanguageModel } = await importAi();

/** The call options that `loop` passes to the model with every request. */
export type LoopSettings = Pick<
  LanguageModelV4CallOptions,
  "maxOutputTokens" | "temperature" | "topP" | "reasoning" | "headers" | "providerOptions"
>;

/** Options for `createLoop`. A function of the turn is called when the turn starts or resumes. */
export interface LoopOptions extends StepHarnessOptions {
  /** Any AI SDK language model, such as `anthropic("claude-sonnet-5-6")`. */
  readonly model: PerTurn<Exclude<LanguageModel, string>>;
  /** The system prompt. @defaultValue none */
  readonly instructions?: PerTurn<string | undefined>;
  /**
   * AI SDK tools. Each requires approval unless its `needsApproval` is or returns `false`. A client runs a tool that
   * has no `execute`, by default without approval. @defaultValue none
   */
  readonly tools?: PerTurn<ToolSet | undefined>;
  /** Passed to the model with every request. @defaultValue none */
  readonly settings?: PerTurn<LoopSettings | undefined>;
}

interface TurnSetup {
  readonly model: LanguageModelV4;
  readonly instructions: string | undefined;
  readonly settings: LoopSettings | undefined;
}

/**
 * Creates the reference harness: a tool-using agent with native steering and exact receipts.
 *
 * @example
 * ```ts
 * const harness = createLoop({ model: anthropic("claude-sonnet-5-6"), instructions: "Be brief." });
 * ```
 */
export function createLoop(options: LoopOptions): Harness {
  const setups = new WeakMap<TurnContext, Promise<TurnSetup>>();

  async function resolveSetup(turn: TurnContext): Promise<TurnSetup> {
    const model = await resolvePerTurn(options.model, turn);
    return {
      // Wrapping upgrades a model of an earlier specification version to the current one.
      model: wrapLanguageModel({ model, middleware: { specificationVersion: "v4" } }),
      instructions: await resolvePerTurn(options.instructions, turn),
      settings: await resolvePerTurn(options.settings, turn),
    };
  }

  async function drive(steps: StepEngine): Promise<void> {
    const setup = await setups.getOrInsertComputed(steps.turn, resolveSetup);
    const { model, settings } = setup;
    steps.setSummaryModel({
      id: `${model.provider} ${model.modelId}`,
      summarize: (request) => generateSummary(model, request, { headers: settings?.headers }),
    });
    if (await steps.replayToolCalls()) await steps.runToolCalls();
    while (true) {
      await sendRequest(steps, setup);
      if (steps.wasCut) continue;
      if (!steps.toolCalls?.length) return;
      await steps.runToolCalls();
    }
  }

  async function sendRequest(steps: StepEngine, { model, instructions, settings }: TurnSetup): Promise<void> {
    await steps.startRequest({ takeSteers: true });
    const prompt = await steps.buildPrompt({ instructions });
    try {
      const callOptions = { ...settings, prompt, tools: steps.tools.definitions };
      for await (const _ of (await streamModelResponse(steps, model, callOptions)).parts);
    } catch (error) {
      if (!steps.failure && !steps.wasCut) throw error;
    }
    steps.turn.signal.throwIfAborted();
  }

  return createStepHarness(options, { drive, tools: options.tools });
}
