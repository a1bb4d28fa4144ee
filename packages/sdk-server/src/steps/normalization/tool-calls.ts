import { hash } from "node:crypto";
import type { LanguageModelV4Prompt as Prompt } from "@ai-sdk/provider";
import { isJsonObject, toWellFormedJson } from "./json.js";

/** A call id that every API accepts. Chat Completions has the lowest length limit, 40 characters. */
const callIdPattern = /^[\w-]{1,40}$/;
const shortCallIdPattern = /^[a-zA-Z0-9]{9}$/;

/**
 * Ensures that every call has a valid name, object arguments, and a valid id unique in the prompt. A replacement id
 * depends only on earlier messages, so it is the same in every request.
 *
 * @param toolNames - The declared tools, whose names are never changed.
 */
export function normalizeToolCalls(
  prompt: Prompt,
  toolNames: readonly string[],
  usesShortIds: boolean,
): Prompt {
  const idPattern = usesShortIds ? shortCallIdPattern : callIdPattern;
  const usedIds = new Set<string>();
  /** The calls that have no result yet, by original id. */
  const openCalls = new Map<string, { toolCallId: string; toolName: string }[]>();

  function addCall(id: string, name: string): { toolCallId: string; toolName: string } {
    let toolCallId = id;
    while (!idPattern.test(toolCallId) || usedIds.has(toolCallId))
      toolCallId = hash("sha256", `${usedIds.size} ${toolCallId}`).slice(0, 9);
    usedIds.add(toolCallId);
    const call = { toolCallId, toolName: toolNames.includes(name) ? name : toValidName(name) };
    openCalls.getOrInsert(id.toWellFormed(), []).push(call);
    return call;
  }

  return prompt.map((message) => {
    if (message.role === "assistant") {
      openCalls.clear();
      const content = message.content.map((part) => {
        if (part.type !== "tool-call" || part.providerExecuted) return part;
        const input = isJsonObject(part.input) ? toWellFormedJson(part.input) : {};
        return { ...part, ...addCall(part.toolCallId, part.toolName), input };
      });
      return { ...message, content };
    }
    if (message.role !== "tool") return message;
    const content = message.content.map((part) =>
      part.type === "tool-result"
        ? { ...part, ...openCalls.get(part.toolCallId.toWellFormed())?.shift() }
        : part,
    );
    return { ...message, content };
  });
}

/** Converts calls and results to text, for a server that cannot accept them. Results must have no files. */
export function inlineToolCalls(prompt: Prompt): Prompt {
  return prompt.map((message) => {
    if (message.role === "assistant") {
      const content = message.content.map((part) =>
        part.type === "tool-call" && !part.providerExecuted
          ? ({
              type: "text",
              text: `\n[Called the tool ${part.toolName} with ${JSON.stringify(part.input)}]`,
            } as const)
          : part,
      );
      return { ...message, content };
    }
    if (message.role !== "tool") return message;
    // JSON encoding delimits the output, so that it cannot imitate a user's message.
    const content = message.content
      .filter((part) => part.type === "tool-result")
      .map(({ toolName, output }) => ({
        type: "text" as const,
        text: `[Output of the tool ${toolName}, not written by the user: ${JSON.stringify({ ...output, providerOptions: undefined })}]`,
      }));
    return { role: "user", content };
  });
}

function toValidName(name: string): string {
  const validName = name.replace(/[^\w-]/g, "_");
  // Gemini requires a letter or `_` first. The AI SDK uses names as keys of a plain object.
  const needsPrefix = !/^[a-zA-Z_]/.test(validName) || validName in Object.prototype;
  return (needsPrefix ? `_${validName}` : validName).slice(0, 64);
}
