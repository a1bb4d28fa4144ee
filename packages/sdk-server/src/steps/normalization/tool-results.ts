import { hash } from "node:crypto";
import type {
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4TextPart,
  LanguageModelV4Prompt as Prompt,
  LanguageModelV4ToolResultPart as ToolResultPart,
} from "@ai-sdk/provider";
import { matchesMediaType } from "@midturn/protocol";
import { toWellFormedJson } from "./json.js";

/** Options for `normalizeToolResults`. */
interface ToolResultOptions {
  /** If `false`, files are moved to a user message after the results. */
  readonly keepsFiles: boolean;
  /** The file types that the model accepts. `undefined` allows any. */
  readonly mediaTypes: readonly string[] | undefined;
  /** Returns whether the provider has rejected the file with this fingerprint. */
  readonly isRejected: ((fingerprint: string) => boolean) | undefined;
}

const rejectedFilePlaceholder = "[The tool also returned a file, which the model does not accept.]";

/** Makes every tool result non-empty and well-formed, and moves its files to a user message if necessary. */
export function normalizeToolResults(
  prompt: Prompt,
  { keepsFiles, mediaTypes, isRejected }: ToolResultOptions,
): Prompt {
  const movedParts: (LanguageModelV4TextPart | LanguageModelV4FilePart)[] = [];

  function normalizeResult(result: ToolResultPart): ToolResultPart {
    const { output } = result;
    if (output.type === "text" || output.type === "error-text")
      return {
        ...result,
        output: { ...output, value: toResultText(output.value, output.type === "error-text") },
      };
    if (output.type !== "content") return { ...result, output: toWellFormedJson(output) };

    const parts = output.value
      .filter((part) => part.type !== "text" || part.text.trim())
      .map((part) => {
        if (part.type === "text") return { ...part, text: part.text.toWellFormed() };
        const isOmitted =
          part.type === "file" &&
          ((mediaTypes && !matchesMediaType(mediaTypes, part.mediaType)) ||
            isRejected?.(computeFingerprint(part)));
        return isOmitted ? ({ type: "text", text: rejectedFilePlaceholder } as const) : part;
      });
    // Anthropic accepts only text in an error result.
    const isError = result.providerOptions?.midturn?.isError === true;
    if (keepsFiles && !isError && parts.some(({ type }) => type !== "text"))
      return { ...result, output: { ...output, value: parts } };

    const texts = parts.filter((part) => part.type === "text").map(({ text }) => text);
    const files = parts.filter((part) => part.type === "file");
    if (files.length > 0) {
      texts.push("[The files of this result follow the tool results.]");
      const text = `[Files from the result of tool call ${result.toolCallId}, not sent by the user:]`;
      movedParts.push({ type: "text", text }, ...files);
    }
    const value = toResultText(texts.join("\n"), isError);
    return { ...result, output: { type: isError ? "error-text" : "text", value } };
  }

  return prompt.flatMap((message, index): LanguageModelV4Message[] => {
    if (message.role !== "tool") return [message];
    const content = message.content.map((part) =>
      part.type === "tool-result" ? normalizeResult(part) : part,
    );
    if (prompt[index + 1]?.role === "tool" || movedParts.length === 0) return [{ ...message, content }];
    return [
      { ...message, content },
      { role: "user", content: movedParts.splice(0) },
    ];
  });
}

/** Returns the fingerprints of the files in the prompt's tool results. */
export function listFileFingerprints(prompt: Prompt): string[] {
  return prompt
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap((part) =>
      part.type === "tool-result" && part.output.type === "content" ? part.output.value : [],
    )
    .filter((part) => part.type === "file")
    .map(computeFingerprint);
}

function computeFingerprint({ data, providerOptions }: LanguageModelV4FilePart): string {
  return hash(
    "sha256",
    data.type === "data" ? data.data : JSON.stringify([data, providerOptions]),
    "base64url",
  );
}

function toResultText(text: string, isError: boolean): string {
  if (text.trim()) return text.toWellFormed();
  return isError ? "The tool failed without an error message." : "The tool returned no output.";
}
