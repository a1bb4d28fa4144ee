import { hash } from "node:crypto";
import type { LanguageModelV4Message, LanguageModelV4Prompt as Prompt } from "@ai-sdk/provider";
import type { Dialect } from "./dialect.js";
import { isJsonObject } from "./json.js";

type AssistantMessage = Extract<LanguageModelV4Message, { role: "assistant" }>;

/** Gemini accepts this value for a call that it did not sign. */
const placeholderSignature = "skip_thought_signature_validator";

/** `JSON.stringify` escapes only lone surrogates. This also matches inside provider data that is JSON text. */
const escapedSurrogatePattern = /\\ud[89a-f][\da-f]{2}/;

/**
 * Removes the reasoning and signatures of each message whose fingerprint `isRejected`, or whose reasoning has a lone
 * surrogate. Signed reasoning cannot be edited.
 */
export function omitInvalidSignatures(
  prompt: Prompt,
  isRejected: ((fingerprint: string) => boolean) | undefined,
): Prompt {
  return prompt.map((message) => {
    if (!hasSignatures(message)) return message;
    const hasSurrogate = message.content.some(
      (part) => part.type === "reasoning" && escapedSurrogatePattern.test(JSON.stringify(part)),
    );
    if (!hasSurrogate && !isRejected?.(computeFingerprint(message))) return message;
    const content = message.content
      .filter(({ type }) => type !== "reasoning")
      .map((part) =>
        part.type === "text" || part.type === "tool-call" ? { ...part, providerOptions: undefined } : part,
      );
    return { ...message, content };
  });
}

/** Returns the fingerprints of the messages that have reasoning or provider data. */
export function listSignatureFingerprints(prompt: Prompt): string[] {
  return prompt.filter(hasSignatures).map(computeFingerprint);
}

/**
 * Removes reasoning that the server rejects, and adds the fields that it requires. The fields are `providerOptions`
 * for the AI SDK's providers, and `addChatReasoningFields` copies them to another client's request.
 */
export function applyReasoningRules(prompt: Prompt, { reasoningContent, signatureField }: Dialect): Prompt {
  return prompt.map((message) => {
    if (message.role !== "assistant") return message;
    const content = message.content.filter(
      ({ type }) => type !== "reasoning" || reasoningContent !== "rejected",
    );
    const call = content.find((part) => part.type === "tool-call");
    if (!call) return { ...message, content };

    const providerOptions = { ...message.providerOptions };
    const addFields = (key: string, fields: object) => {
      providerOptions[key] = { ...fields, ...providerOptions[key] };
    };
    if (reasoningContent === "required") {
      const text = content.map((part) => (part.type === "reasoning" ? part.text : "")).join("");
      addFields("openaiCompatible", { reasoning_content: text });
    }
    if (signatureField === "reasoning_details") {
      const detail = { type: "reasoning.encrypted", format: "google-gemini-v1", data: placeholderSignature };
      const fields = { reasoning_details: [{ ...detail, id: call.toolCallId }] };
      addFields("openaiCompatible", fields);
      if (!content.some((part) => part.providerOptions?.openrouter)) addFields("openrouter", fields);
    }
    if (signatureField === "thought_signature") {
      const google = { thoughtSignature: placeholderSignature, ...call.providerOptions?.google };
      content[content.indexOf(call)] = { ...call, providerOptions: { ...call.providerOptions, google } };
    }
    return { ...message, content, ...(Object.keys(providerOptions).length > 0 && { providerOptions }) };
  });
}

/**
 * Returns a Chat Completions request body with the reasoning fields of a normalized prompt, for a client library
 * that cannot send them. A field that the body already has is kept. A body in another format is returned unchanged.
 */
export function addChatReasoningFields<Body>(body: Body, prompt: Prompt): Body {
  if (!isJsonObject(body) || !Array.isArray(body.messages)) return body;
  const sources = new Map(
    prompt.flatMap((message) => {
      const call = message.role === "assistant" && message.content.find((part) => part.type === "tool-call");
      return call ? [[call.toolCallId, { message, call }] as const] : [];
    }),
  );
  const messages = body.messages.map((wireMessage) => {
    const [firstCall, ...otherCalls] = wireMessage.tool_calls ?? [];
    const source = sources.get(firstCall?.id);
    if (!source) return wireMessage;
    const signature = source.call.providerOptions?.google?.thoughtSignature;
    const extraFields = signature ? { extra_content: { google: { thought_signature: signature } } } : {};
    const tool_calls = [{ ...extraFields, ...firstCall }, ...otherCalls];
    return { ...source.message.providerOptions?.openaiCompatible, ...wireMessage, tool_calls };
  });
  return { ...body, messages };
}

function hasSignatures(message: LanguageModelV4Message): message is AssistantMessage {
  return (
    message.role === "assistant" &&
    message.content.some((part) => part.type === "reasoning" || part.providerOptions)
  );
}

function computeFingerprint({ content }: AssistantMessage): string {
  const signedParts = content.filter((part) => part.type === "reasoning" || part.providerOptions);
  const values = signedParts.map((part) => [part.type === "reasoning" && part.text, part.providerOptions]);
  return hash("sha256", JSON.stringify(values), "base64url");
}
