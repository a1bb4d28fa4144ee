import { hash, randomUUID } from "node:crypto";
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import { type BaseMessage, HumanMessage, type MessageContent, ToolMessage } from "@langchain/core/messages";
import type { TurnContext } from "@midturn/sdk-server";
import { getNativeMessage, getSavedField, saveField } from "@midturn/sdk-server/steps";
import { isSummary, nativeMessageKey, toLangChainMessages } from "./messages.js";

/** Edited content, by the hash of the original message. */
type Edits = Record<string, MessageContent>;

const savedKey = "langchainEdits";

/**
 * Preserves what middleware changes in the state's user messages and tool results. The state is rebuilt from
 * the transcript, which has the original text, so redacted text would otherwise reach the model later.
 *
 * An edit is stored with the next response. Until then it is in the session's `saved` state, because the
 * request can fail after its messages are delivered.
 */
export class MessageEdits {
  /** Edits that have not been read back from the transcript. */
  readonly #savedEdits: Edits;
  /** The edits to store with the next response. */
  #unstoredEdits: Edits;
  /** The state's messages by id, each with its content as last seen. */
  readonly #trackedMessages = new Map<string, { key: string; json: string }>();

  constructor(private readonly turn: TurnContext) {
    this.#savedEdits = { ...(getSavedField(turn, savedKey) as Edits | undefined) };
    this.#unstoredEdits = { ...this.#savedEdits };
  }

  /** Converts a prompt to LangChain messages, with the edits that are stored in `context` applied. */
  restoreMessages(prompt: LanguageModelV4Prompt, context: LanguageModelV4Prompt = prompt): BaseMessage[] {
    const edits: Edits = {};
    for (const { role, content } of context) {
      if (role === "assistant")
        Object.assign(edits, Object(getNativeMessage(content, nativeMessageKey)).edits);
    }
    for (const key of Object.keys(this.#savedEdits)) {
      if (JSON.stringify(edits[key]) !== JSON.stringify(this.#savedEdits[key])) continue;
      delete this.#savedEdits[key];
      delete this.#unstoredEdits[key];
    }
    Object.assign(edits, this.#savedEdits);

    const messages = toLangChainMessages(prompt);
    for (const message of messages.filter(isEditable)) {
      const key = computeKey(message);
      if (edits[key] !== undefined) message.content = message.lc_kwargs.content = edits[key];
      message.id ??= randomUUID();
      this.#trackedMessages.set(message.id, { key, json: JSON.stringify(message.content) });
    }
    return messages;
  }

  /** Tracks the state's new messages, and saves the changes to those that are already tracked. */
  async recordEdits(messages: readonly BaseMessage[]): Promise<void> {
    let hasNewEdits = false;
    for (const message of messages.filter(isEditable)) {
      const { id = "", content } = message;
      const json = JSON.stringify(content);
      const tracked = this.#trackedMessages.get(id) ?? { key: computeKey(message), json };
      this.#trackedMessages.set(id, { ...tracked, json });
      if (tracked.json === json) continue;
      this.#savedEdits[tracked.key] = this.#unstoredEdits[tracked.key] = content;
      hasNewEdits = true;
    }
    if (hasNewEdits) await saveField(this.turn, savedKey, this.#savedEdits);
  }

  /** Returns the edits to store with a response, once. */
  takeUnstoredEdits(): Edits | undefined {
    const edits = this.#unstoredEdits;
    this.#unstoredEdits = {};
    return Object.keys(edits).length > 0 ? edits : undefined;
  }
}

function isEditable(message: BaseMessage): boolean {
  return (HumanMessage.isInstance(message) || ToolMessage.isInstance(message)) && !isSummary(message);
}

function computeKey(message: BaseMessage): string {
  const id = ToolMessage.isInstance(message) ? message.tool_call_id : message.id;
  return hash("sha256", JSON.stringify([id, message.text]), "base64url");
}
