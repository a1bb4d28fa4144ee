import type { LanguageModelV4 } from "@ai-sdk/provider";
import { generateSummary, type StepEngine, type SummaryModel } from "@midturn/sdk-server/steps";
import {
  customProvider,
  type LanguageModel,
  type ModelMessage,
  type PrepareStepFunction,
  type streamText,
  type ToolSet,
} from "ai";
import { wrapModel } from "./model.js";
import { reportRejectedCalls, type ToolSettings, wrapTools } from "./tools.js";

/**
 * Adds the conversation, the abort signal and steering to `streamText` options. A `prepareStep` among the options
 * receives the steers in its `messages`.
 */
export type Steerable = <
  Tools extends ToolSet = Record<never, never>,
  Context extends Record<string, unknown> = Record<string, unknown>,
>(
  options: Omit<StreamOptions<Tools, Context>, "prompt" | "messages"> & {
    tools?: Tools;
    runtimeContext?: Context;
  },
) => StreamOptions<Tools, Context>;

type StreamOptions<Tools extends ToolSet, Context extends Record<string, unknown>> = Parameters<
  typeof streamText<Tools, Context>
>[0];

interface UserSettings extends ToolSettings {
  readonly model: LanguageModel;
  readonly abortSignal?: AbortSignal;
  readonly headers?: Record<string, string | undefined>;
  readonly maxRetries?: number;
  readonly prepareStep?: PrepareStepFunction<ToolSet>;
}

/** The default `stopWhen`, which never stops the loop. The host's `maxSteps` limits the number of steps. */
export const shouldStop = (): boolean => false;

/** Creates the `steerable` for one `streamText` call. `wasUsed` returns whether it has prepared a step. */
export function createSteerable(
  steps: StepEngine,
  initialMessages: ModelMessage[],
): { steerable: Steerable; wasUsed(): boolean; abort(): void } {
  const streamAbortController = new AbortController();
  let wasUsed = false;

  function steerable(settings: UserSettings) {
    steps.maxRetries = settings.maxRetries ?? steps.maxRetries;
    const prepareStep: PrepareStepFunction<ToolSet> = async (step) => {
      wasUsed = true;
      steps.setSummaryModel(createSummaryModel(settings, step));
      await reportRejectedCalls(steps, step.steps.at(-1));
      const steers = await steps.takeSteers();
      // The AI SDK's text for an error differs from the stored result, which would invalidate the prompt cache.
      const hasToolError = step.steps.at(-1)?.content.some(({ type }) => type === "tool-error");
      const messages =
        steps.isHistoryStale || hasToolError ? await steps.buildPrompt() : [...step.messages, ...steers];
      const overrides = await settings.prepareStep?.({ ...step, messages });
      const model = resolveModel(overrides?.model ?? step.model);
      return {
        ...overrides,
        messages: overrides?.messages ?? messages,
        model: wrapModel(model, steps, () => streamAbortController.abort()),
      };
    };

    return {
      stopWhen: shouldStop,
      // The default handler prints the error, which contains the conversation. The host reports the failure.
      onError() {},
      ...settings,
      ...wrapTools(steps, settings),
      // The engine retries, also after errors that the AI SDK does not retry.
      maxRetries: 0,
      prompt: undefined,
      messages: initialMessages,
      abortSignal: AbortSignal.any(
        [steps.turn.signal, streamAbortController.signal, settings.abortSignal ?? []].flat(),
      ),
      prepareStep,
    };
  }

  return {
    steerable: steerable as unknown as Steerable,
    wasUsed: () => wasUsed,
    abort: () => streamAbortController.abort(),
  };
}

/** Creates the summary model. Its requests pass through `prepareStep`, so that redaction also applies to them. */
function createSummaryModel(
  settings: UserSettings,
  step: Parameters<PrepareStepFunction<ToolSet>>[0],
): SummaryModel {
  const { provider, modelId } = resolveModel(step.model);
  return {
    id: `${provider} ${modelId}`,
    async summarize(request) {
      const messages: ModelMessage[] = [{ role: "user", content: [{ type: "text", text: request.prompt }] }];
      const overrides = await settings.prepareStep?.({ ...step, messages });
      const prompt = (overrides?.messages ?? messages)
        .flatMap(({ content }) =>
          typeof content === "string"
            ? content
            : content.flatMap((part) => (part.type === "text" ? part.text : [])),
        )
        .join("\n\n");
      const model = resolveModel(overrides?.model ?? step.model);
      return generateSummary(model, { ...request, prompt }, { headers: settings.headers });
    },
  };
}

/** Converts a model id, or a model of an earlier specification version, to a current model. */
function resolveModel(model: LanguageModel): LanguageModelV4 {
  return customProvider({ languageModels: { model } }).languageModel("model");
}
