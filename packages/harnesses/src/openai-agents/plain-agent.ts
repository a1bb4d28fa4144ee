import { Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel } from "@openai/agents";
import OpenAI from "openai";
import { type PlainAgentOptions, resolveConnection } from "../model-options.js";

/**
 * Creates an agent that has only a model and instructions.
 *
 * @throws TypeError if the provider is `anthropic`, for which the SDK has no client.
 */
export function createPlainOpenAiAgent({ model: modelOptions, instructions }: PlainAgentOptions): Agent {
  const { provider, id, maxOutputTokens: maxTokens, temperature, reasoning: effort } = modelOptions;
  if (provider === "anthropic")
    throw new TypeError(
      'openai-agents requires the provider "openai" or "openai-compatible", not "anthropic".',
    );
  const { baseUrl: baseURL, apiKey } = resolveConnection(modelOptions);
  const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
  const ModelClass = provider === "openai" ? OpenAIResponsesModel : OpenAIChatCompletionsModel;
  return new Agent({
    name: id,
    instructions,
    model: new ModelClass(client, id),
    modelSettings: {
      maxTokens,
      temperature,
      reasoning: effort && { effort },
      ...(provider === "openai" && { store: false }),
    },
  });
}
