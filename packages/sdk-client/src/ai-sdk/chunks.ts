import {
  type FilePart,
  FinishReason,
  ToolOutcome,
  type TurnEnded,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import type { FileUIPart, TextUIPart, UIMessageChunk } from "ai";
import { describeTurnEnd } from "../labels/index.js";
import type { SessionHandle } from "../session-handle.js";
import { loadDataUrl, parseCallArguments, type Update } from "../updates/index.js";

/** Converts the content of a message to UI parts. Its files become `data:` URLs. */
export function loadUserParts(
  session: SessionHandle,
  { content }: Pick<UserMessage, "content">,
): Promise<(TextUIPart | FileUIPart)[]> {
  return Promise.all(
    content.map(({ part }) =>
      part.case === "file"
        ? loadFilePart(session, part.value)
        : ({ type: "text", text: part.value ?? "" } as const),
    ),
  );
}

async function loadFilePart(session: SessionHandle, file: FilePart): Promise<FileUIPart> {
  // A file in the outbox has no id yet.
  const url = file.id ? await loadDataUrl(session, file) : `data:${file.mediaType},`;
  return { type: "file", mediaType: file.mediaType, filename: file.name || undefined, url };
}

/**
 * Creates the converter of one turn's updates to the chunks of one assistant message. It converts every `message`
 * update to a steer, so the caller omits the turn's opening messages.
 */
export function createChunkConverter(
  session: SessionHandle,
): (update: Update) => AsyncIterable<UIMessageChunk> {
  let openPart: { type: "text" | "reasoning"; id: string } | undefined;

  return async function* convertUpdate(update) {
    if (update.type === "queueStatus" || update.type === "requestResolved") return;
    // A source or data part does not end the open text part.
    const splitsText = update.type !== "source" && update.type !== "data";
    if (openPart && splitsText && openPart.id !== (update as { partId?: string }).partId) {
      yield { type: `${openPart.type}-end`, id: openPart.id };
      openPart = undefined;
    }
    switch (update.type) {
      case "text":
      case "reasoning": {
        const { type, partId: id, text } = update;
        if (!openPart) yield { type: `${type}-start`, id };
        openPart = { type, id };
        return yield { type: `${type}-delta`, id, delta: text };
      }
      case "message":
        return yield {
          type: "steering-message",
          id: update.message.id,
          parts: await loadUserParts(session, update.message),
        };
      case "stepStarted":
        return yield { type: "start-step" };
      case "stepEnded":
        return yield { type: "finish-step" };
      case "stepDiscarded":
        return yield { type: "reset-step" };
      case "source": {
        const { id: sourceId, url, title, mediaType } = update.source;
        return yield url
          ? { type: "source-url", sourceId, url, title }
          : { type: "source-document", sourceId, title, mediaType };
      }
      case "file":
        return yield (await loadFilePart(session, update.file)) as UIMessageChunk;
      case "data": {
        const { name, id, json } = update.data;
        return yield { type: `data-${name}`, id: id || undefined, data: JSON.parse(json) };
      }
      case "turnEnded":
        return yield toEndChunk(update.turnEnded);
      default:
        if ("toolCallId" in update) yield* toToolChunks(update);
    }
  };
}

function* toToolChunks(update: Extract<Update, { toolCallId: string }>): Iterable<UIMessageChunk> {
  const { toolCallId, call } = update;
  const callFields = {
    type: "tool-input-available",
    toolCallId,
    toolName: call.name,
    input: parseCallArguments(call),
  } as const;
  // `useChat` passes a call to `onToolCall` unless it is `providerExecuted`.
  if (update.type === "toolCall") yield { ...callFields, providerExecuted: true };
  if (update.type === "inputRequested") {
    const { id: inputId, prompt, schema } = update.request;
    yield {
      ...callFields,
      providerExecuted: false,
      toolMetadata: { inputId, prompt, schema: JSON.parse(schema) },
    };
  }
  if (update.type === "approvalRequested")
    yield { type: "tool-approval-request", toolCallId, approvalId: update.approval.id };
  if (update.type !== "toolResult") return;

  const { outcome, output, structuredOutput } = update.result;
  if (outcome === ToolOutcome.OK) {
    yield {
      type: "tool-output-available",
      toolCallId,
      output: structuredOutput ? JSON.parse(structuredOutput) : output,
    };
  } else if (outcome === ToolOutcome.DENIED) {
    // A denied part is valid only with an approval, and the transcript does not keep the approval's id.
    yield { type: "tool-approval-request", toolCallId, approvalId: toolCallId };
    yield { type: "tool-approval-response", approvalId: toolCallId, approved: false, reason: output };
    yield { type: "tool-output-denied", toolCallId };
  } else yield { type: "tool-output-error", toolCallId, errorText: output };
}

function toEndChunk(turnEnded: TurnEnded): UIMessageChunk {
  switch (turnEnded.reason) {
    case TurnEndReason.COMPLETED:
      return { type: "finish", finishReason: "stop" };
    case TurnEndReason.LIMIT:
      return {
        type: "finish",
        finishReason: turnEnded.finishReason === FinishReason.LENGTH ? "length" : "other",
      };
    case TurnEndReason.STOPPED:
    case TurnEndReason.INTERRUPTED:
      return { type: "abort", reason: describeTurnEnd(turnEnded).text };
    default:
      return { type: "error", errorText: describeTurnEnd(turnEnded).text };
  }
}
