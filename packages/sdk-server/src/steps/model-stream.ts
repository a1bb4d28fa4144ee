import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4StreamResult,
  LanguageModelV4StreamPart as StreamPart,
} from "@ai-sdk/provider";
import type { TokenUsage } from "../harness.js";
import { errorFinishReason, isFinalReason, normalizeFinishReason } from "./finish-reasons.js";
import { streamNormalizedRequest } from "./normalization/index.js";
import { parseJsonObject } from "./normalization/json.js";
import type { OutputPart } from "./output-part.js";
import { ResponseContent } from "./response-content.js";
import type { StepEngine } from "./step-engine.js";
import { toTokenUsage } from "./usage.js";

type FinishPart = Extract<StreamPart, { type: "finish" }>;

/** The stream part types, other than those that are stored as they arrive, that count as model output. */
const outputPartTypes: ReadonlySet<StreamPart["type"]> = new Set([
  "tool-input-start",
  "tool-input-delta",
  "tool-call",
  "tool-result",
  "reasoning-end",
  "reasoning-file",
]);

/**
 * Sends the open step's request to an AI SDK model, and reports the receipts, the output and the end of the
 * response to `steps`. Call `steps.startRequest` first, and consume `parts` to its end.
 *
 * If the stream fails or is cut, the step ends, and the last of `parts` is an `error` part.
 *
 * @throws The model's error, after ending the step, if the request fails before its stream starts.
 */
export async function streamModelResponse(
  steps: StepEngine,
  model: LanguageModelV4,
  options: LanguageModelV4CallOptions,
): Promise<Omit<LanguageModelV4StreamResult, "stream"> & { parts: AsyncIterable<StreamPart> }> {
  const abortSignal = AbortSignal.any([steps.requestSignal, options.abortSignal ?? []].flat());
  // By default, OpenAI would receive references to items that it stores. The transcript is the only history.
  const providerOptions = {
    ...options.providerOptions,
    openai: { store: false, ...options.providerOptions?.openai },
  };
  try {
    abortSignal.throwIfAborted();
    steps.observeRequest(options.prompt);
    const { stream, ...metadata } = await steps.sendRequest(() =>
      streamNormalizedRequest(steps.normalizer, model, {
        ...options,
        providerOptions,
        abortSignal,
        includeRawChunks: true,
      }),
    );
    const request = {
      model,
      body: metadata.request?.body,
      abortSignal,
      includeRawChunks: options.includeRawChunks,
    };
    return { ...metadata, parts: reportStream(steps, stream.getReader(), request) };
  } catch (error) {
    await steps.failRequest(error);
    throw error;
  }
}

/** Returns the reason of a `finish` part. @throws Error if the provider library synthesized the part for a stream that ended prematurely. */
export function getFinishReason(
  { finishReason: { unified, raw } }: FinishPart,
  model: LanguageModelV4,
): string {
  if (unified !== "other" && unified !== "error" && unified !== "interrupted") return unified;
  if (raw === undefined) throw new Error("The response ended early.");
  // In the Responses API, only an incomplete response has a reason.
  return unified === "other" && !model.provider.endsWith(".responses") ? raw : errorFinishReason;
}

async function* reportStream(
  steps: StepEngine,
  reader: ReadableStreamDefaultReader<StreamPart>,
  request: {
    model: LanguageModelV4;
    body: unknown;
    abortSignal: AbortSignal;
    includeRawChunks: boolean | undefined;
  },
): AsyncIterable<StreamPart> {
  const { model, body, abortSignal } = request;
  let usage: TokenUsage = { model: model.modelId };
  const content = new ResponseContent();
  const { toolCalls } = content;
  // Also ends the stream of a model that ignores the signal. `cancel` rejects if the stream has already failed.
  const cancelStream = () => void reader.cancel().catch(() => {});
  abortSignal.addEventListener("abort", cancelStream);
  try {
    // The body is what the provider received, after any middleware that wraps the model.
    steps.observeRequest(typeof body === "string" ? parseJsonObject(body) : body);
    while (!abortSignal.aborted) {
      const { done, value: part } = await reader.read();
      if (done) break;
      if (part.type === "error") throw part.error;
      if (part.type === "finish") {
        if (part.usage.raw) steps.observeEvent({ usage: part.usage.raw });
        usage = { ...usage, ...toTokenUsage(part.usage) };
        const finishReason = getFinishReason(part, model);
        if (isFinalReason(normalizeFinishReason(finishReason, false))) content.addUnfinishedCalls();
        await steps.completeRequest({ toolCalls, content: content.parts, usage, finishReason });
        return yield part;
      }
      if (part.type === "raw") {
        steps.observeEvent(part.rawValue);
        if (!request.includeRawChunks) continue;
      }
      if (part.type === "response-metadata" && part.modelId) usage = { ...usage, model: part.modelId };
      if (part.type === "text-delta") await steps.appendOutput("text", part.delta);
      else if (part.type === "reasoning-delta") await steps.appendOutput("reasoning", part.delta);
      else if (part.type === "source" || part.type === "file") await steps.appendPart(toOutputPart(part));
      else if (outputPartTypes.has(part.type)) await steps.acceptRequest();
      yield content.add(part);
    }
    abortSignal.throwIfAborted();
    throw new Error("The response ended early.");
  } catch (error) {
    await steps.failRequest(error, { toolCalls, content: content.partialParts, usage });
    yield { type: "error", error };
  } finally {
    abortSignal.removeEventListener("abort", cancelStream);
    cancelStream();
  }
}

/** Converts a stream part to an `OutputPart`. A file that the provider returned as a URL becomes a source. */
function toOutputPart(part: Extract<StreamPart, { type: "source" | "file" }>): OutputPart {
  if (part.type === "source") {
    const { type, id, title } = part;
    return part.sourceType === "url"
      ? { type, id, title, url: part.url }
      : { type, id, title, mediaType: part.mediaType };
  }
  const { mediaType, data: content } = part;
  if (content.type === "url")
    return { type: "source", id: String(content.url), url: String(content.url), mediaType };
  const data = typeof content.data === "string" ? Buffer.from(content.data, "base64") : content.data;
  return { type: "file", file: { mediaType: mediaType || "application/octet-stream", data } };
}
