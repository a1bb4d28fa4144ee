import { Agent } from "@earendil-works/pi-agent-core";
import type { Api, Model } from "@earendil-works/pi-ai";
import { anthropicMessagesApi } from "@earendil-works/pi-ai/api/anthropic-messages.lazy";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { openAIResponsesApi } from "@earendil-works/pi-ai/api/openai-responses.lazy";
import { ANTHROPIC_MODELS } from "@earendil-works/pi-ai/providers/anthropic.models";
import { OPENAI_MODELS } from "@earendil-works/pi-ai/providers/openai.models";
import { type PlainAgentOptions, resolveConnection } from "../model-options.js";

const providers = {
  anthropic: { api: "anthropic-messages", createApi: anthropicMessagesApi, catalog: ANTHROPIC_MODELS },
  openai: { api: "openai-responses", createApi: openAIResponsesApi, catalog: OPENAI_MODELS },
  "openai-compatible": { api: "openai-completions", createApi: openAICompletionsApi, catalog: {} },
};

/** Creates a pi agent that has only a model and instructions. pi's model catalog supplies the model's metadata. */
export function createPlainPiAgent({ model: modelOptions, instructions }: PlainAgentOptions): Agent {
  const { provider, id, maxOutputTokens: maxTokens, temperature, reasoning = "none" } = modelOptions;
  const { api, createApi, catalog } = providers[provider];
  const { baseUrl, apiKey } = resolveConnection(modelOptions);
  const model: Model<Api> = {
    id,
    name: id,
    api,
    provider,
    reasoning: reasoning !== "none",
    input: ["text", "image"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    // With a contextWindow of 0, pi does not limit the request size, and the server enforces its own limit.
    contextWindow: 0,
    maxTokens: maxTokens ?? 8192,
    ...(catalog as Record<string, Partial<Model<Api>>>)[id],
    baseUrl,
  };
  return new Agent({
    initialState: {
      model,
      systemPrompt: instructions,
      thinkingLevel: reasoning === "none" ? "off" : reasoning,
    },
    streamFn: (requestModel, context, options) =>
      createApi().streamSimple(requestModel, context, {
        ...options,
        apiKey,
        maxTokens,
        temperature,
      }),
  });
}
