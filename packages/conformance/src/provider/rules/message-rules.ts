import type { Item } from "../formats/items.js";
import { textOf } from "../formats/items.js";
import { parseJson } from "../formats/json.js";
import { listMessages, listObjects, type RuleInput } from "./request.js";

type Role = "system" | "user" | "assistant" | "tool";

/** Returns the role of each wire message. A message that starts with a tool result has the role `tool`. */
function listRoles(request: RuleInput): Role[] {
  // The Responses API has input items instead of messages, and does not constrain their order.
  if (request.format.name === "openai-responses") return [];
  const itemsByMessage = Map.groupBy(request.items, (item) => item.message);
  return listMessages(request).map(({ role = "user" }, index) => {
    if (itemsByMessage.get(index)?.[0]?.type === "tool_result") return "tool";
    if (role === "model") return "assistant";
    return role === "developer" ? "system" : (role as Role);
  });
}

/** Rejects adjacent messages with the same role, a late system message, and an assistant message first. */
export function* checkAlternatingRoles(request: RuleInput): Generator<string> {
  const roles = listRoles(request);
  for (const [index, role] of roles.entries()) {
    const previous = roles[index - 1] ?? "system";
    const isValid =
      role === "system"
        ? index === 0
        : previous === "system"
          ? role === "user"
          : role === "tool" || role !== previous;
    if (!isValid) {
      yield `After the optional system message, conversation roles must alternate user/assistant/user/assistant/... (message ${index} has role '${role}')`;
    }
  }
}

/** Rejects a Chat Completions user message that directly follows a tool result. */
export function* checkUserAfterTool(request: RuleInput): Generator<string> {
  if (request.format.name !== "openai-chat") return;
  const roles = listRoles(request);
  if (roles.some((role, index) => role === "user" && roles[index - 1] === "tool"))
    yield "Unexpected role 'user' after role 'tool'";
}

/** Rejects a message that has both a tool result and user text. */
export function* checkSeparateToolResults({ items }: RuleInput): Generator<string> {
  const resultMessages = new Set(
    items.filter(({ type }) => type === "tool_result").map((item) => item.message),
  );
  const mixedTextItem = items.find(
    ({ type, message }) => type === "user_text" && resultMessages.has(message),
  );
  if (mixedTextItem) yield `Message ${mixedTextItem.message} mixes function responses with text.`;
}

/** Rejects a conversation that ends with assistant output. */
export function* checkPrefill({ items }: RuleInput): Generator<string> {
  const lastType = items.findLast(({ type }) => type !== "system")?.type;
  if (lastType === "assistant_text" || lastType === "reasoning") {
    yield "This model does not support assistant message prefill. The conversation must end with a user message.";
  }
}

/** Rejects blank text, and a message that has no content other than reasoning. */
export function* checkNonEmptyContent(request: RuleInput): Generator<string> {
  const isText = ({ type }: Item) => type === "user_text" || type === "assistant_text" || type === "system";
  const blankItem = request.items.find((item) => isText(item) && textOf(item).trim() === "");
  if (blankItem) yield `Message ${blankItem.message}: text must contain non-whitespace characters.`;
  const nonEmptyMessageIndexes = new Set(
    request.items.filter(({ type }) => type !== "reasoning").map((item) => item.message),
  );
  const emptyIndex = listRoles(request).findIndex(
    (role, index) => role !== "system" && !nonEmptyMessageIndexes.has(index),
  );
  if (emptyIndex >= 0) yield `Message ${emptyIndex} must have either content or tool calls.`;
}

/** Rejects a tool result that has neither text nor a file. */
export function* checkNonEmptyToolResults(request: RuleInput): Generator<string> {
  const messages = listMessages(request);
  for (const item of request.items) {
    if (item.type !== "tool_result" || item.text.trim() !== "") continue;
    const { content, output } = messages[item.message] ?? {};
    const anthropicBlock = listObjects(content).find((block) => block.tool_use_id === item.id);
    const parts = listObjects(anthropicBlock ? anthropicBlock.content : (output ?? content));
    if (parts.every((part) => part.text !== undefined)) yield `The result of tool call ${item.id} is empty.`;
  }
}

/** Rejects a lone surrogate in any string of the body, or in the decoded arguments of a tool call. */
export function* checkUnicode({ json, items }: RuleInput): Generator<string> {
  const decodedArguments = items.map((item) => item.type === "tool_call" && parseJson(item.arguments));
  if (!isWellFormed([json, decodedArguments]))
    yield "The request body is not valid JSON: no low surrogate in string";
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  return Object.entries(value).every(([key, child]) => key.isWellFormed() && isWellFormed(child));
}

/** Rejects more than 4 `cache_control` breakpoints, one on a thinking block, and a 1h TTL after a 5m TTL. */
export function* checkCacheControl(request: RuleInput): Generator<string> {
  const { json } = request;
  const messageBlocks = listMessages(request)
    .flatMap((message) => listObjects(message.content))
    .flatMap((block) => [...listObjects(block.content), block]);
  // A `cache_control` at the top level of the body applies to the last block.
  const cacheControlBlocks = [
    ...listObjects(json.tools),
    ...listObjects(json.system),
    ...messageBlocks,
    json,
  ].filter((block) => block.cache_control);
  if (cacheControlBlocks.length > 4)
    yield `A maximum of 4 blocks with cache_control may be provided. Found ${cacheControlBlocks.length}.`;
  if (cacheControlBlocks.some(({ type }) => type === "thinking" || type === "redacted_thinking")) {
    yield "thinking.cache_control: Extra inputs are not permitted";
  }
  const ttls = cacheControlBlocks.map((block) => (block.cache_control as { ttl?: string }).ttl ?? "5m");
  if (ttls.includes("5m") && ttls.lastIndexOf("1h") > ttls.indexOf("5m")) {
    yield "A ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.";
  }
}
