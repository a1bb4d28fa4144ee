import type { JSONObject, LanguageModelV4FilePart, LanguageModelV4Message } from "@ai-sdk/provider";

/** The content of an assistant message in a prompt. */
export type AssistantContent = Extract<LanguageModelV4Message, { role: "assistant" }>["content"];

/** Returns the id of the Midturn message from which a prompt's user message was built. */
export function getMessageId(message: Pick<LanguageModelV4Message, "providerOptions">): string | undefined {
  return message.providerOptions?.midturn?.messageId as string | undefined;
}

/** Returns an assistant message's text, without its reasoning. */
export function getText(content: AssistantContent): string {
  return content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** Returns an assistant message's tool calls. */
export function getToolCalls(
  content: AssistantContent,
): { id: string; name: string; input: Record<string, unknown> }[] {
  return content
    .filter((part) => part.type === "tool-call")
    .map((part) => ({
      id: part.toolCallId,
      name: part.toolName,
      input: part.input as Record<string, unknown>,
    }));
}

/** Returns a message's tool results. In a prompt from `buildPrompt`, every result is text and optional images. */
export function getToolResults(message: LanguageModelV4Message): {
  toolCallId: string;
  toolName: string;
  text: string;
  files: LanguageModelV4FilePart[];
  isError: boolean;
}[] {
  return (message.role === "tool" ? message.content : [])
    .filter((part) => part.type === "tool-result")
    .map(({ toolCallId, toolName, output, providerOptions }) => {
      const parts =
        output.type === "content"
          ? output.value
          : [{ type: "text", text: String(Object(output).value) } as const];
      return {
        toolCallId,
        toolName,
        text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
        files: parts.filter((part) => part.type === "file"),
        isError:
          output.type === "content" ? providerOptions?.midturn?.isError === true : output.type !== "text",
      };
    });
}

/** Returns a file part's content as Base64. In a prompt from `buildPrompt`, every file is inline. */
export function getBase64Data({ data }: LanguageModelV4FilePart): string {
  const content = (data as { data: Uint8Array | string }).data;
  return typeof content === "string" ? content : Buffer.from(content).toString("base64");
}

/**
 * Attaches a framework's own message, which has the provider's signatures, to the last part of `content`.
 * The parts stay readable by every driver, so a session can move to another harness.
 */
export function attachNativeMessage(
  content: AssistantContent,
  key: string,
  message: object,
): AssistantContent {
  return content.map((part, index) =>
    index === content.length - 1 ? { ...part, providerOptions: { [key]: message as JSONObject } } : part,
  );
}

/**
 * Returns the message that was stored as `ModelResponse.native` with this `key`.
 *
 * @returns `undefined` if the response was cut, or came from another driver.
 */
export function getNativeMessage(content: AssistantContent, key: string): object | undefined {
  return content.at(-1)?.providerOptions?.[key];
}
