import type {
  LanguageModelV4FilePart,
  LanguageModelV4Prompt,
  LanguageModelV4TextPart,
} from "@ai-sdk/provider";
import type {
  AssistantMessage,
  ImageContent,
  JsonObject,
  Message,
  TextContent,
  ToolCall,
} from "@earendil-works/pi-ai";
import {
  type AssistantContent,
  getBase64Data,
  getMessageId,
  getNativeMessage,
  getText,
  getToolCalls,
  getToolResults,
} from "@midturn/sdk-server/steps";

/** Converts a prompt to pi messages. A user message keeps its `messageId`, which identifies it after hooks. */
export function toPiMessages(prompt: LanguageModelV4Prompt): Message[] {
  const timestamp = Date.now();
  return prompt.flatMap((message): Message | Message[] => {
    switch (message.role) {
      case "user": {
        const content = message.content.map(toPiContent);
        return { role: "user", content, timestamp, messageId: getMessageId(message) } as Message;
      }
      case "assistant":
        return (
          (getNativeMessage(message.content, "pi") as AssistantMessage | undefined) ??
          toAssistantMessage(message.content)
        );
      default:
        return getToolResults(message).map(({ toolCallId, toolName, text, files, isError }) => ({
          role: "toolResult",
          toolCallId,
          toolName,
          content: [{ type: "text", text }, ...files.map(toPiContent)],
          isError,
          timestamp,
        }));
    }
  });
}

/** Converts a part of a user message or a tool result. pi's only file type is an image. */
export function toPiContent(
  part: LanguageModelV4TextPart | LanguageModelV4FilePart,
): TextContent | ImageContent {
  return part.type === "text" ? part : { type: "image", mimeType: part.mediaType, data: getBase64Data(part) };
}

/** Converts assistant content to a pi message without signatures. pi treats it as another model's output. */
export function toAssistantMessage(content: AssistantContent): AssistantMessage {
  const text = getText(content);
  const calls = getToolCalls(content).map(
    ({ id, name, input }): ToolCall => ({ type: "toolCall", id, name, arguments: input as JsonObject }),
  );
  const zeroCounts = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return {
    role: "assistant",
    content: text ? [{ type: "text", text }, ...calls] : calls,
    api: "midturn",
    provider: "midturn",
    model: "transcript",
    usage: { ...zeroCounts, totalTokens: 0, cost: { ...zeroCounts, total: 0 } },
    stopReason: calls.length > 0 ? "toolUse" : "stop",
    timestamp: Date.now(),
  };
}
