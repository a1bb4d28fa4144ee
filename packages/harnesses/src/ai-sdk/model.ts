import { ReadableStream as WebStream } from "node:stream/web";
import type { LanguageModelV4, LanguageModelV4StreamPart as StreamPart } from "@ai-sdk/provider";
import { type ModelToolCall, type StepEngine, streamModelResponse } from "@midturn/sdk-server/steps";
import { wrapLanguageModel } from "ai";

/**
 * Wraps a model so that each of its requests is a step.
 *
 * @param abortCall - Aborts the `streamText` call, to return control to the step engine after a request.
 */
export function wrapModel(model: LanguageModelV4, steps: StepEngine, abortCall: () => void): LanguageModelV4 {
  async function* abortCallIfCutOrFinal(parts: AsyncIterable<StreamPart>): AsyncIterable<StreamPart> {
    let hasToolCalls = false;
    for await (const part of parts) {
      hasToolCalls ||= part.type === "tool-call";
      if (steps.wasCut || (steps.isFinal && hasToolCalls)) abortCall();
      yield part;
    }
  }

  return wrapLanguageModel({
    model,
    middleware: {
      async wrapStream({ params }) {
        const resumedCalls = await steps.replayToolCalls();
        if (resumedCalls) return { stream: toStream(toResponseParts(resumedCalls)) };
        await steps.startRequest();
        try {
          const { parts, ...metadata } = await streamModelResponse(steps, model, params);
          return { ...metadata, stream: toStream(abortCallIfCutOrFinal(parts)) };
        } catch (error) {
          if (steps.wasCut) abortCall();
          throw error;
        }
      },
    },
  });
}

function* toResponseParts(calls: readonly ModelToolCall[]): Iterable<StreamPart> {
  for (const call of calls)
    yield { type: "tool-call", toolCallId: call.id, toolName: call.name, input: call.arguments };
  yield {
    type: "finish",
    finishReason: { unified: "tool-calls", raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
  };
}

function toStream(parts: Iterable<StreamPart> | AsyncIterable<StreamPart>): ReadableStream<StreamPart> {
  return WebStream.from(parts) as ReadableStream<StreamPart>;
}
