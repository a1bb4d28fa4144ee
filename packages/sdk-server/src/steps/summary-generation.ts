import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { getFinishReason } from "./model-stream.js";
import type { Summary, SummaryRequest } from "./summarizer.js";
import { toTokenUsage } from "./usage.js";

/**
 * Requests a summary from an AI SDK model.
 *
 * @param options - Overrides call options, such as `headers`.
 * @throws The model's error, also for a stream that ends prematurely.
 */
export async function generateSummary(
  model: LanguageModelV4,
  { prompt, maxOutputTokens, signal, observeEvent }: SummaryRequest,
  options: Partial<LanguageModelV4CallOptions> = {},
): Promise<Summary> {
  const { stream } = await model.doStream({
    prompt: [{ role: "user", content: [{ type: "text", text: prompt }] }],
    providerOptions: { openai: { store: false } },
    maxOutputTokens,
    abortSignal: signal,
    ...options,
  });
  let text = "";
  for await (const part of stream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") text += part.delta;
    if (part.type === "finish") {
      if (part.usage.raw) observeEvent({ usage: part.usage.raw });
      const usage = { ...toTokenUsage(part.usage), model: model.modelId };
      return { text, usage, finishReason: getFinishReason(part, model) };
    }
  }
  throw new Error("The response ended early.");
}
