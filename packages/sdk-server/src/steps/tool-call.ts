import { randomUUID } from "node:crypto";
import type { LanguageModelV4ToolCallPart } from "@ai-sdk/provider";
import type { ToolCall } from "@midturn/protocol";
import { parseJsonObject } from "./normalization/json.js";

/** A tool call from a model response. `arguments` is JSON text, which may be invalid. */
export type ModelToolCall = Pick<ToolCall, "id" | "name" | "arguments">;

/** Appended to a call's id to form the id of the call that replaces it after a hook changed it. */
export const replacementSuffix = ":rewritten";

/** Converts a call to a prompt part. Providers require an object, so invalid arguments become `{}`. */
export function toToolCallPart(call: ModelToolCall): LanguageModelV4ToolCallPart {
  const input = parseToolArguments(call) ?? {};
  return { type: "tool-call", toolCallId: call.id, toolName: call.name, input };
}

/**
 * Parses a call's arguments. Blank text, which models send for a tool without parameters, is `{}`.
 *
 * @returns `undefined` if the arguments are not a JSON object.
 */
export function parseToolArguments(call: ModelToolCall): Record<string, unknown> | undefined {
  return parseJsonObject(call.arguments.trim() || "{}");
}

/** Replaces missing and duplicate ids among one response's calls, in place. Some local models produce both. */
export function ensureUniqueCallIds(calls: readonly { id?: string }[]): void {
  const usedIds = new Set<string>();
  for (const call of calls) {
    if (!call.id?.isWellFormed() || usedIds.has(call.id) || call.id.endsWith(replacementSuffix))
      call.id = randomUUID();
    usedIds.add(call.id);
  }
}
