import { z } from "zod";
import { joinedTextSchema } from "./content.js";
import { findFirstDuplicate, type OfferedTool, type ProviderRefusal, type RequestContent } from "./format.js";
import type { Item, ItemContent } from "./items.js";
import { contentSchema, convertPartToItem } from "./openai.js";

/** Earlier responses and their items, indexed by id, which later requests can reference. */
export interface ResponseStore {
  readonly items: Map<string, () => unknown>;
  readonly responses: Map<string, { previousResponseId: unknown; input: unknown; getOutput(): unknown[] }>;
}

const toolsSchema = z
  .array(
    z.object({
      type: z.string(),
      name: z.string().optional(),
      tools: z.array(z.object({ name: z.string() })).optional(),
    }),
  )
  .nullish();

const itemSchema = z
  .object({
    type: z.string().default("message"),
    id: z.string().nullish(),
    role: z.string().default("user"),
    content: contentSchema.nullish(),
    summary: joinedTextSchema.catch(""),
    encrypted_content: z.string().nullish(),
    call_id: z.string().nullish(),
    name: z.string().nullish(),
    arguments: z.unknown().optional(),
    output: joinedTextSchema.catch(""),
    tools: toolsSchema.catch(undefined),
  })
  .refine((item) => item.type !== "function_call" || typeof item.arguments === "string", {
    path: ["arguments"],
    error: "expected a string",
  });

const inputSchema = z.preprocess(
  (input) => (typeof input === "string" ? [{ content: input }] : (input ?? [])),
  z.array(itemSchema),
);

const bodySchema = z.object({
  model: z.string(),
  instructions: z.string().nullish(),
  input: inputSchema.default([]),
  previous_response_id: z.string().nullish(),
  store: z.boolean().nullish(),
  tools: toolsSchema,
});

type WireItem = z.infer<typeof itemSchema>;

/** Parses and validates a Responses request, and resolves its item references and `previous_response_id`. */
export function parseResponsesRequest(body: unknown, responseStore: ResponseStore): RequestContent {
  const {
    instructions,
    input: requestItems,
    previous_response_id: previousResponseId,
    store,
    tools,
  } = bodySchema.parse(body);
  const input = [...loadHistory(previousResponseId, responseStore), ...requestItems].map((item) => {
    const getReferencedItem = isReference(item) ? responseStore.items.get(item.id ?? "") : undefined;
    return getReferencedItem ? itemSchema.parse(getReferencedItem()) : item;
  });
  const items: Item[] = input.flatMap((wireItem, message) =>
    toItems(wireItem).map((item) => ({ ...item, message })),
  );
  if (instructions) items.unshift({ type: "system", text: instructions, message: -1 });

  const [refusal]: Iterable<ProviderRefusal> =
    previousResponseId && !responseStore.responses.has(previousResponseId)
      ? [
          {
            rule: "unknown_reference",
            message: `Previous response with id '${previousResponseId}' not found.`,
          },
        ]
      : validateInput(input, store === false);
  // Tools that were loaded during the conversation are listed in its items.
  const offeredTools = [tools, ...input.map((item) => item.tools)].flatMap((list) => list ?? []);
  return { items, tools: offeredTools.flatMap(toTools), refusal };
}

function loadHistory(id: unknown, { responses }: ResponseStore): WireItem[] {
  const itemBatches: WireItem[][] = [];
  for (
    let storedResponse = responses.get(String(id));
    storedResponse;
    storedResponse = responses.get(String(storedResponse.previousResponseId))
  ) {
    itemBatches.push(
      inputSchema.parse(storedResponse.getOutput()),
      inputSchema.parse(storedResponse.input ?? []),
    );
  }
  return itemBatches.reverse().flat();
}

/** Whether `item` references a stored item. A reasoning item with no `encrypted_content` is also a reference. */
function isReference(item: WireItem): boolean {
  return (
    item.type === "item_reference" || (item.type === "reasoning" && !!item.id && !item.encrypted_content)
  );
}

function toTools({ type, name, tools }: NonNullable<z.infer<typeof toolsSchema>>[number]): OfferedTool[] {
  if (type === "namespace") return (tools ?? []).map((tool) => ({ name: tool.name, namespace: name }));
  return name ? [{ name }] : [];
}

function toItems(item: WireItem): ItemContent[] {
  const id = item.call_id ?? "";
  switch (item.type) {
    case "message":
      return (item.content ?? []).map((part) => convertPartToItem(item.role, part));
    case "reasoning":
      return [{ type: "reasoning", text: item.summary, signature: item.encrypted_content ?? undefined }];
    case "function_call":
      return [{ type: "tool_call", id, name: item.name ?? "", arguments: String(item.arguments) }];
    case "function_call_output":
      // To resume a thread goal, Codex sends a function_call_output with no call_id.
      if (item.call_id === undefined) return [{ type: "other", wireType: item.type }];
      return [{ type: "tool_result", id, text: item.output, isError: false }];
    default:
      return [{ type: "other", wireType: item.type }];
  }
}

function* validateInput(input: readonly WireItem[], isStoreDisabled: boolean): Generator<ProviderRefusal> {
  if (input.length === 0) {
    yield { rule: "no_messages", message: `One of "input" or "previous_response_id" must be provided.` };
  }
  const unresolvedReference = input.find(isReference);
  if (unresolvedReference) {
    const hint = isStoreDisabled ? " Items are not persisted when `store` is set to false." : "";
    yield {
      rule: "unknown_reference",
      status: 404,
      message: `Item with id '${unresolvedReference.id}' not found.${hint}`,
    };
  }
  const duplicateId = findFirstDuplicate(input.flatMap((item) => item.id ?? []));
  if (duplicateId) {
    yield {
      rule: "duplicate_id",
      message: `Duplicate item found with id ${duplicateId}. Remove duplicate items from your input and try again.`,
    };
  }

  // Unlike Chat Completions, this API pairs by id only, so it allows a message between a call and its output.
  const outputCallIds = new Set(
    input.filter(({ type }) => type === "function_call_output").map((item) => item.call_id),
  );
  const callIds = new Set(input.filter(({ type }) => type.endsWith("_call")).map((item) => item.call_id));
  for (const { type, call_id: id } of input) {
    if (type === "function_call" && !outputCallIds.has(id)) {
      yield { rule: "unanswered_tool_call", message: `No tool output found for function call ${id}.` };
    }
    if (type === "function_call_output" && id !== undefined && !callIds.has(id)) {
      yield {
        rule: "orphan_tool_result",
        message: `No tool call found for function call output with call_id ${id}.`,
      };
    }
  }
}
