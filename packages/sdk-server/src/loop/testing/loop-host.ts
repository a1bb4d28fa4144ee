import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createScriptedProvider, findPairingFaults, textOf } from "@midturn/conformance/provider";
import { expect, onTestFinished } from "vitest";
import { startHost } from "../../testing/test-host.js";
import { createLoop } from "../index.js";

export const models = {
  anthropic: (baseURL) => createAnthropic({ baseURL, apiKey: "dummy" })("claude-sonnet-4-5"),
  openai: (baseURL) => createOpenAI({ baseURL, apiKey: "dummy" })("gpt-5"),
  compatible: (baseURL, id = "qwen3") =>
    createOpenAICompatible({ name: "local", baseURL, includeUsage: true })(id),
};

/** Starts a host with a `loop` agent on a scripted provider. The test fails if any request is malformed. */
export async function startLoop({ model = models.compatible, approval = "never", agent, ...options } = {}) {
  const provider = await createScriptedProvider();
  const route = provider.route(() => true);
  onTestFinished(async () => {
    await provider.close();
    expect([...route.refusals, ...route.requests.flatMap(({ items }) => findPairingFaults(items))]).toEqual(
      [],
    );
  });
  const mcpServers = { work: { url: provider.mcpUrl, approval } };
  const host = await startHost({
    agent,
    harness: createLoop({ model: model(provider.modelUrl), mcpServers, ...options }),
  });
  return { host, model: route };
}

/** Formats a request's items as "type: text" lines. */
export const formatRequest = (request) =>
  request.items.map((item) => (item.type === "tool_call" ? "tool_call" : `${item.type}: ${textOf(item)}`));

/** Responds to the next request with tool calls, and returns them. */
export async function callTools(model, ...calls) {
  const request = await model.nextRequest();
  const toolCalls = calls.map((call) => request.toolCall(call));
  request.finish();
  return toolCalls;
}
