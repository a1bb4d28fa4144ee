import type {
  JSONObject,
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4Prompt,
  LanguageModelV4TextPart,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider";
import {
  AIMessage,
  type BaseMessage,
  type ContentBlock,
  HumanMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { type AssistantContent, getText, getToolCalls, getToolResults } from "@midturn/sdk-server/steps";

/** The API of a chat model. `chat` is OpenAI's Chat Completions. */
export type WireFormat = "anthropic" | "chat" | "responses" | "other";

type UserPart = LanguageModelV4TextPart | LanguageModelV4FilePart;

const reasoningBlockPattern = /^(thinking|redacted_thinking|reasoning|reasoning_content)$/;
const callBlockPattern =
  /^(tool_use|tool_call|tool_call_chunk|invalid_tool_call|input_json_delta|functionCall)$/;

/** Converts messages to a prompt for normalization. Each message and block is kept in its `providerOptions`. */
export function toPrompt(messages: readonly BaseMessage[], format: WireFormat): LanguageModelV4Prompt {
  return messages.map((message): LanguageModelV4Message => {
    const providerOptions = storeSource(message);
    if (HumanMessage.isInstance(message))
      return { role: "user", content: listBlocks(message).map(toUserPart), providerOptions };
    if (AIMessage.isInstance(message)) return toAssistantMessage(message, format);
    if (!ToolMessage.isInstance(message)) return { role: "system", content: "", providerOptions };
    const result = {
      type: "tool-result",
      toolCallId: message.tool_call_id,
      toolName: message.name ?? "",
      output: { type: "content", value: listBlocks(message).map(toUserPart) },
      providerOptions: { midturn: { isError: message.status === "error" } },
    } as const;
    return { role: "tool", content: [result], providerOptions };
  });
}

/** The inverse of `toPrompt`. */
export function fromPrompt(prompt: LanguageModelV4Prompt, format: WireFormat): BaseMessage[] {
  return prompt.flatMap((message): BaseMessage | BaseMessage[] => {
    const source = loadSource<BaseMessage>(message);
    const { id, name, additional_kwargs, response_metadata } = source ?? {};
    switch (message.role) {
      case "system":
        return source ?? [];
      case "user": {
        // With `output_version`, LangChain converts standard file blocks. Any merged message can have them.
        const hasStandardBlocks = message.content.some((part) => loadSource<ContentBlock>(part)?.mimeType);
        const metadata = hasStandardBlocks ? { output_version: "v1" } : response_metadata;
        const content = toContent(message.content);
        return new HumanMessage({ id, name, additional_kwargs, content, response_metadata: metadata });
      }
      case "assistant":
        return toAiMessage(message.content, source, format);
      default:
        return getToolResults(message).map(
          ({ toolCallId, toolName, text, files, isError }) =>
            new ToolMessage({
              id,
              additional_kwargs,
              tool_call_id: toolCallId,
              name: name === undefined ? undefined : toolName,
              content: toContent([...(text ? [{ type: "text", text } as const] : []), ...files]),
              status: isError ? "error" : "success",
            }),
        );
    }
  });
}

function toAssistantMessage(message: AIMessage, format: WireFormat): LanguageModelV4Message {
  const { reasoning_content, reasoning, tool_calls: wireCalls } = message.additional_kwargs;
  const isNative = isFromFormat(message, format);
  const calls = (message.tool_calls ?? []).map(({ id = "", name, args }, index) => {
    const thoughtSignature = Object(wireCalls?.[index]).extra_content?.google?.thought_signature;
    const providerOptions = thoughtSignature && { google: { thoughtSignature } };
    return { type: "tool-call", toolCallId: id, toolName: name, input: args, providerOptions } as const;
  });
  const parts = listBlocks(message).flatMap((block): AssistantContent => {
    // The calls in `tool_calls` have parsed arguments and unique ids.
    if (callBlockPattern.test(block.type)) return block.type === "tool_use" ? calls.splice(0, 1) : [];
    const providerOptions = isNative ? storeSource(block) : undefined;
    if (block.type === "text") return [{ type: "text", text: String(block.text), providerOptions }];
    if (!isNative) return [];
    return reasoningBlockPattern.test(block.type)
      ? [{ type: "reasoning", text: "", providerOptions }]
      : [{ type: "custom", kind: "langchain.block", providerOptions }];
  });
  if (typeof reasoning_content === "string") parts.unshift({ type: "reasoning", text: reasoning_content });
  if (reasoning && isNative)
    parts.unshift({ type: "reasoning", text: "", providerOptions: { openai: reasoning as JSONObject } });
  return {
    role: "assistant",
    content: [...parts, ...calls],
    providerOptions: isNative ? storeSource(message) : {},
  };
}

function toAiMessage(
  parts: AssistantContent,
  source: BaseMessage | undefined,
  format: WireFormat,
): AIMessage {
  // Responses would replay `output`, and Chat Completions `tool_calls`, in place of the normalized content.
  const { output: _output, ...response_metadata }: Record<string, unknown> = source?.response_metadata ?? {};
  const { tool_calls: _calls, reasoning, reasoning_content, ...kwargs } = source?.additional_kwargs ?? {};
  const hasReasoning = parts.some(({ type }) => type === "reasoning");
  const hasCallBlocks = format === "anthropic" && response_metadata.output_version !== "v1";
  const blocks = parts.flatMap((part): ContentBlock[] => {
    const block = loadSource<ContentBlock>(part);
    if (part.type === "text") return [{ ...block, type: "text", text: part.text }];
    if (part.type === "tool-call")
      return hasCallBlocks
        ? [{ type: "tool_use", id: part.toolCallId, name: part.toolName, input: part.input }]
        : [];
    return block ? [block] : [];
  });
  const isPlainText = format === "chat" || (format === "other" && !Array.isArray(source?.content));
  return new AIMessage({
    id: source?.id,
    name: source?.name,
    content: isPlainText ? getText(parts) : blocks,
    additional_kwargs: { ...kwargs, ...(hasReasoning && { reasoning, reasoning_content }) },
    response_metadata,
    tool_calls: getToolCalls(parts).map(({ id, name, input }) => ({
      type: "tool_call",
      id,
      name,
      args: input,
    })),
  });
}

/** Returns whether a model with this format can read the message's provider-specific blocks. */
function isFromFormat(
  { response_metadata: { model_provider: provider } }: AIMessage,
  format: WireFormat,
): boolean {
  if (provider === undefined) return true;
  if (format === "other") return provider !== "anthropic";
  return provider === (format === "anthropic" ? "anthropic" : "openai");
}

function listBlocks({ content }: BaseMessage): ContentBlock[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** Normalization moves or omits a file, but never reads it, so any block other than text is an opaque file. */
function toUserPart(block: ContentBlock): UserPart {
  const providerOptions = storeSource(block);
  if (block.type === "text") return { type: "text", text: String(block.text), providerOptions };
  const url = String(Object(block.image_url).url ?? block.image_url);
  const mediaType = String(
    block.mimeType ?? block.mime_type ?? /^data:([^;,]+)/.exec(url)?.[1] ?? "image/png",
  );
  return { type: "file", mediaType, data: { type: "text", text: "" }, providerOptions };
}

function toContent(parts: readonly UserPart[]): string | ContentBlock[] {
  const blocks = parts.map((part) => ({
    ...loadSource<ContentBlock>(part),
    ...(part.type === "text" && { type: "text", text: part.text }),
  })) as ContentBlock[];
  const [firstBlock] = blocks;
  const isPlainText =
    blocks.length === 1 && firstBlock?.type === "text" && Object.keys(firstBlock).length === 2;
  return isPlainText ? String(firstBlock.text) : blocks;
}

function storeSource(source: object): SharedV4ProviderOptions {
  return { source: source as JSONObject };
}

function loadSource<Source>(owner: { providerOptions?: SharedV4ProviderOptions }): Source | undefined {
  return owner.providerOptions?.source as Source | undefined;
}
