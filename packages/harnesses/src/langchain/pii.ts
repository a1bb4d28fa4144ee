import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";

/** The part of a middleware that redaction reads. */
export interface MiddlewareHooks {
  readonly name: string;
  readonly beforeModel?: unknown;
}

type BeforeModelHook = (
  state: { messages: BaseMessage[] },
  runtime: { context: unknown },
) => Promise<{ messages: BaseMessage[] } | undefined>;

/** Replaces delivered or imported text that the `block` strategy rejects, which would fail every later turn. */
const blockedText = "[This text is omitted, because it contains personal information.]";

/**
 * Applies each `piiMiddleware` to every user message and tool result, in place. By itself it reads only the last user
 * message and only string content, and a request can have several new messages or an imported history.
 *
 * @returns The messages that changed.
 * @throws The error of the `block` strategy, for a message after the last response.
 */
export async function redactMessages(
  middleware: readonly MiddlewareHooks[],
  messages: readonly BaseMessage[],
  context: unknown,
): Promise<BaseMessage[]> {
  const hooks = middleware
    .filter(({ name }) => name.startsWith("PIIMiddleware["))
    .map(({ beforeModel }) => beforeModel as BeforeModelHook);
  if (hooks.length === 0) return [];

  async function redactText(text: string, isToolResult: boolean): Promise<string> {
    let probeMessages: BaseMessage[] = isToolResult
      ? [new AIMessage(""), new ToolMessage({ content: text, tool_call_id: "probe" })]
      : [new HumanMessage(text)];
    for (const hook of hooks)
      probeMessages =
        (await hook({ messages: probeMessages }, { context: context ?? {} }))?.messages ?? probeMessages;
    return probeMessages.at(-1)?.text ?? text;
  }

  const lastResponseIndex = messages.findLastIndex(AIMessage.isInstance);
  const changedMessages: BaseMessage[] = [];
  for (const [index, message] of messages.entries()) {
    const isToolResult = ToolMessage.isInstance(message);
    if (!isToolResult && !HumanMessage.isInstance(message)) continue;
    let hasChanged = false;
    const redactAndTrackChange = async (text: string) => {
      const redactedText = await redactText(text, isToolResult).catch((error) =>
        index < lastResponseIndex ? blockedText : Promise.reject(error),
      );
      hasChanged ||= redactedText !== text;
      return redactedText;
    };
    const content =
      typeof message.content === "string"
        ? await redactAndTrackChange(message.content)
        : await Promise.all(
            message.content.map(async (block) =>
              typeof block.text === "string"
                ? { ...block, text: await redactAndTrackChange(block.text) }
                : block,
            ),
          );
    if (!hasChanged) continue;
    message.content = message.lc_kwargs.content = content;
    changedMessages.push(message);
  }
  return changedMessages;
}
