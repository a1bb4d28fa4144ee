import { hash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { Mode, matchesMediaType, type UserMessage, UserMessageSchema } from "@midturn/protocol";
import type { HistoryEntry, TurnContext } from "../harness.js";
import { formatTextAttachment, textMediaTypes } from "../text-attachment.js";
import { isSummaryEntry, readContext } from "./context.js";

type MessagePart = UserMessage["content"][number]["part"];

interface Tag {
  readonly name: "user-message" | "context-message";
  readonly attributes: string;
}

/** Matches the text after a `<` that would open or close a `Tag`. */
const tagNamePattern = /^[\s/]*(user|context)\W?message/i;
const maxLookaheadLength = 64;
const maxCachedSummaryCount = 10_000;

/** The first two senders of each summarized prefix, so that a turn need not read the whole transcript. */
const sendersBySummary = new Map<string, readonly string[]>();

/**
 * Returns `messages` in the form in which a model must read them. A context message is enclosed in a
 * `<context-message>` tag. From a session's second sender on, each other message is enclosed in a `<user-message>` tag
 * that names its sender. Such tags in a user's own text are escaped, and text attachments become text parts.
 *
 * @param messages - `turn.input`, or the result of `turn.take`. An unchanged message is returned by reference.
 * @example
 * ```ts
 * for (const message of await attributeMessages(turn, turn.input)) agent.send(textOf(message));
 * ```
 */
export async function attributeMessages(
  turn: TurnContext,
  messages: readonly UserMessage[],
): Promise<UserMessage[]> {
  if (messages.length === 0) return [];
  const ids = new Set(messages.map(({ id }) => id));
  const { entries } = await readContext(turn);
  const earlierMessages = [...listMessages(entries), ...turn.input].filter(({ id }) => !ids.has(id));
  const attributeMessage = await createAttributor(turn, entries, [...earlierMessages, ...messages]);
  return Promise.all(messages.map(attributeMessage));
}

/**
 * Returns a function that attributes any message in `conversation`: the messages of `entries` and later ones.
 * A message's tag depends only on earlier messages, so each request extends the previous one.
 */
export async function createAttributor(
  turn: TurnContext,
  entries: readonly HistoryEntry[],
  conversation: readonly UserMessage[],
): Promise<(message: UserMessage) => Promise<UserMessage>> {
  const senders = new Set(await readSummarizedSenders(turn, entries[0], conversation[0]));
  const tags = new Map<UserMessage, Tag>();
  for (const message of conversation) {
    const attributes = message.sender && ` from=${quoteAttribute(message.sender)}`;
    const [firstSender = "", secondSender] = senders;
    addSender(senders, message);
    if (message.mode === Mode.CONTEXT) tags.set(message, { name: "context-message", attributes });
    else if (senders.size > 1) {
      const suffix = secondSender ? "" : ` all-earlier-messages-from=${quoteAttribute(firstSender)}`;
      tags.set(message, { name: "user-message", attributes: attributes + suffix });
    }
  }
  return async (message) => (tags.size > 0 ? wrapMessageInTag(turn, message, tags.get(message)) : message);
}

/** Returns the user messages and context messages among `entries`. */
export function listMessages(entries: readonly HistoryEntry[]): UserMessage[] {
  return entries.flatMap(({ entry }) => (entry.case === "message" ? entry.value : []));
}

/** Adds a message's sender to `senders`. Skips context messages, and imported messages that have no sender. */
function addSender(senders: Set<string>, { sender, mode }: UserMessage): void {
  if (sender && mode !== Mode.CONTEXT) senders.add(sender);
}

async function readSummarizedSenders(
  turn: TurnContext,
  summary: HistoryEntry | undefined,
  nextMessage: UserMessage | undefined,
): Promise<readonly string[]> {
  if (!summary || !isSummaryEntry(summary) || !nextMessage) return [];
  // The time distinguishes a session from a deleted one that had the same id.
  const key = hash(
    "sha256",
    JSON.stringify([turn.tenant, turn.sessionId, summary.sequence, nextMessage.createTime]),
  );
  const cachedSenders = sendersBySummary.get(key);
  if (cachedSenders) return cachedSenders;

  const senders = new Set<string>();
  for await (const { entry, sequence } of turn.history()) {
    if (entry.case === "message") addSender(senders, entry.value);
    if (senders.size > 1 || sequence === summary.entry.value.lastEntrySequence) break;
  }
  const [oldestKey = ""] = sendersBySummary.keys();
  if (sendersBySummary.size >= maxCachedSummaryCount) sendersBySummary.delete(oldestKey);
  sendersBySummary.set(key, [...senders]);
  return [...senders];
}

async function wrapMessageInTag(turn: TurnContext, message: UserMessage, tag?: Tag): Promise<UserMessage> {
  const originalParts = await Promise.all(message.content.map(({ part }) => inlineTextFile(turn, part)));
  const originalTexts = originalParts.map((part) => (part.case === "text" ? part.value : ""));
  const texts = escapeTags(originalTexts);
  if (!tag && texts.every((text, index) => text === originalTexts[index])) return message;

  const parts = originalParts.map(
    (part, index): MessagePart => (part.case === "text" ? { case: "text", value: texts[index] ?? "" } : part),
  );
  if (tag) {
    // A message with one text keeps one part, because some middleware reads only string content.
    const [openingTag, closingTag] = [`<${tag.name}${tag.attributes}>`, `</${tag.name}>`];
    if (parts[0]?.case === "text") parts[0].value = `${openingTag}\n${parts[0].value}`;
    else parts.unshift({ case: "text", value: openingTag });
    const lastPart = parts.at(-1);
    if (lastPart?.case === "text") lastPart.value += `\n${closingTag}`;
    else parts.push({ case: "text", value: closingTag });
  }
  const { content } = create(UserMessageSchema, { content: parts.map((part) => ({ part })) });
  return { ...message, content };
}

async function inlineTextFile(turn: TurnContext, part: MessagePart): Promise<MessagePart> {
  if (part.case !== "file" || !matchesMediaType(textMediaTypes, part.value.mediaType)) return part;
  return { case: "text", value: formatTextAttachment(part.value, await turn.file(part.value.id)) };
}

/** A provider can concatenate the parts of a message, so a tag that spans several of `texts` is also escaped. */
function escapeTags(texts: readonly string[]): string[] {
  const joinedText = texts.join("");
  let startIndex = 0;
  return texts.map((text) => {
    const escapedText = text.replace(/[<＜﹤]/g, (bracket, index: number) => {
      const nextIndex = startIndex + index + 1;
      const lookahead = joinedText.slice(nextIndex, nextIndex + maxLookaheadLength);
      return tagNamePattern.test(lookahead.normalize("NFKC").replace(/\p{Cf}/gu, "")) ? "&lt;" : bracket;
    });
    startIndex += text.length;
    return escapedText;
  });
}

function quoteAttribute(value: string): string {
  return `"${value.replace(/["&<>\p{C}\p{Zl}\p{Zp}]/gu, (character) => `&#${character.codePointAt(0)};`)}"`;
}
