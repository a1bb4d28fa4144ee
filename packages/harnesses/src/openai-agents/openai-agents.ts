import { type Harness, HarnessError, type TurnContext } from "@midturn/sdk-server";
import {
  createStepHarness,
  type NeedsApproval,
  type StepEngine,
  type StepHarnessOptions,
} from "@midturn/sdk-server/steps";
import {
  Agent,
  type AgentInputItem,
  InputGuardrailTripwireTriggered,
  MaxTurnsExceededError,
  Runner,
} from "@openai/agents";
import { toInputItems } from "./items.js";
import { wrapModel } from "./model.js";
import { wrapAgentTools } from "./tools.js";

/** Options for `createOpenAiAgents`. */
export interface OpenAiAgentsOptions extends StepHarnessOptions {
  /** An agent with function tools only, or a function that returns one for each turn. */
  readonly agent: Agent | ((turn: TurnContext) => Agent | Promise<Agent>);
  /** @defaultValue a `Runner` with `tracingDisabled`, because traces send the conversation to OpenAI */
  readonly runner?: Runner | undefined;
  /** @defaultValue every call of the agent's own tools requires approval */
  readonly needsApproval?: NeedsApproval | undefined;
}

const stepOptions = { maxTurns: 1, toolNotFoundBehavior: "return_error_to_model" } as const;

/**
 * Creates a harness from an agent of the OpenAI Agents SDK. Each step is one run of the SDK, so its guardrails and
 * input filters also apply to steers.
 *
 * @example
 * ```ts
 * const harness = createOpenAiAgents({ agent: new Agent({ name: "Support", tools }) });
 * ```
 */
export function createOpenAiAgents(options: OpenAiAgentsOptions): Harness {
  const { runner = new Runner({ tracingDisabled: true }), needsApproval = () => true } = options;

  async function drive(steps: StepEngine): Promise<void> {
    const sourceAgent = typeof options.agent === "function" ? await options.agent(steps.turn) : options.agent;
    const modelSetting = sourceAgent.model || runner.config.model;
    const model =
      typeof modelSetting === "object"
        ? modelSetting
        : await runner.config.modelProvider.getModel(modelSetting);
    const agent = sourceAgent.clone({
      model: wrapModel(model, steps),
      // A guardrail that ran in parallel could reject a message that is already delivered.
      inputGuardrails: sourceAgent.inputGuardrails.map((guardrail) => ({
        ...guardrail,
        runInParallel: false,
      })),
    });
    wrapAgentTools(agent, steps, needsApproval);
    const toolNames = agent.tools.map(({ name }) => name);
    const target = {
      provider: "openai-agents",
      modelId: sourceAgent.name,
      toolNames,
      supportsToolImages: false,
    };

    steps.setSummaryModel({
      async summarize({ prompt, maxOutputTokens: maxTokens, signal }) {
        const summarizer = new Agent({ name: "summary", model, modelSettings: { maxTokens } });
        const { finalOutput = "", state } = await runner.run(summarizer, prompt, { signal });
        return { text: finalOutput, usage: state.usage };
      },
    });

    /** Runs one model request and its tools. Returns whether the model must read their results. */
    async function runStep(input: AgentInputItem[]): Promise<boolean> {
      try {
        await runner.run(agent, input, { ...stepOptions, signal: steps.turn.signal });
        return false;
      } catch (error) {
        if (error instanceof MaxTurnsExceededError) return Boolean(steps.toolCalls?.length);
        if (error instanceof InputGuardrailTripwireTriggered) {
          const message = `The input guardrail "${error.result.guardrail.name}" rejected the request.`;
          throw new HarnessError("provider_refused", message);
        }
        throw error;
      }
    }

    let shouldContinue = !(await steps.replayToolCalls()) || (await runStep([]));
    while (shouldContinue) {
      await steps.startRequest({ takeSteers: true });
      try {
        shouldContinue = await steps.normalizer.sendRequest(target, await steps.buildPrompt(), ({ prompt }) =>
          runStep(prompt.flatMap(toInputItems)),
        );
      } catch (error) {
        if (steps.toolCalls) throw error;
        return steps.failRequest(error, { toolCalls: [] });
      }
    }
  }

  return createStepHarness(options, { drive });
}
