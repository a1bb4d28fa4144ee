import type {
  LanguageModelV4FilePart,
  LanguageModelV4Prompt,
  LanguageModelV4TextPart,
} from "@ai-sdk/provider";
import {
  AIMessage,
  type BaseMessage,
  HumanMessage,
  RemoveMessage,
  ToolMessage,
} from "@langchain/core/messages";
import {
  type AssistantContent,
  getBase64Data,
  getMessageId,
  getNativeMessage,
  getText,
  getToolCalls,
  getToolResults,
} from "@midturn/sdk-server/steps";

/** The key under which a step's `AIMessage` fields are stored. */
export const nativeMessageKey = "langchain";

/** Prefixes a Midturn message id in a `HumanMessage` id. */
const idPrefix = "midturn:";

/** Converts a prompt to LangChain messages. */
export function toLangChainMessages(prompt: LanguageModelV4Prompt): BaseMessage[] {
  return prompt.flatMap((message): BaseMessage | BaseMessage[] => {
    switch (message.role) {
      case "user": {
        // A summary or a notice has no id.
        const messageId = getMessageId(message);
        return toHumanMessage(messageId && idPrefix + messageId, message.content);
      }
      case "assistant":
        return toAiMessage(message.content);
      default:
        return getToolResults(message).map(
          ({ toolCallId, toolName, text, files, isError }) =>
            new ToolMessage({
              tool_call_id: toolCallId,
              name: toolName,
              content: files.length > 0 ? [{ type: "text", text }, ...files.map(toImageBlock)] : text,
              status: isError ? "error" : "success",
            }),
        );
    }
  });
}

/** Returns a state update that replaces all of the state's messages. */
export function replaceMessages(messages: readonly BaseMessage[]): BaseMessage[] {
  return [new RemoveMessage({ id: "__remove_all__" }), ...messages];
}

/** Converts assistant content to a message, with the provider's own content if that was stored. */
export function toAiMessage(content: AssistantContent): AIMessage {
  return new AIMessage({
    content: getText(content),
    ...getNativeMessage(content, nativeMessageKey),
    tool_calls: getToolCalls(content).map(({ id, name, input }) => ({
      type: "tool_call",
      id,
      name,
      args: input,
    })),
  });
}

/** Converts messages to the form that `StepEngine.observeRequest` reads. */
export function toObservedMessages(messages: readonly BaseMessage[]): object[] {
  return messages.map((message) => {
    const { type, content } = message;
    const callIds = AIMessage.isInstance(message) ? message.tool_calls?.map(({ id }) => ({ id })) : undefined;
    return { role: type === "human" ? "user" : type, content, messageId: getMidturnId(message), callIds };
  });
}

/** Returns the id of the Midturn message from which `message` was built. */
export function getMidturnId(message: BaseMessage): string | undefined {
  return message.id?.startsWith(idPrefix) && !isSummary(message)
    ? message.id.slice(idPrefix.length)
    : undefined;
}

/** `summarizationMiddleware` assigns its summary the id of the first message that it replaces. */
export function isSummary(message: BaseMessage): boolean {
  return message.additional_kwargs.lc_source === "summarization";
}

function toHumanMessage(
  id: string | undefined,
  parts: (LanguageModelV4TextPart | LanguageModelV4FilePart)[],
): HumanMessage {
  // Some middleware reads only string content.
  if (parts.length === 1 && parts[0]?.type === "text")
    return new HumanMessage({ id, content: parts[0].text });
  return new HumanMessage({
    id,
    contentBlocks: parts.map((part) => (part.type === "text" ? { ...part } : toFileBlock(part))),
  });
}

/** Every provider's package converts this block, also in a message that has no `output_version`. */
function toImageBlock(image: LanguageModelV4FilePart) {
  return { type: "image_url", image_url: { url: `data:${image.mediaType};base64,${getBase64Data(image)}` } };
}

function toFileBlock(file: LanguageModelV4FilePart) {
  const { mediaType: mimeType, filename = "file" } = file;
  const data = getBase64Data(file);
  const blockType = (["image", "audio", "video"] as const).find((type) => mimeType.startsWith(`${type}/`));
  return blockType
    ? { type: blockType, mimeType, data }
    : { type: "file" as const, mimeType, data, metadata: { filename } };
}
