import { z } from "zod";
import type { ProviderRefusal, RequestContent } from "./format.js";
import type { ItemContent } from "./items.js";

const callSchema = z.object({ id: z.string().optional(), name: z.string().min(1) });
const structSchema = z.record(z.string(), z.unknown());

const partSchema = z.looseObject({
  text: z.string().optional(),
  thought: z.boolean().optional(),
  thoughtSignature: z.string().optional(),
  inlineData: z.object({ mimeType: z.string(), data: z.string() }).optional(),
  fileData: z.object({ mimeType: z.string().optional(), fileUri: z.string() }).optional(),
  functionCall: callSchema.extend({ args: structSchema.default({}) }).optional(),
  functionResponse: callSchema.extend({ response: structSchema }).optional(),
});

const contentSchema = z.object({
  role: z.enum(["user", "model"]).default("user"),
  parts: z.array(partSchema),
});

const bodySchema = z.object({
  systemInstruction: z.object({ parts: z.array(partSchema) }).optional(),
  contents: z.array(contentSchema),
  tools: z
    .array(z.object({ functionDeclarations: z.array(z.object({ name: z.string() })).default([]) }))
    .default([]),
});

type WirePart = z.infer<typeof partSchema>;
type WireContent = z.infer<typeof contentSchema>;

const textTypes = { system: "system", user: "user_text", model: "assistant_text" } as const;

/** Parses and validates a `generateContent` request. The `id` of a function call or response defaults to `name`. */
export function parseGeminiRequest(body: unknown): RequestContent {
  const { systemInstruction, contents, tools } = bodySchema.parse(body);
  const [refusal] = validateContents(contents);
  return {
    items: [{ role: "system" as const, parts: systemInstruction?.parts ?? [] }, ...contents].flatMap(
      ({ role, parts }, index) => parts.map((part) => ({ ...toItem(role, part), message: index - 1 })),
    ),
    tools: tools.flatMap((tool) => tool.functionDeclarations),
    refusal,
  };
}

function toItem(role: keyof typeof textTypes, part: WirePart): ItemContent {
  const { text, inlineData, fileData, functionCall: call, functionResponse: result } = part;
  if (call)
    return {
      type: "tool_call",
      id: call.id ?? call.name,
      name: call.name,
      arguments: JSON.stringify(call.args),
    };
  if (result) {
    // `response` is free-form. Google documents `output` and `error`, and the AI SDK sends `content`.
    const { output, error, content } = result.response;
    const value = output ?? error ?? content ?? result.response;
    return {
      type: "tool_result",
      id: result.id ?? result.name,
      text: typeof value === "string" ? value : JSON.stringify(value),
      isError: error !== undefined,
    };
  }
  if (inlineData)
    return {
      type: "user_file",
      mediaType: inlineData.mimeType,
      data: Buffer.from(inlineData.data, "base64"),
    };
  if (fileData) return { type: "user_file", url: fileData.fileUri };
  if (text === undefined) return { type: "other", wireType: Object.keys(part).join() };
  return part.thought
    ? { type: "reasoning", text, signature: part.thoughtSignature }
    : { type: textTypes[role], text };
}

function* validateContents(contents: readonly WireContent[]): Generator<ProviderRefusal> {
  if (contents.length === 0)
    yield { rule: "no_messages", message: "GenerateContentRequest.contents: contents is not specified" };
  const countParts = (index: number, field: keyof WirePart) =>
    contents[index]?.parts.filter((part) => part[field]).length ?? 0;
  for (const [index, { parts }] of contents.entries()) {
    if (parts.length === 0) {
      yield {
        rule: "empty_content",
        message: `GenerateContentRequest.contents[${index}].parts: contents.parts must not be empty.`,
      };
    }
    if (countParts(index, "functionResponse") > 0 && countParts(index - 1, "functionCall") === 0) {
      yield {
        rule: "orphan_tool_result",
        message: "Please ensure that function response turn comes immediately after a function call turn.",
      };
    }
    const callCount = countParts(index, "functionCall");
    if (callCount === 0) continue;
    if (contents[index - 1]?.role !== "user") {
      yield {
        rule: "invalid_tool_call",
        message:
          "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
      };
    }
    const resultCount = countParts(index + 1, "functionResponse");
    if (resultCount !== callCount) {
      yield {
        rule: resultCount < callCount ? "unanswered_tool_call" : "duplicate_tool_result",
        message:
          "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.",
      };
    }
  }
}
