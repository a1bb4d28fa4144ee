import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { LanguageModelV4, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { type DemoResponse, getNextResponse } from "./script.js";

const zeroUsage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/** Creates a language model that streams the script, one word every `wordDelayMs`. */
export function createDemoModel(wordDelayMs: number): LanguageModelV4 {
  return {
    specificationVersion: "v4",
    provider: "demo",
    modelId: "script",
    supportedUrls: {},
    doGenerate: () => Promise.reject(new Error("The demo model supports only doStream.")),
    async doStream({ prompt }) {
      const parts = streamResponse(getNextResponse(prompt), wordDelayMs);
      const stream = new ReadableStream<LanguageModelV4StreamPart>({
        async pull(controller) {
          const { done, value } = await parts.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
      });
      return { stream };
    },
  };
}

async function* streamResponse(
  { text, call }: DemoResponse,
  wordDelayMs: number,
): AsyncGenerator<LanguageModelV4StreamPart> {
  yield { type: "text-start", id: "text" };
  for (const delta of text.split(/(?<=\s)(?=\S)/)) {
    await setTimeout(wordDelayMs);
    yield { type: "text-delta", id: "text", delta };
  }
  yield { type: "text-end", id: "text" };
  if (call)
    yield {
      type: "tool-call",
      toolCallId: randomUUID(),
      toolName: call.name,
      input: JSON.stringify(call.input),
    };
  yield {
    type: "finish",
    usage: zeroUsage,
    finishReason: { unified: call ? "tool-calls" : "stop", raw: undefined },
  };
}
