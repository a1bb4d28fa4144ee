import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { createAgent } from "langchain";
import { type PlainAgentOptions, resolveConnection } from "../model-options.js";
import type { LangChainOptions } from "./langchain.js";
import { steeringMiddleware } from "./middleware.js";

/**
 * Creates a steerable agent that has only a model and instructions. It imports the provider's package on demand.
 *
 * @param options - With `deep` (default: `false`), the agent is a deep agent, which requires `deepagents`.
 */
export async function createPlainLangChainAgent(
  options: PlainAgentOptions & { readonly deep?: boolean | undefined },
): Promise<LangChainOptions["agent"]> {
  const model = await createChatModel(options);
  const params = { model, systemPrompt: options.instructions, middleware: [steeringMiddleware()] };
  return options.deep ? (await import("deepagents")).createDeepAgent(params) : createAgent(params);
}

async function createChatModel({ model }: PlainAgentOptions): Promise<BaseChatModel> {
  const { baseUrl, apiKey } = resolveConnection(model);
  const { provider, id, maxOutputTokens: maxTokens, temperature, reasoning } = model;
  // The step engine retries and times requests.
  const commonFields = { model: id, apiKey, maxTokens, temperature, maxRetries: 0 };
  const timeout = 2 ** 31 - 1;
  if (provider === "anthropic") {
    const { ChatAnthropic } = await import("@langchain/anthropic");
    const effort = reasoning === "minimal" ? "low" : reasoning;
    const thinking = effort &&
      effort !== "none" && { thinking: { type: "adaptive" as const }, outputConfig: { effort } };
    return new ChatAnthropic({
      ...commonFields,
      anthropicApiUrl: baseUrl,
      clientOptions: { timeout },
      ...thinking,
    });
  }
  const { ChatOpenAICompletions, ChatOpenAIResponses } = await import("@langchain/openai");
  const fields = {
    ...commonFields,
    timeout,
    configuration: { baseURL: baseUrl },
    reasoning: reasoning && { effort: reasoning },
  };
  // The transcript is the only history, so requests must not reference items that OpenAI stores.
  return provider === "openai"
    ? new ChatOpenAIResponses({ ...fields, zdrEnabled: true })
    : new ChatOpenAICompletions(fields);
}
