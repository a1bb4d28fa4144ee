import {
  type Block,
  createId,
  type Encoder,
  type FinishInfo,
  type FinishReason,
  type Format,
  formatEvent,
  type Json,
  type Usage,
} from "./format.js";
import { parseGeminiRequest } from "./gemini-request.js";
import { parseJson } from "./json.js";

const finishReasons: Record<FinishReason, string> = {
  stop: "STOP",
  tool_calls: "STOP",
  length: "MAX_TOKENS",
  content_filter: "SAFETY",
  refusal: "PROHIBITED_CONTENT",
  error: "MALFORMED_FUNCTION_CALL",
  abort: "OTHER",
  insufficient_system_resource: "OTHER",
};

const errorStatuses: Record<number, string> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
};

/** The Gemini API's `generateContent` and `streamGenerateContent` methods. */
export const gemini: Format = {
  name: "gemini",
  toolCallPrefix: "call_",
  parse: parseGeminiRequest,
  createEncoder,
  createErrorBody,
};

function createErrorBody(code: number, message: string, status?: string): object {
  return {
    error: {
      code,
      message,
      status: status ?? errorStatuses[code] ?? (code < 500 ? "INVALID_ARGUMENT" : "UNAVAILABLE"),
    },
  };
}

function createEncoder(_body: Json, blocks: readonly Block[]): Encoder {
  const responseFields = { responseId: createId(""), modelVersion: "scripted" };
  const callSignature = createId("sig_");
  const createResponse = (parts: object[], { reason, usage }: Partial<FinishInfo> = {}) => ({
    candidates: [
      { index: 0, content: { role: "model", parts }, finishReason: reason && finishReasons[reason] },
    ],
    usageMetadata: usage ? toUsage(usage) : undefined,
    ...responseFields,
  });
  const formatParts = (parts: object[]) => (parts.length > 0 ? formatEvent(createResponse(parts)) : "");
  const toParts = (block: Block): object[] => {
    if (block.type === "text") return [{ text: block.text }];
    if (block.type === "reasoning")
      return [{ text: block.text, thought: true, thoughtSignature: block.signature }];
    // This API never sends a partial tool call, and signs only the first call of a response.
    if (block.isTruncated) return [];
    const isFirstCall = block === blocks.find(({ type }) => type === "tool_call");
    const functionCall = { id: block.id, name: block.name, args: parseJson(block.text) ?? block.text };
    return [{ functionCall, thoughtSignature: isFirstCall ? callSignature : undefined }];
  };
  return {
    encodeStart: () => "",
    encodeBlockStart: () => "",
    encodeDelta: ({ type }, text) =>
      formatParts(type === "tool_call" ? [] : [{ text, thought: type === "reasoning" || undefined }]),
    encodeBlockEnd(block) {
      if (block.type === "text") return "";
      return formatParts(toParts(block.type === "reasoning" ? { ...block, text: "" } : block));
    },
    encodeFinish: (finishInfo) => formatEvent(createResponse([{ text: "" }], finishInfo)),
    encodeError: (message, code) =>
      formatEvent(createErrorBody(code === "INVALID_ARGUMENT" ? 400 : 503, message, code)),
    encodeInvalidEvent: () => formatEvent({ candidates: 0 }),
    toBody: (finishInfo) => createResponse(blocks.flatMap(toParts), finishInfo),
  };
}

/** Converts usage to Gemini's `usageMetadata`. `candidatesTokenCount` excludes reasoning tokens. */
function toUsage({ inputTokens, outputTokens, cachedTokens, reasoningTokens }: Usage): object {
  return {
    promptTokenCount: inputTokens,
    cachedContentTokenCount: cachedTokens,
    candidatesTokenCount: outputTokens - (reasoningTokens ?? 0),
    thoughtsTokenCount: reasoningTokens,
    totalTokenCount: inputTokens + outputTokens,
  };
}
