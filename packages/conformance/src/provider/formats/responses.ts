import {
  type Block,
  createId,
  type Encoder,
  type FinishInfo,
  type FinishReason,
  type Format,
  formatNamedEvent,
  type Json,
  type Usage,
} from "./format.js";
import { createOpenAiErrorBody, getUnixSeconds } from "./openai.js";
import { parseResponsesRequest, type ResponseStore } from "./responses-request.js";

const idPrefixes = { text: "msg", reasoning: "rs", tool_call: "fc" };

/** Creates the format of OpenAI's Responses API. It stores each response unless the request has `store: false`. */
export function createResponsesFormat(): Format {
  const responseStore: ResponseStore = { items: new Map(), responses: new Map() };
  return {
    name: "openai-responses",
    toolCallPrefix: "call_",
    parse: (body) => parseResponsesRequest(body, responseStore),
    createEncoder: (body, blocks) =>
      createEncoder(body, blocks, body.store === false ? undefined : responseStore),
    createErrorBody: createOpenAiErrorBody,
  };
}

function createEncoder(
  body: Json,
  blocks: readonly Block[],
  responseStore: ResponseStore | undefined,
): Encoder {
  const idSuffix = createId("_");
  const responseFields = {
    id: `resp${idSuffix}`,
    object: "response",
    created_at: getUnixSeconds(),
    model: body.model,
  };
  const getItemId = (block: Block) => `${idPrefixes[block.type]}${idSuffix}${block.index}`;
  const getOutput = () => blocks.map((block) => toItem(block, getItemId(block), true));
  const createResponse = (status: string, fields?: object) => ({
    ...responseFields,
    status,
    output: getOutput(),
    error: null,
    incomplete_details: null,
    usage: null,
    ...fields,
  });
  const toBody = ({ reason, usage }: FinishInfo) =>
    createResponse(getStatus(reason), {
      incomplete_details: incompleteReasons[reason] ? { reason: incompleteReasons[reason] } : null,
      error:
        getStatus(reason) === "failed"
          ? { code: "server_error", message: `The response ended with ${reason}.` }
          : null,
      usage: usage && toUsage(usage),
    });

  let sequence = 0;
  const formatEvent = (type: string, fields: object) =>
    formatNamedEvent(type, { sequence_number: sequence++, ...fields });
  const formatItemEvent = (stage: "added" | "done", block: Block) =>
    formatEvent(`response.output_item.${stage}`, {
      output_index: block.index,
      item: toItem(block, getItemId(block), stage === "done"),
    });
  const formatBlockEvent = (type: string, block: Block, fields: object) =>
    formatEvent(`response.${type}`, {
      item_id: getItemId(block),
      output_index: block.index,
      ...getPartIndexFields(block),
      ...fields,
    });
  const formatPartEvent = (stage: "added" | "done", block: Block) =>
    block.type === "tool_call"
      ? ""
      : formatBlockEvent(`${block.type === "text" ? "content" : "reasoning_summary"}_part.${stage}`, block, {
          part: toPart(block),
        });

  return {
    encodeStart() {
      responseStore?.responses.set(responseFields.id, {
        previousResponseId: body.previous_response_id,
        input: body.input,
        getOutput: getOutput,
      });
      const fields = { response: createResponse("in_progress") };
      return formatEvent("response.created", fields) + formatEvent("response.in_progress", fields);
    },
    encodeBlockStart(block) {
      responseStore?.items.set(getItemId(block), () => toItem(block, getItemId(block), true));
      return formatItemEvent("added", block) + formatPartEvent("added", block);
    },
    encodeDelta: (block, delta) =>
      formatBlockEvent(`${eventNameByBlockType[block.type]}.delta`, block, { delta }),
    encodeBlockEnd(block) {
      const content =
        block.type === "tool_call" ? { name: block.name, arguments: block.text } : { text: block.text };
      const doneEvent = formatBlockEvent(`${eventNameByBlockType[block.type]}.done`, block, content);
      return doneEvent + formatPartEvent("done", block) + formatItemEvent("done", block);
    },
    encodeFinish(finishInfo) {
      const finalResponse = toBody(finishInfo);
      return formatEvent(`response.${finalResponse.status}`, { response: finalResponse });
    },
    encodeInvalidEvent: () =>
      formatEvent("response.output_text.delta", { item_id: 0, output_index: "0", delta: 0 }),
    encodeError(message, code = "server_error") {
      const error = { code, message };
      const type = code === "context_length_exceeded" ? "invalid_request_error" : code;
      return (
        formatEvent("error", { error: { ...error, type, param: null } }) +
        formatEvent("response.failed", { response: createResponse("failed", { error }) })
      );
    },
    toBody,
  };
}

const incompleteReasons: Partial<Record<FinishReason, string>> = {
  length: "max_output_tokens",
  content_filter: "content_filter",
  refusal: "content_filter",
};

function getStatus(reason: FinishReason): string {
  if (reason === "stop" || reason === "tool_calls") return "completed";
  return incompleteReasons[reason] ? "incomplete" : "failed";
}

function toUsage(usage: Usage): object {
  return {
    input_tokens: usage.inputTokens,
    input_tokens_details: {
      cached_tokens: usage.cachedTokens ?? 0,
      cache_write_tokens: usage.cacheWriteTokens,
    },
    output_tokens: usage.outputTokens,
    output_tokens_details: { reasoning_tokens: usage.reasoningTokens ?? 0 },
    total_tokens: usage.inputTokens + usage.outputTokens,
  };
}

const eventNameByBlockType = {
  text: "output_text",
  reasoning: "reasoning_summary_text",
  tool_call: "function_call_arguments",
};

function getPartIndexFields({ type }: Block): object {
  if (type === "tool_call") return {};
  return type === "text" ? { content_index: 0 } : { summary_index: 0 };
}

function toPart({ type, text }: Block): object {
  return type === "text" ? { type: "output_text", text, annotations: [] } : { type: "summary_text", text };
}

function toItem(block: Block, id: string, isDone: boolean): object {
  const status = isDone ? "completed" : "in_progress";
  const parts = isDone ? [toPart(block)] : [];
  if (block.type === "text") return { id, type: "message", status, role: "assistant", content: parts };
  if (block.type === "reasoning") {
    return { id, type: "reasoning", summary: parts, encrypted_content: isDone ? block.signature : null };
  }
  const { name, namespace, text, isTruncated } = block;
  return {
    id,
    type: "function_call",
    status: isTruncated ? "incomplete" : status,
    call_id: block.id,
    name,
    namespace,
    arguments: text,
  };
}
