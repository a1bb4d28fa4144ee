import type { LanguageModelV4, SharedV4ProviderOptions } from "@ai-sdk/provider";
import { importPeer } from "@midturn/harnesses";
import { z } from "zod";
import type { HarnessContext } from "../context.js";
import {
  createObjectSchema,
  environmentVariableName,
  httpUrl,
  nonEmptyString,
  positiveInteger,
} from "./common.js";
import { createRedactingFetch } from "./model-credentials.js";

const portableProviders = ["anthropic", "openai", "openai-compatible"] as const;
const aiSdkOnlyProviders = ["google", "amazon-bedrock", "azure", "mistral", "openrouter"] as const;

/** A model and its endpoint, at a provider that every harness with a `model` field supports. */
export interface ModelConfig {
  readonly provider: (typeof portableProviders)[number];
  readonly id: string;
  readonly baseUrl?: string;
  readonly apiKeyEnv?: string;
  readonly contextWindow?: number;
  readonly maxOutputTokens?: number;
  readonly temperature?: number;
  readonly reasoning?: "none" | "minimal" | "low" | "medium" | "high";
}

/** A model and its endpoint, for a harness that calls it through the AI SDK. */
export interface AiSdkModelConfig extends Omit<ModelConfig, "provider"> {
  readonly provider: ModelConfig["provider"] | (typeof aiSdkOnlyProviders)[number];
  readonly region?: string;
  readonly providerOptions?: SharedV4ProviderOptions;
}

const commonFields = {
  id: nonEmptyString.describe("The model's name at the provider."),
  baseUrl: httpUrl
    .optional()
    .describe(
      "Required for `openai-compatible` and `azure`. It usually ends in `/v1`. Default: the provider's URL.",
    ),
  apiKeyEnv: environmentVariableName
    .optional()
    .describe(
      "The environment variable that holds the API key. Default: the provider's standard variable, such as `ANTHROPIC_API_KEY` or `OPENAI_API_KEY`, or no key for `openai-compatible`.",
    ),
  contextWindow: positiveInteger
    .optional()
    .describe(
      "The size of the model's context window, in tokens. Default: unknown until the provider reports an overflow.",
    ),
  maxOutputTokens: positiveInteger
    .optional()
    .describe("The maximum number of tokens in one response. Default: the provider's."),
  temperature: z
    .number()
    .nonnegative()
    .optional()
    .describe("The sampling temperature. Default: the provider's."),
  reasoning: z
    .enum(["none", "minimal", "low", "medium", "high"])
    .optional()
    .describe("The reasoning effort. Default: the provider's."),
};

const exampleBaseUrls: Partial<Record<string, string>> = {
  "openai-compatible": "http://127.0.0.1:11434/v1",
  azure: "https://my-resource.openai.azure.com/openai/v1",
};

/** Requires `baseUrl` for the providers that have no default URL. */
function checkBaseUrl({ provider, baseUrl }: AiSdkModelConfig, context: z.RefinementCtx): void {
  const example = exampleBaseUrls[provider];
  if (example && !baseUrl) {
    context.addIssue({
      code: "custom",
      path: ["baseUrl"],
      message: `expected the server's URL, such as ${example}`,
    });
  }
}

const providerDescription = "`openai` is the Responses API, and `openai-compatible` is Chat Completions.";

/** The `model` of a `pi` or `langchain` agent. */
export const modelField: z.ZodType<ModelConfig> = createObjectSchema({
  provider: z
    .enum(portableProviders, {
      error: ({ input }) =>
        aiSdkOnlyProviders.some((name) => name === input)
          ? `the pi and langchain harnesses do not support the provider ${input}; use the loop or ai-sdk harness, or one of ${portableProviders.join(", ")}`
          : undefined,
    })
    .describe(providerDescription),
  ...commonFields,
})
  .superRefine(checkBaseUrl)
  .describe("The model and its endpoint.");

/** The `model` of a `loop` or `ai-sdk` agent. */
export const aiSdkModelField: z.ZodType<AiSdkModelConfig> = createObjectSchema({
  provider: z
    .enum([...portableProviders, ...aiSdkOnlyProviders])
    .describe(`${providerDescription} Each of the last five requires its AI SDK provider package.`),
  ...commonFields,
  region: z
    .string()
    .regex(/^[a-z\d-]+$/, "expected an AWS region, such as us-east-1")
    .optional()
    .describe("The AWS region, only for `amazon-bedrock`. Default: the environment variable `AWS_REGION`."),
  providerOptions: z
    .record(z.string(), z.record(z.string(), z.any()))
    .optional()
    .describe("The AI SDK's `providerOptions` for every request, keyed by provider. Default: none."),
})
  .superRefine(checkBaseUrl)
  .refine(({ provider, region }) => provider === "amazon-bedrock" || !region, {
    path: ["region"],
    error: "only the provider amazon-bedrock has a region",
  })
  .describe("The model and its endpoint.");

const defaultKeyVariables: Record<AiSdkModelConfig["provider"], string | undefined> = {
  anthropic: "ANTHROPIC_API_KEY",
  openai: "OPENAI_API_KEY",
  "openai-compatible": undefined,
  google: "GOOGLE_GENERATIVE_AI_API_KEY",
  "amazon-bedrock": undefined,
  azure: "AZURE_API_KEY",
  mistral: "MISTRAL_API_KEY",
  openrouter: "OPENROUTER_API_KEY",
};

const awsCredentialVariables = [
  "AWS_BEARER_TOKEN_BEDROCK",
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
];

/** Reads a model's API key from the environment. Only `openai-compatible` and `amazon-bedrock` can have none. */
export function getApiKey(
  { provider, apiKeyEnv }: AiSdkModelConfig,
  context: HarnessContext,
): string | undefined {
  const name = apiKeyEnv ?? defaultKeyVariables[provider];
  return name && context.readVariable(["model", "apiKeyEnv"], name);
}

/** Returns the AI SDK call settings of `model`. */
export function getCallSettings(
  model: AiSdkModelConfig,
): Pick<AiSdkModelConfig, "maxOutputTokens" | "temperature" | "reasoning" | "providerOptions"> {
  const { maxOutputTokens, temperature, reasoning, providerOptions } = model;
  // Azure ignores the `openai` options if `azure` options exist, which would discard the default `store: false`.
  const azure = providerOptions?.azure && { azure: { store: false, ...providerOptions.azure } };
  return { maxOutputTokens, temperature, reasoning, providerOptions: { ...providerOptions, ...azure } };
}

/**
 * Creates an AI SDK model. Imports only the package of its provider.
 *
 * @throws MissingPackageError if that package is not installed.
 */
export async function createModel(
  model: AiSdkModelConfig,
  context: HarnessContext,
): Promise<LanguageModelV4> {
  const { id, baseUrl: baseURL } = model;
  const apiKey = getApiKey(model, context);
  const awsCredentials =
    model.provider === "amazon-bedrock" ? awsCredentialVariables.map((name) => process.env[name]) : [];
  const settings = { baseURL, apiKey, fetch: createRedactingFetch([apiKey, ...awsCredentials]) };
  switch (model.provider) {
    case "anthropic":
      return (await import("@ai-sdk/anthropic")).createAnthropic(settings)(id);
    case "openai":
      return (await import("@ai-sdk/openai")).createOpenAI(settings)(id);
    case "openai-compatible": {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({
        ...settings,
        name: "compatible",
        baseURL: baseURL ?? "",
        includeUsage: true,
      })(id);
    }
    case "google": {
      const google = await importPeer(["@ai-sdk/google@4"], () => import("@ai-sdk/google"));
      return google.createGoogleGenerativeAI(settings)(id);
    }
    case "amazon-bedrock": {
      const bedrock = await importPeer(["@ai-sdk/amazon-bedrock@5"], () => import("@ai-sdk/amazon-bedrock"));
      const region = model.region ?? context.readVariable(["model", "region"], "AWS_REGION");
      // The package reads these variables on each request. Reading them here reports a missing one at startup.
      if (!apiKey && !process.env.AWS_BEARER_TOKEN_BEDROCK?.trim()) {
        for (const name of ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
          context.readVariable(["model"], name);
      }
      return bedrock.createAmazonBedrock({ ...settings, region })(id);
    }
    case "azure":
      return (await importPeer(["@ai-sdk/azure@4"], () => import("@ai-sdk/azure"))).createAzure(settings)(id);
    case "mistral":
      return (await importPeer(["@ai-sdk/mistral@4"], () => import("@ai-sdk/mistral"))).createMistral(
        settings,
      )(id);
    case "openrouter": {
      const { createOpenRouter } = await importPeer(
        ["@openrouter/ai-sdk-provider@3"],
        () => import("@openrouter/ai-sdk-provider"),
      );
      // This package ignores the call setting `reasoning`, and has a model setting instead.
      const reasoning = model.reasoning && { effort: model.reasoning };
      return createOpenRouter({ ...settings, compatibility: "strict" }).chat(id, { reasoning });
    }
  }
}
