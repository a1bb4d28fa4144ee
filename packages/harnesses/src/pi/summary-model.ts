import type { Agent } from "@earendil-works/pi-agent-core";
import type { SummaryModel } from "@midturn/sdk-server/steps";
import { getFinishReason, getUsage } from "./requests.js";

/**
 * Requests summaries from an agent's model. They pass through its `transformContext`, `convertToLlm` and
 * `onPayload`, so that what those redact does not reach the model. Call this before `wrapStreamFunction`.
 */
export function createSummaryModel(agent: Agent): SummaryModel {
  const { streamFunction, state } = agent;
  return {
    contextWindow: state.model.contextWindow,
    async summarize({ prompt, maxOutputTokens, signal, observeEvent }) {
      const { model } = state;
      const input = [
        { role: "user" as const, content: [{ type: "text" as const, text: prompt }], timestamp: Date.now() },
      ];
      const messages = await agent.convertToLlm((await agent.transformContext?.(input, signal)) ?? input);
      let statusCode: number | undefined;
      const stream = await streamFunction(model, { messages } as Parameters<typeof streamFunction>[1], {
        signal,
        maxTokens: maxOutputTokens,
        maxRetries: 0,
        apiKey: await agent.getApiKey?.(model.provider),
        onPayload: agent.onPayload,
        onProviderStreamEvent: observeEvent,
        onResponse({ status }) {
          statusCode = status;
        },
      });
      const message = await stream.result();
      const finishReason = getFinishReason(message, false);
      if (!finishReason) throw Object.assign(new Error(message.errorMessage), { statusCode });
      const text = message.content.map((part) => (part.type === "text" ? part.text : "")).join("");
      return { text, usage: getUsage(message), finishReason };
    },
  };
}
