import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, type LanguageModel, tool } from "ai";
import { onTestFinished } from "vitest";
import {
  createScriptedProvider,
  type FormatName,
  type ScriptedProviderOptions,
  scriptedTool,
} from "../index.js";

const apiKey = "dummy";

/** The real AI SDK providers, at least one for each format. */
export const clients: { name: string; format: FormatName; connect(baseURL: string): LanguageModel }[] = [
  {
    name: "anthropic",
    format: "anthropic",
    connect: (baseURL) => createAnthropic({ baseURL, apiKey })("claude-sonnet-4-5"),
  },
  {
    name: "openai chat",
    format: "openai-chat",
    connect: (baseURL) => createOpenAI({ baseURL, apiKey }).chat("gpt-4o"),
  },
  {
    name: "openai-compatible",
    format: "openai-chat",
    connect: (baseURL) =>
      createOpenAICompatible({ baseURL, apiKey, name: "local", includeUsage: true })("local"),
  },
  {
    name: "openai responses",
    format: "openai-responses",
    connect: (baseURL) => createOpenAI({ baseURL, apiKey }).responses("gpt-5"),
  },
  {
    name: "google",
    format: "gemini",
    connect: (baseURL) => createGoogleGenerativeAI({ baseURL, apiKey })("gemini-flash-latest"),
  },
];

/** Starts a provider that closes when the test ends, with a route that matches every request. */
export async function startProvider(options?: ScriptedProviderOptions) {
  const provider = await createScriptedProvider(options);
  onTestFinished(() => provider.close());
  return { provider, model: provider.route(() => true) };
}

export function postJson(url: string, body: unknown, signal?: AbortSignal) {
  return fetch(url, { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body), signal });
}

/** Sends a streaming Chat Completions request that offers the scripted tool. */
export function sendChatRequest(provider: { modelUrl: string }, content: string, signal?: AbortSignal) {
  const tools = [{ type: "function", function: { name: scriptedTool.name } }];
  const body = { model: "m", stream: true, messages: [{ role: "user", content }], tools };
  const response = postJson(`${provider.modelUrl}/chat/completions`, body, signal);
  // Prevent an unhandled rejection in tests that leave the request pending until the provider closes.
  response.catch(() => {});
  return response;
}

/** Creates the scripted tool under a prefixed name, and one other tool. */
export function createTools(toolUrl: string) {
  const inputSchema = jsonSchema(scriptedTool.inputSchema);
  return {
    other: tool({ inputSchema }),
    mcp__work__scripted_tool: tool({
      inputSchema,
      execute: async (input) => (await postJson(toolUrl, input)).text(),
    }),
  };
}
