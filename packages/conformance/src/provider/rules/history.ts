import { createHash, type Hash } from "node:crypto";
import type { Block } from "../formats/format.js";
import { type Item, textOf } from "../formats/items.js";
import { listObjects, type RuleInput } from "./request.js";

/** The state of the rules that depend on earlier responses. One provider's routes share it. */
export class ResponseHistory {
  /** For each thinking signature, the digests of the requests that it was issued for. */
  readonly #prefixDigests = new Map<string, Set<string>>();
  /** The last input of each request that a test finished with `refusal`. */
  readonly #refusedInputs: Item[] = [];

  /** Binds the thinking blocks in `blocks` to the system prompt, tools and messages of `request`. */
  recordThinking(request: RuleInput, blocks: readonly Block[]): void {
    for (const block of blocks) {
      if (block.type !== "reasoning") continue;
      const digest = request.items.reduce(hashItem, hashTools(request)).digest("hex");
      this.#prefixDigests.getOrInsert(block.signature, new Set()).add(digest);
    }
  }

  /** Records that the model refused the last user text or tool result of `request`. */
  recordRefusal({ items }: RuleInput): void {
    const input = items.findLast(({ type }) => type === "user_text" || type === "tool_result");
    if (input) this.#refusedInputs.push(input);
  }

  /** Rejects a recorded thinking block whose prefix has changed, unless the request has `drop_block`. */
  *checkThinking(request: RuleInput): Generator<string> {
    const thinking = request.json.thinking as
      | { block_binding?: { prefix_mismatch_behavior?: string } }
      | undefined;
    if (thinking?.block_binding?.prefix_mismatch_behavior === "drop_block") return;
    const hash = hashTools(request);
    for (const [index, items] of Map.groupBy(request.items, (item) => item.message)) {
      for (const item of items) {
        const expected =
          item.type === "reasoning" ? this.#prefixDigests.get(item.signature ?? "") : undefined;
        if (expected && !expected.has(hash.copy().digest("hex"))) {
          yield `messages.${index}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation. Remove the block, or set \`thinking.block_binding.prefix_mismatch_behavior\` to "drop_block".`;
        }
      }
      items.reduce(hashItem, hash);
    }
  }

  /** Rejects a request that still contains a refused input. */
  *checkRefusals({ items }: RuleInput): Generator<string> {
    for (const input of this.#refusedInputs) {
      const containsInput = (item: Item) =>
        textOf(item).includes(textOf(input)) &&
        (input.type === "tool_result"
          ? item.type === "tool_result" && item.id === input.id
          : item.type === "user_text");
      if (items.some(containsInput)) yield "The conversation contains a turn that the model refused.";
    }
  }
}

/** Hashes the tool definitions, without `cache_control`, because cache breakpoints move between requests. */
function hashTools({ json }: RuleInput): Hash {
  const tools = listObjects(json.tools).map((tool) => ({ ...tool, cache_control: undefined }));
  return createHash("sha256").update(JSON.stringify(tools));
}

function hashItem(hash: Hash, item: Item): Hash {
  return hash.update(JSON.stringify(item));
}
