import type {
  LanguageModelV4CallOptions as CallOptions,
  LanguageModelV4,
  LanguageModelV4StreamResult,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider";
import type { RequestNormalizer } from "./normalizer.js";
import { normalizeToolSchema } from "./tool-schema.js";

const toolImageProviderPattern = /anthropic|bedrock|\.responses$|^google\.(generative-ai|vertex\.chat)/;

/** Calls `model.doStream` with normalized messages and tool schemas, and with prompt caching enabled. */
export function streamNormalizedRequest(
  normalizer: RequestNormalizer,
  model: LanguageModelV4,
  options: CallOptions,
): Promise<LanguageModelV4StreamResult> {
  const { provider, modelId } = model;
  const tools = options.tools?.map((tool) =>
    tool.type === "function"
      ? {
          ...tool,
          description: tool.description?.toWellFormed(),
          inputSchema: normalizeToolSchema(tool.inputSchema),
        }
      : tool,
  );
  const toolNames = tools?.map(({ name }) => name) ?? [];
  const target = {
    provider,
    modelId,
    toolNames,
    supportsToolImages: toolImageProviderPattern.test(provider),
  };
  return normalizer.sendRequest(target, options.prompt, ({ prompt, usesPromptCache }) => {
    const request = { ...options, prompt, tools };
    return model.doStream(
      usesPromptCache && !hasCacheOptions(options) ? enableCaching(model, request) : request,
    );
  });
}

/** Enables prompt caching for Anthropic's and Amazon's models, where it is opt-in. Others cache automatically. */
function enableCaching({ provider, modelId }: LanguageModelV4, options: CallOptions): CallOptions {
  const cacheControl = { type: "ephemeral" };
  if (/anthropic/.test(provider)) return addProviderOption(options, "anthropic", { cacheControl });
  if (/openrouter/.test(provider) && /anthropic\//.test(modelId))
    return addProviderOption(options, "openrouter", { cacheControl });
  if (!/bedrock/.test(provider) || !/claude|nova/.test(modelId)) return options;
  // The second cache point is at the end of the previous request, which is where the cache entry was written.
  const previousIndex = options.prompt.findLastIndex(({ role }) => role === "assistant") - 1;
  const prompt = options.prompt.map((message, index, { length }) =>
    index === length - 1 || index === previousIndex
      ? addProviderOption(message, "bedrock", { cachePoint: { type: "default" } })
      : message,
  );
  return { ...options, prompt };
}

/** Whether the application set cache options. They take precedence, as a request allows only four cache breakpoints. */
function hasCacheOptions(options: CallOptions): boolean {
  const parts = options.prompt.flatMap(({ content }): object[] =>
    typeof content === "string" ? [] : content,
  );
  return [options, ...(options.tools ?? []), ...options.prompt, ...parts]
    .flatMap((owner) => Object.values<object>(Object(owner).providerOptions ?? {}))
    .some((fields) => ["cacheControl", "cache_control", "cachePoint"].some((key) => key in Object(fields)));
}

function addProviderOption<Owner extends { providerOptions?: SharedV4ProviderOptions }>(
  owner: Owner,
  key: string,
  fields: SharedV4ProviderOptions[string],
): Owner {
  const { providerOptions } = owner;
  return {
    ...owner,
    providerOptions: { ...providerOptions, [key]: { ...providerOptions?.[key], ...fields } },
  };
}
