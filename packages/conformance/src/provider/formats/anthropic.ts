import { parseMessagesRequest } from "./anthropic-request.js";
import {
  type Block,
  createId,
  type Encoder,
  type FinishReason,
  type Format,
  formatNamedEvent,
  type Json,
  type ResponseOptions,
  type Usage,
} from "./format.js";
import { parseJson } from "./json.js";

const stopReasons: Partial<Record<FinishReason, string>> = {
  stop: "end_turn",
  tool_calls: "tool_use",
  length: "max_tokens",
  content_filter: "refusal",
};

const errorTypes: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

/** Anthropic's Messages API. */
export const anthropic: Format = {
  name: "anthropic",
  toolCallPrefix: "toolu_",
  parse: parseMessagesRequest,
  createEncoder,
  createErrorBody: (status, message, code) => ({
    type: "error",
    error: {
      type: code ?? errorTypes[status] ?? (status < 500 ? "invalid_request_error" : "api_error"),
      message,
    },
    request_id: createId("req_"),
  }),
};

function createEncoder(body: Json, blocks: readonly Block[], responseOptions: ResponseOptions): Encoder {
  const messageFields = {
    id: createId("msg_"),
    type: "message",
    role: "assistant",
    model: body.model,
    stop_sequence: null,
  };
  const formatBlockDelta = ({ index }: Block, delta: object) =>
    formatNamedEvent("content_block_delta", { index, delta });
  return {
    encodeStart: () =>
      formatNamedEvent("message_start", {
        message: {
          ...messageFields,
          content: [],
          stop_reason: null,
          usage: toUsage({ ...responseOptions.usage, outputTokens: 1 }),
        },
      }) + formatNamedEvent("ping"),
    encodeBlockStart: (block) =>
      formatNamedEvent("content_block_start", {
        index: block.index,
        content_block: toContent(block.type === "reasoning" ? { ...block, signature: "" } : block),
      }),
    encodeDelta: (block, text) => formatBlockDelta(block, toDelta(block, text)),
    encodeBlockEnd: (block) =>
      (block.type === "reasoning"
        ? formatBlockDelta(block, { type: "signature_delta", signature: block.signature })
        : "") + formatNamedEvent("content_block_stop", { index: block.index }),
    encodeFinish: ({ reason, usage }) =>
      formatNamedEvent("message_delta", {
        delta: { stop_reason: stopReasons[reason] ?? reason, stop_sequence: null },
        usage: toUsage(usage),
      }) + formatNamedEvent("message_stop"),
    encodeError: (message, type = "overloaded_error") =>
      formatNamedEvent("error", { error: { type, message } }),
    encodeInvalidEvent: () =>
      formatNamedEvent("content_block_delta", { index: "0", delta: { type: "text_delta", text: 0 } }),
    toBody: ({ reason, usage }) => ({
      ...messageFields,
      content: blocks.map(toContent),
      stop_reason: stopReasons[reason] ?? reason,
      usage: toUsage(usage),
    }),
  };
}

function toContent(block: Block): object {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "reasoning")
    return { type: "thinking", thinking: block.text, signature: block.signature };
  return { type: "tool_use", id: block.id, name: block.name, input: parseJson(block.text) ?? {} };
}

function toDelta({ type }: Block, text: string): object {
  if (type === "text") return { type: "text_delta", text };
  if (type === "reasoning") return { type: "thinking_delta", thinking: text };
  return { type: "input_json_delta", partial_json: text };
}

/** Converts `usage`. The field is required, so `null` becomes zeros. `input_tokens` excludes both cache counts. */
function toUsage(usage: Usage | null): object {
  const {
    inputTokens = 0,
    outputTokens = 0,
    cachedTokens = 0,
    cacheWriteTokens = 0,
    reasoningTokens,
  } = usage ?? {};
  return {
    input_tokens: inputTokens - cachedTokens - cacheWriteTokens,
    output_tokens: outputTokens,
    output_tokens_details: reasoningTokens === undefined ? undefined : { thinking_tokens: reasoningTokens },
    cache_creation_input_tokens: cacheWriteTokens,
    cache_read_input_tokens: cachedTokens,
  };
}
