import type { Json } from "./format.js";
import { type Item, textOf } from "./items.js";

const bytesPerToken = 4;
const tokensPerFile = 1000;

/** Estimates the size of a request in tokens, from its conversation and its tool definitions. */
export function countInputTokens({
  items,
  json,
}: {
  readonly items: readonly Item[];
  readonly json: Json;
}): number {
  const countTokens = (text: string) => Math.ceil(Buffer.byteLength(text) / bytesPerToken);
  return items.reduce(
    (total, item) => total + (item.type === "user_file" ? tokensPerFile : countTokens(textOf(item))),
    countTokens(JSON.stringify(json.tools) ?? ""),
  );
}
