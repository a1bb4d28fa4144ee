import type { Json } from "../formats/format.js";
import { listMessages, listObjects, type RuleInput } from "./request.js";

/** Rejects a message that has the field `reasoning_content`. */
export function* checkNoReasoningContent(request: RuleInput): Generator<string> {
  const index = listMessages(request).findIndex((message) => "reasoning_content" in message);
  if (index >= 0) yield `'messages.${index}': property 'reasoning_content' is unsupported`;
}

/** Rejects a message that has `tool_calls` and no `reasoning_content`. An empty string is valid. */
export function* checkReasoningContent(request: RuleInput): Generator<string> {
  const index = listMessages(request).findIndex(
    (message) => message.tool_calls && typeof message.reasoning_content !== "string",
  );
  if (index >= 0)
    yield `Missing \`reasoning_content\` field in the assistant message at message index ${index}.`;
}

/** Rejects a message of the current turn that has `tool_calls` and no `reasoning_details`. */
export function* checkReasoningDetails(request: RuleInput): Generator<string> {
  if (
    listCurrentTurnMessages(request).some(
      (message) => message.tool_calls && listObjects(message.reasoning_details).length === 0,
    )
  ) {
    yield "Gemini models require OpenRouter reasoning details to be preserved in each request.";
  }
}

/** Rejects a message of the current turn whose first call has no thought signature. */
export function* checkThoughtSignatures(request: RuleInput): Generator<string> {
  for (const message of listCurrentTurnMessages(request)) {
    const call =
      listObjects(message.tool_calls)[0] ?? listObjects(message.parts).find((part) => part.functionCall);
    const extraContent = call?.extra_content as { google?: Json } | undefined;
    if (call && !call.thoughtSignature && !extraContent?.google?.thought_signature) {
      yield "Function call is missing a thought_signature in functionCall parts.";
    }
  }
}

/** Returns the messages after the last user text. Gemini validates signatures only in those. */
function listCurrentTurnMessages(request: RuleInput): Json[] {
  return listMessages(request).slice(
    (request.items.findLast(({ type }) => type === "user_text")?.message ?? -1) + 1,
  );
}
