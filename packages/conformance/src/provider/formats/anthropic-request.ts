import { z } from "zod";
import { createPartsSchema, joinedTextSchema } from "./content.js";
import { findFirstDuplicate, type ProviderRefusal, type RequestContent } from "./format.js";
import type { ItemContent } from "./items.js";

const blockSchema = z.object({
  type: z.string(),
  text: z.string().default(""),
  thinking: z.string().default(""),
  signature: z.string().optional(),
  id: z.string().default(""),
  name: z.string().default(""),
  input: z.unknown().optional(),
  tool_use_id: z.string().default(""),
  // Server tool results and search results use other shapes for these two fields, which are ignored.
  content: joinedTextSchema.catch(""),
  source: z
    .object({ type: z.string(), media_type: z.string(), data: z.string(), url: z.string() })
    .partial()
    .catch({}),
  is_error: z.boolean().nullish(),
  title: z.string().nullish(),
});

const bodySchema = z.object({
  model: z.string(),
  max_tokens: z.number(),
  system: createPartsSchema(blockSchema).nullish(),
  messages: z.array(
    z.object({ role: z.enum(["user", "assistant", "system"]), content: createPartsSchema(blockSchema) }),
  ),
  tools: z.array(z.object({ name: z.string().optional() })).nullish(),
});

type WireBlock = z.infer<typeof blockSchema>;
type WireMessage = z.infer<typeof bodySchema>["messages"][number];
type MergedMessage = { role: string; index: number; blocks: WireBlock[] };

const imageTypes = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/** Parses and validates a Messages request. */
export function parseMessagesRequest(body: unknown): RequestContent {
  const { system, messages, tools } = bodySchema.parse(body);
  const [refusal] = validateMessages(messages);
  return {
    items: [{ role: "system" as const, content: system ?? [] }, ...messages].flatMap(
      ({ role, content }, index) => content.map((block) => ({ ...toItem(role, block), message: index - 1 })),
    ),
    tools: (tools ?? []).flatMap(({ name }) => (name ? [{ name }] : [])),
    refusal,
  };
}

function toItem(role: WireMessage["role"], block: WireBlock): ItemContent {
  switch (block.type) {
    case "text":
      return { type: role === "system" ? role : `${role}_text`, text: block.text };
    case "thinking":
      return { type: "reasoning", text: block.thinking, signature: block.signature };
    case "tool_use":
      return {
        type: "tool_call",
        id: block.id,
        name: block.name,
        arguments: JSON.stringify(block.input) ?? "",
      };
    case "tool_result":
      return {
        type: "tool_result",
        id: block.tool_use_id,
        text: block.content,
        isError: block.is_error === true,
      };
    case "image":
    case "document": {
      const { type, media_type: mediaType, data, url } = block.source;
      const bytes = data === undefined ? undefined : Buffer.from(data, type === "text" ? "utf8" : "base64");
      return { type: "user_file", mediaType, data: bytes, name: block.title ?? undefined, url };
    }
    default:
      return { type: "other", wireType: block.type };
  }
}

function* validateMessages(messages: readonly WireMessage[]): Generator<ProviderRefusal> {
  if (messages.length === 0)
    yield { rule: "no_messages", message: "messages: at least one message is required" };
  for (const [index, { role, content }] of messages.entries()) {
    const isPrefill = role === "assistant" && index === messages.length - 1;
    if (content.every((block) => block.type === "text" && block.text === "")) {
      if (isPrefill || role === "system") continue;
      yield {
        rule: "empty_content",
        message: `messages.${index}: all messages must have non-empty content except for the optional final assistant message`,
      };
    }
    for (const [blockIndex, block] of content.entries())
      yield* validateBlock(block, `messages.${index}.content.${blockIndex}`);
    if (isPrefill) yield* validatePrefill(content.at(-1), `messages.${index}`);
  }
  yield* validateToolPairing(mergeConsecutiveMessages(messages));
}

function* validateBlock(block: WireBlock, path: string): Generator<ProviderRefusal> {
  if (block.type === "text" && block.text.trim() === "") {
    const constraint = block.text === "" ? "be non-empty" : "contain non-whitespace text";
    yield { rule: "empty_content", message: `${path}: text content blocks must ${constraint}` };
  }
  if (block.type === "thinking" && !block.signature) {
    const errorDetail =
      block.signature === ""
        ? ": Invalid `signature` in `thinking` block"
        : ".thinking.signature: Field required";
    yield { rule: "invalid_thinking", message: path + errorDetail };
  }
  if (block.type === "tool_use" && !/^[\w-]+$/.test(block.id)) {
    yield {
      rule: "invalid_tool_call",
      message: `${path}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`,
    };
  }
  if (block.type === "tool_use" && !z.object({}).safeParse(block.input).success) {
    yield { rule: "invalid_tool_call", message: `${path}.tool_use.input: Input should be an object` };
  }
  if (block.type === "tool_result" && block.is_error && block.content === "") {
    yield {
      rule: "empty_content",
      message: `${path}.tool_result: content cannot be empty if \`is_error\` is true`,
    };
  }
  if (
    block.type === "image" &&
    block.source.type === "base64" &&
    !imageTypes.includes(block.source.media_type ?? "")
  ) {
    yield {
      rule: "unsupported_media",
      message: `${path}.image.source.base64.media_type: Input should be one of ${imageTypes.join(", ")}`,
    };
  }
}

function* validatePrefill(lastBlock: WireBlock | undefined, path: string): Generator<ProviderRefusal> {
  if (lastBlock?.type === "thinking") {
    yield {
      rule: "invalid_prefill",
      message: `${path}: The final block in an assistant message cannot be \`thinking\``,
    };
  }
  if (lastBlock?.type === "text" && lastBlock.text !== lastBlock.text.trimEnd()) {
    yield {
      rule: "invalid_prefill",
      message: `${path}: final assistant content cannot end with trailing whitespace`,
    };
  }
}

/** Merges consecutive messages with the same role, as the provider does before it pairs calls with results. */
function mergeConsecutiveMessages(messages: readonly WireMessage[]): MergedMessage[] {
  const turns: MergedMessage[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    const lastTurn = turns.at(-1);
    if (lastTurn?.role === role) lastTurn.blocks.push(...content);
    else if (role !== "system") turns.push({ role, index, blocks: [...content] });
  }
  return turns;
}

function* validateToolPairing(turns: readonly MergedMessage[]): Generator<ProviderRefusal> {
  const getCallIds = (turn?: MergedMessage) =>
    (turn?.blocks ?? []).filter(({ type }) => type === "tool_use").map(({ id }) => id);
  const duplicateCallId = findFirstDuplicate(turns.flatMap(getCallIds));
  if (duplicateCallId)
    yield { rule: "duplicate_id", message: `messages: \`tool_use\` ids must be unique: ${duplicateCallId}` };

  for (const [turnIndex, turn] of turns.entries()) {
    const path = `messages.${turn.index}`;
    const resultIds = turn.blocks
      .filter(({ type }) => type === "tool_result")
      .map((block) => block.tool_use_id);
    const previousCallIds = new Set(getCallIds(turns[turnIndex - 1]));
    const orphanResultId = resultIds.find((id) => !previousCallIds.has(id));
    if (orphanResultId !== undefined) {
      yield {
        rule: "orphan_tool_result",
        message: `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${orphanResultId}. Each \`tool_result\` block must have a corresponding \`tool_use\` block in the previous message.`,
      };
    }
    const duplicateResultId = findFirstDuplicate(resultIds);
    if (duplicateResultId) {
      yield {
        rule: "duplicate_tool_result",
        message: `${path}: each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${duplicateResultId}`,
      };
    }
    // Only results at the start of the next turn count, so text before a result leaves its call unanswered.
    const unansweredCallIds = new Set(getCallIds(turn));
    for (const block of turns[turnIndex + 1]?.blocks ?? []) {
      if (block.type !== "tool_result") break;
      unansweredCallIds.delete(block.tool_use_id);
    }
    if (unansweredCallIds.size > 0) {
      yield {
        rule: "unanswered_tool_call",
        message: `${path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...unansweredCallIds].join(", ")}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`,
      };
    }
  }
}
