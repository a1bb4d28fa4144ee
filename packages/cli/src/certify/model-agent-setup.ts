import { providerFormats } from "./choices.js";
import type { HarnessSetup, ProviderFormat } from "./harness-setup.js";

const providers = {
  anthropic: "anthropic",
  chat: "openai-compatible",
  responses: "openai",
  gemini: "google",
};

function createModelConfig(id: string, baseUrl: string, format: ProviderFormat): object {
  return { provider: providers[format], id, baseUrl, apiKeyEnv: "SCRIPTED_KEY", maxOutputTokens: 4096 };
}

/** Creates the setup for a harness that has the `model` and `mcpServers` fields of `loop`. */
export function createModelAgentSetup(fields: { harness: string; deep?: boolean }): HarnessSetup {
  const usesAiSdk = fields.harness === "loop" || fields.harness === "ai-sdk";
  return {
    formats: providerFormats.filter((format) => usesAiSdk || format !== "gemini"),
    options: { twoInstances: true },
    createAgentConfig: ({ MIDTURN_MODEL_URL: baseUrl, MIDTURN_MCP_URL: url }, format) => ({
      ...fields,
      model: createModelConfig("scripted", baseUrl, format),
      models: { alternative: createModelConfig("scripted-alternative", baseUrl, format) },
      collectDebounceMs: 200,
      // The same tool is registered twice: without approval for most cases, and with it for the approval cases.
      mcpServers: { free: { url, approval: "never" }, asking: { url, approval: "always" } },
      maxRetries: 1,
      maxSteps: 5,
    }),
  };
}
