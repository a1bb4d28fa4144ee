/** One block of a request's conversation, normalized across wire formats. */
export type Item = ItemContent & {
  /** The index of the wire message that contained it, or -1 for a system prompt outside the messages. */
  readonly message: number;
};

/** An {@link Item} without its message index. */
export type ItemContent =
  | { readonly type: "system" | "user_text" | "assistant_text"; readonly text: string }
  | {
      readonly type: "user_file";
      /** Unset, like `data`, for a file referenced by URL or id. */
      readonly mediaType?: string;
      readonly data?: Uint8Array;
      readonly name?: string;
      readonly url?: string;
    }
  | { readonly type: "reasoning"; readonly text: string; readonly signature?: string }
  | { readonly type: "tool_call"; readonly id: string; readonly name: string; readonly arguments: string }
  | {
      readonly type: "tool_result";
      readonly id: string;
      readonly text: string;
      /** Always false in the OpenAI formats, which have no such field. */
      readonly isError: boolean;
    }
  | { readonly type: "other"; readonly wireType: string };

/** Returns an item's text: the arguments of a tool call, the name of a file, or else its `text`. */
export function textOf(item: Item): string {
  if (item.type === "tool_call") return item.arguments;
  if (item.type === "user_file") return item.name ?? "";
  return item.type === "other" ? "" : item.text;
}

/**
 * Lists every violation of the strictest pairing rule: each call has a unique id and exactly one result, with no
 * user input between the two. Some providers are more lenient, so an accepted request can still have violations.
 */
export function findPairingFaults(items: readonly Item[]): string[] {
  const faults: string[] = [];
  const seenCallIds = new Set<string>();
  const pendingCallIds = new Set<string>();
  for (const item of items) {
    if (item.type === "tool_call") {
      if (seenCallIds.has(item.id)) faults.push(`tool call ${item.id} appears twice`);
      seenCallIds.add(item.id);
      pendingCallIds.add(item.id);
    } else if (item.type === "tool_result" && !pendingCallIds.delete(item.id)) {
      faults.push(`tool result ${item.id} ${seenCallIds.has(item.id) ? "appears twice" : "has no call"}`);
    } else if ((item.type === "user_text" || item.type === "user_file") && pendingCallIds.size > 0) {
      faults.push(`user input comes before the result of ${[...pendingCallIds].join(", ")}`);
    }
  }
  return [...faults, ...[...pendingCallIds].map((id) => `tool call ${id} has no result`)];
}
