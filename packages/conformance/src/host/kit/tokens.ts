import { randomBytes } from "node:crypto";
import type { TranscriptEntry, UserMessage } from "@midturn/protocol";
import { type Item, textOf } from "../../provider/index.js";

// Every text that the suite generates contains a unique trace token. The prefix identifies its origin: `ref`
// for user text, `say` for assistant text, `out` for tool output, and the provider's `ticket` for a tool
// call.
const tokenPattern = /(?:ref|say|out)_[A-Za-z0-9]*_[0-9a-f]{8}|ticket_[0-9a-f]{24}/g;

/** Generates a trace token. `label` only makes reports easier to read. */
export function createToken(kind: "ref" | "say" | "out", label: string | number = ""): string {
  return `${kind}_${`${label}`.replace(/[^A-Za-z0-9]/g, "").slice(0, 20)}_${randomBytes(4).toString("hex")}`;
}

/** Returns the trace tokens in `text`, in order. */
export function findTokens(text: string): string[] {
  return text.match(tokenPattern) ?? [];
}

/** Whether `token` identifies user text. */
export function isUserToken(token: string): boolean {
  return token.startsWith("ref_");
}

/** Returns the text parts of a message. */
export function getTextParts({ content }: Pick<UserMessage, "content">): string[] {
  return content.flatMap(({ part }) => (part.case === "text" ? [part.value] : []));
}

/** Returns the trace tokens in a message's text parts. */
export function getMessageTokens(message: UserMessage): string[] {
  return getTextParts(message).flatMap(findTokens);
}

/** Returns the trace tokens in a transcript entry: a message's text, or a step's text and tool calls. */
export function getEntryTokens({ entry }: TranscriptEntry): string[] {
  if (entry.case === "message") return getMessageTokens(entry.value);
  if (entry.case !== "step") return [];
  return entry.value.parts.flatMap(({ part }) => {
    if (part.case === "text") return findTokens(part.value);
    return part.case === "toolCall" ? findTokens(part.value.arguments) : [];
  });
}

/** Returns the trace tokens in a model request's items, in order. */
export function getItemTokens(items: readonly Item[]): string[] {
  return items.flatMap((item) => findTokens(textOf(item)));
}
