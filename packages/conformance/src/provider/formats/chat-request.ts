import { z } from "zod";
import type { ProviderRefusal, RequestContent } from "./format.js";
import type { ItemContent } from "./items.js";
import { contentSchema, convertPartToItem } from "./openai.js";

const messageSchema = z.object({
  role: z.enum(["system", "developer", "user", "assistant", "tool"]),
  content: contentSchema.nullish(),
  reasoning_content: z.string().nullish(),
  tool_calls: z
    .array(z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) }))
    .nullish(),
  tool_call_id: z.string().default(""),
});

const bodySchema = z.object({
  model: z.string(),
  messages: z.array(messageSchema),
  tools: z.array(z.object({ function: z.object({ name: z.string() }).optional() })).nullish(),
});

type WireMessage = z.infer<typeof messageSchema>;

const emptyArrayMessage =
  "empty array. Expected an array with minimum length 1, but got an empty array instead.";

/** Parses and validates a Chat Completions request. */
export function parseChatRequest(body: unknown): RequestContent {
  const { messages, tools } = bodySchema.parse(body);
  const [refusal] = validateMessages(messages);
  return {
    items: messages.flatMap((wireMessage, message) =>
      toItems(wireMessage).map((item) => ({ ...item, message })),
    ),
    tools: (tools ?? []).flatMap((tool) => tool.function ?? []),
    refusal,
  };
}

function toItems({ role, content, reasoning_content, tool_calls, tool_call_id }: WireMessage): ItemContent[] {
  const parts = content ?? [];
  if (role === "tool") {
    const text = parts.flatMap((part) => part.text ?? []).join("\n");
    return [{ type: "tool_result", id: tool_call_id, text, isError: false }];
  }
  return [
    ...(reasoning_content ? [{ type: "reasoning" as const, text: reasoning_content }] : []),
    // Clients send "" as the content of an assistant message that has only tool calls.
    ...parts
      .filter((part) => role !== "assistant" || part.text !== "")
      .map((part) => convertPartToItem(role, part)),
    ...(tool_calls ?? []).map((call) => ({ type: "tool_call" as const, id: call.id, ...call.function })),
  ];
}

function* validateMessages(messages: readonly WireMessage[]): Generator<ProviderRefusal> {
  if (messages.length === 0)
    yield { rule: "no_messages", message: `Invalid 'messages': ${emptyArrayMessage}` };
  let pendingCallIds = new Set<string>();
  let resultIndexByCallId = new Map<string, number>();
  for (const [index, { role, content, tool_calls: calls, tool_call_id: id }] of messages.entries()) {
    if (calls?.length === 0) {
      yield {
        rule: "invalid_tool_call",
        message: `Invalid 'messages[${index}].tool_calls': ${emptyArrayMessage}`,
      };
    }
    if (!content && !calls) {
      yield {
        rule: "empty_content",
        message: `Invalid value for 'messages[${index}].content': expected a string, got null.`,
      };
    }
    if (role !== "tool") {
      yield* reportUnansweredCalls(pendingCallIds);
      pendingCallIds = new Set(calls?.map((call) => call.id));
      resultIndexByCallId = new Map();
    } else if (pendingCallIds.delete(id)) {
      resultIndexByCallId.set(id, index);
    } else if (resultIndexByCallId.has(id)) {
      yield {
        rule: "duplicate_tool_result",
        message: `Invalid parameter: Duplicate value for 'tool_call_id' of '${id}', in messages[${resultIndexByCallId.get(id)}] and messages[${index}].`,
      };
    } else {
      yield {
        rule: "orphan_tool_result",
        message: `Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls': '${id}' in messages[${index}].`,
      };
    }
  }
  yield* reportUnansweredCalls(pendingCallIds);
}

function* reportUnansweredCalls(pendingCallIds: ReadonlySet<string>): Generator<ProviderRefusal> {
  if (pendingCallIds.size === 0) return;
  yield {
    rule: "unanswered_tool_call",
    message: `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${[...pendingCallIds].join(", ")}`,
  };
}
