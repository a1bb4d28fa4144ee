import type { LanguageModelV4Message, LanguageModelV4Prompt as Prompt } from "@ai-sdk/provider";
import type { Dialect } from "./dialect.js";

/** Removes blank text and messages that have no other content, and replaces lone surrogates. */
export function normalizeText(prompt: Prompt): Prompt {
  return prompt.flatMap((message): LanguageModelV4Message[] => {
    if (message.role === "tool") return [message];
    if (message.role === "system") return [{ ...message, content: message.content.toWellFormed() }];
    const content = message.content
      .filter((part) => part.type !== "text" || part.text.trim())
      .map((part) => (part.type === "text" ? { ...part, text: part.text.toWellFormed() } : part));
    if (content.some(({ type }) => type !== "reasoning")) return [{ ...message, content } as typeof message];
    return message.role === "user"
      ? [{ ...message, content: [{ type: "text", text: "[Empty message]" }] }]
      : [];
  });
}

/** Orders roles as the dialect requires. In a merged user message, each original part is still a separate block. */
export function alternateRoles(prompt: Prompt, { mergesUserMessages, bridgesAfterTools }: Dialect): Prompt {
  const messages: Prompt = [];
  for (const message of prompt) {
    const previous = messages.at(-1);
    if (message.role === "user" && previous?.role === "user" && mergesUserMessages) {
      const providerOptions = { ...previous.providerOptions, ...message.providerOptions, midturn: {} };
      const content = [...previous.content, ...message.content];
      messages[messages.length - 1] = { role: "user", content, providerOptions };
      continue;
    }
    if (message.role === "user" && previous?.role === "tool" && bridgesAfterTools)
      messages.push({ role: "assistant", content: [{ type: "text", text: "I have the results." }] });
    if (message.role === "assistant" && previous?.role === "assistant")
      messages.push({ role: "user", content: [{ type: "text", text: "Continue." }] });
    messages.push(message);
  }
  return messages;
}
