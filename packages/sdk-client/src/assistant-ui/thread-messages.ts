import type { MessageStatus, ThreadMessageLike } from "@assistant-ui/react";
import { ToolOutcome, type TurnEnded, TurnEndReason, type UserMessage } from "@midturn/protocol";
import { describeTurnEnd } from "../labels/index.js";
import type { SessionSnapshot } from "../session-view.js";
import {
  createUpdateTracker,
  getOpeningMessages,
  isWaitingForUser,
  type StepUpdate,
  type Update,
} from "../updates/index.js";
import { type FileUrlGetter, toFilePart, toUserParts } from "./content.js";

type ThreadPart = Exclude<ThreadMessageLike["content"], string>[number];

/**
 * Creates a function that converts successive snapshots to assistant-ui's messages. Unchanged messages keep their
 * identity. A steer is a user message between two assistant messages.
 */
export function createMessageConverter(
  getFileUrl: FileUrlGetter,
): (snapshot: SessionSnapshot) => ThreadMessageLike[] {
  let builder = new ThreadBuilder(getFileUrl);
  let pagesKey = "";
  return (snapshot) => {
    const key = `${snapshot.loadCount} ${snapshot.transcript[0]?.sequence}`;
    if (key !== pagesKey) [builder, pagesKey] = [new ThreadBuilder(getFileUrl), key];
    return builder.getMessages(snapshot);
  };
}

class ThreadBuilder {
  readonly #getUpdates = createUpdateTracker();
  readonly #messages: ThreadMessageLike[] = [];
  /** The assistant message that output is added to, which is the last of `#messages`. */
  #output: { id: string; parts: Map<string, ThreadPart> } | undefined;

  constructor(private readonly getFileUrl: FileUrlGetter) {}

  getMessages(snapshot: SessionSnapshot): ThreadMessageLike[] {
    for (const update of this.#getUpdates(snapshot)) this.#applyUpdate(update);
    const openingMessages = getOpeningMessages(snapshot).filter(
      ({ id }) => !this.#messages.findLast((message) => message.id === id),
    );
    const messages = [...this.#messages, ...openingMessages.map((message) => this.#toUserMessage(message))];
    if (!this.#output || openingMessages.length > 0) return messages;
    const status = isWaitingForUser(snapshot)
      ? ({ type: "requires-action", reason: "interrupt" } as const)
      : ({ type: "running" } as const);
    return messages.with(-1, { ...(messages.at(-1) as ThreadMessageLike), status });
  }

  #applyUpdate(update: Update): void {
    if (update.type === "message") {
      this.#output = undefined;
      this.#messages.push(this.#toUserMessage(update.message));
    } else if (update.type === "turnEnded") {
      const status = toStatus(update.turnEnded);
      if (status.type === "incomplete" && status.error) this.#openOutput(`${update.turnId}:end`);
      this.#writeOutput(status);
      this.#output = undefined;
    } else if (update.type === "requestResolved") {
      for (const [key, part] of this.#output?.parts ?? []) {
        if (
          part.type !== "tool-call" ||
          (part.approval?.id !== update.id && Object(part.interrupt?.payload).id !== update.id)
        )
          continue;
        this.#output?.parts.set(key, { ...part, approval: undefined, interrupt: undefined });
      }
      this.#writeOutput();
    } else if ("stepId" in update) {
      const parts = this.#openOutput(update.stepId);
      const key = "partId" in update ? update.partId : "toolCallId" in update ? update.toolCallId : "";
      const part = this.#toPart(update, parts.get(key));
      if (part) parts.set(key, part);
      if (update.type === "stepDiscarded")
        for (const partId of parts.keys()) if (partId.startsWith(`${update.stepId}:`)) parts.delete(partId);
      this.#writeOutput();
    }
  }

  #openOutput(id: string): Map<string, ThreadPart> {
    if (!this.#output) this.#messages.push({ role: "assistant", content: [] });
    this.#output ??= { id, parts: new Map() };
    return this.#output.parts;
  }

  #writeOutput(status: MessageStatus = { type: "complete", reason: "stop" }): void {
    if (!this.#output) return;
    const { id, parts } = this.#output;
    this.#messages[this.#messages.length - 1] = {
      id,
      role: "assistant",
      content: [...parts.values()],
      status,
    };
  }

  #toUserMessage({ id, content, createTime, sender, metadata }: UserMessage): ThreadMessageLike {
    const parts = toUserParts(content, this.getFileUrl);
    return {
      id,
      role: "user",
      content: parts,
      createdAt: new Date(createTime),
      metadata: { custom: { ...metadata, sender } },
    };
  }

  /** Returns the part that `update` creates or changes. */
  #toPart(update: StepUpdate, part: ThreadPart | undefined): ThreadPart | undefined {
    const callPart = part as ThreadPart & { type: "tool-call" };
    switch (update.type) {
      case "text":
      case "reasoning":
        return {
          type: update.type,
          text: ((part as { text: string } | undefined)?.text ?? "") + update.text,
        };
      case "source": {
        const { id, url, title, mediaType } = update.source;
        return url
          ? { type: "source", sourceType: "url", id, url, title }
          : { type: "source", sourceType: "document", id, title, mediaType };
      }
      case "file":
        return toFilePart(update.file, this.getFileUrl);
      case "data":
        return { type: "data", name: update.data.name, data: JSON.parse(update.data.json) };
      case "toolCall":
        return {
          type: "tool-call",
          toolCallId: update.toolCallId,
          toolName: update.call.name,
          argsText: update.call.arguments,
        };
      case "approvalRequested":
        return { ...callPart, approval: { id: update.approval.id } };
      case "inputRequested": {
        const { id, prompt, schema } = update.request;
        return {
          ...callPart,
          interrupt: { type: "human", payload: { id, prompt, schema: JSON.parse(schema) } },
        };
      }
      case "toolResult": {
        const { outcome, output, structuredOutput } = update.result;
        return {
          ...callPart,
          result: structuredOutput ? JSON.parse(structuredOutput) : output,
          isError: outcome !== ToolOutcome.OK,
        };
      }
      default:
        return undefined;
    }
  }
}

function toStatus(turnEnded: TurnEnded): MessageStatus {
  switch (turnEnded.reason) {
    case TurnEndReason.COMPLETED:
      return { type: "complete", reason: "stop" };
    case TurnEndReason.STOPPED:
    case TurnEndReason.INTERRUPTED:
      return { type: "incomplete", reason: "cancelled" };
    case TurnEndReason.LIMIT:
      return { type: "incomplete", reason: "length" };
    default:
      return { type: "incomplete", reason: "error", error: describeTurnEnd(turnEnded).text };
  }
}
