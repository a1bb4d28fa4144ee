import { randomUUID } from "node:crypto";
import {
  type FilePart,
  getMediaTypeEssence,
  matchesMediaType,
  type Step,
  ToolOutcome,
  type UserMessage,
} from "@midturn/protocol";
import { formatTextAttachment, type TurnContext, textMediaTypes } from "@midturn/sdk-server";
import { imageMediaTypes } from "../media-types.js";
import { toValidToolName } from "../tool-name.js";
import type { Block, ToolResultBlock } from "./sdk.js";

/** Converts the parts of user messages to blocks, in order, and reads their attachments. */
export async function loadMessageBlocks(
  turn: TurnContext,
  messages: readonly UserMessage[],
): Promise<Block[]> {
  const parts = messages.flatMap(({ content }) => content);
  const blocks = parts.map(({ part }) =>
    part.case === "file" ? loadFileBlock(turn, part.value) : createTextBlock(part.value ?? ""),
  );
  return (await Promise.all(blocks)).filter(isSendable);
}

/** Claude trims a steer. Tags preserve leading and trailing whitespace, such as the indentation of pasted code. */
export function preserveWhitespace(blocks: Block[]): Block[] {
  const text = formatBlocks(blocks.filter(({ type }) => type === "text"));
  return text === text.trim()
    ? blocks
    : [createTextBlock("<message>"), ...blocks, createTextBlock("</message>")];
}

/**
 * Converts a stored step to the blocks of its output and of its tool results. Reasoning is omitted, since it requires
 * a signature. Calls that the provider would reject, as after an import, are made valid.
 *
 * @param usedCallIds - The ids of the conversation's earlier calls. This adds the step's own.
 */
export function toStepBlocks(step: Step, usedCallIds: Set<string>): Record<"output" | "results", Block[]> {
  const blocks: Record<"output" | "results", Block[]> = { output: [], results: [] };
  for (const { part } of step.parts) {
    if (part.case === "text") blocks.output.push(...[createTextBlock(part.value)].filter(isSendable));
    if (part.case !== "toolCall") continue;
    const call = part.value;
    const id = /^[\w-]+$/.test(call.id) && !usedCallIds.has(call.id) ? call.id : `toolu_${randomUUID()}`;
    usedCallIds.add(id);
    blocks.output.push({
      type: "tool_use",
      id,
      name: toValidToolName(call.name),
      input: parseInput(call.arguments),
    });
    const { outcome, output } = step.results.find(({ callId }) => callId === call.id) ?? {};
    const content = output?.trim() ? output : "(no output)";
    blocks.results.push({
      type: "tool_result",
      tool_use_id: id,
      content,
      is_error: outcome !== ToolOutcome.OK,
    });
  }
  return blocks;
}

/** Formats blocks as text. A block without text becomes `[type]`. */
export function formatBlocks(content: ToolResultBlock["content"] = ""): string {
  if (typeof content === "string") return content;
  return content.map((block) => (block.type === "text" ? block.text : `[${block.type}]`)).join("\n");
}

async function loadFileBlock(turn: TurnContext, file: FilePart): Promise<Block> {
  const { id, mediaType } = file;
  const bytes = await turn.file(id);
  if (matchesMediaType(textMediaTypes, mediaType)) return createTextBlock(formatTextAttachment(file, bytes));
  return {
    type: matchesMediaType(imageMediaTypes, mediaType) ? "image" : "document",
    source: {
      type: "base64",
      media_type: getMediaTypeEssence(mediaType),
      data: Buffer.from(bytes).toString("base64"),
    },
  };
}

function parseInput(json: string): object {
  try {
    const input = JSON.parse(json);
    return input?.constructor === Object ? input : {};
  } catch {
    return {};
  }
}

function createTextBlock(text: string): Block {
  return { type: "text", text };
}

// The provider rejects blank text blocks.
function isSendable(block: Block): boolean {
  return block.type !== "text" || block.text.trim() !== "";
}
