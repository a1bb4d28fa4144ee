import { parseChatRequest } from "./chat-request.js";
import {
  type Block,
  createId,
  type Encoder,
  type FinishReason,
  type Format,
  formatEvent,
  type Json,
  type ResponseOptions,
  type Usage,
} from "./format.js";
import { createOpenAiErrorBody, getUnixSeconds } from "./openai.js";

/** OpenAI's Chat Completions API, with the `reasoning_content` that compatible servers add. */
export const chat: Format = {
  name: "openai-chat",
  toolCallPrefix: "call_",
  parse: parseChatRequest,
  createEncoder,
  createErrorBody: createOpenAiErrorBody,
};

function createEncoder(
  body: Json,
  blocks: readonly Block[],
  { alwaysReportsUsage, rules }: ResponseOptions,
): Encoder {
  const completionFields = { id: createId("chatcmpl-"), created: getUnixSeconds(), model: body.model };
  const includesUsage = (body.stream_options as Json | undefined)?.include_usage === true;
  const formatChunk = (fields: object) =>
    formatEvent({ ...completionFields, object: "chat.completion.chunk", ...fields });
  const formatChoice = (delta: object, reason: string | null = null, fields?: object) =>
    formatChunk({ choices: [{ index: 0, delta, logprobs: null, finish_reason: reason }], ...fields });
  const getToolCalls = () => blocks.filter((block) => block.type === "tool_call");
  // `index` counts only tool calls, and only the last call can be open.
  const formatCallDelta = (fields: object) =>
    formatChoice({ tool_calls: [{ index: getToolCalls().length - 1, ...fields }] });
  const joinText = (type: Block["type"]) =>
    blocks.map((block) => (block.type === type ? block.text : "")).join("");
  const hasReasoningDetails = rules.has("require_reasoning_details");
  const reasoningField = hasReasoningDetails ? "reasoning" : "reasoning_content";
  // Gemini signs only the first call of a response.
  const signature = createId("sig_");
  const isFirstCall = (block?: Block) => block !== undefined && block === getToolCalls()[0];
  const toCall = (block: Block & { type: "tool_call" }) => ({
    id: block.id,
    type: "function",
    function: { name: block.name, arguments: block.text },
    extra_content:
      rules.has("require_thought_signature") && isFirstCall(block)
        ? { google: { thought_signature: signature } }
        : undefined,
  });
  const getReasoningDetails = (block?: Block & { type: "tool_call" }) =>
    hasReasoningDetails && isFirstCall(block)
      ? [
          {
            type: "reasoning.encrypted",
            data: signature,
            id: block?.id,
            format: "google-gemini-v1",
            index: 0,
          },
        ]
      : undefined;

  return {
    encodeStart: () => formatChoice({ role: "assistant", content: "" }),
    encodeBlockStart(block) {
      if (block.type !== "tool_call") return "";
      const details = getReasoningDetails(block);
      return (details ? formatChoice({ reasoning_details: details }) : "") + formatCallDelta(toCall(block));
    },
    encodeDelta({ type }, text) {
      if (type === "tool_call") return formatCallDelta({ function: { arguments: text } });
      return formatChoice({ [type === "text" ? "content" : reasoningField]: text });
    },
    encodeBlockEnd: () => "",
    encodeFinish({ reason, usage }) {
      const fields = { usage: usage ? toUsage(usage) : undefined };
      const finishChunk = formatChoice({}, toFinishReason(reason), alwaysReportsUsage ? fields : undefined);
      const hasUsageChunk = usage && includesUsage && !alwaysReportsUsage;
      return `${finishChunk}${hasUsageChunk ? formatChunk({ choices: [], ...fields }) : ""}data: [DONE]\n\n`;
    },
    encodeError: (message, code) => formatEvent(createOpenAiErrorBody(500, message, code)),
    encodeInvalidEvent: () =>
      formatChunk({ choices: [{ index: "0", delta: { content: 0, tool_calls: 0 } }] }),
    toBody({ reason, usage }) {
      const message = {
        role: "assistant",
        content: joinText("text") || null,
        [reasoningField]: joinText("reasoning") || undefined,
        reasoning_details: getReasoningDetails(getToolCalls()[0]),
        tool_calls: getToolCalls().length > 0 ? getToolCalls().map(toCall) : undefined,
      };
      const choices = [{ index: 0, message, logprobs: null, finish_reason: toFinishReason(reason) }];
      return {
        ...completionFields,
        object: "chat.completion",
        choices,
        usage: usage ? toUsage(usage) : undefined,
      };
    },
  };
}

function toFinishReason(reason: FinishReason): string {
  return reason === "refusal" ? "content_filter" : reason;
}

function toUsage({
  inputTokens,
  outputTokens,
  cachedTokens,
  cacheWriteTokens,
  reasoningTokens,
}: Usage): object {
  return {
    prompt_tokens: inputTokens,
    prompt_tokens_details:
      (cachedTokens ?? cacheWriteTokens) === undefined
        ? undefined
        : { cached_tokens: cachedTokens ?? 0, cache_write_tokens: cacheWriteTokens },
    completion_tokens: outputTokens,
    completion_tokens_details:
      reasoningTokens === undefined ? undefined : { reasoning_tokens: reasoningTokens },
    total_tokens: inputTokens + outputTokens,
  };
}
