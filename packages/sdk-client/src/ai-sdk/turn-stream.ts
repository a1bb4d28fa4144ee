import { isToolUIPart, type UIMessage, type UIMessageChunk } from "ai";
import type { SessionHandle } from "../session-handle.js";
import { createUpdateTracker, isWaitingForUser, type Update, watchSnapshots } from "../updates/index.js";
import { createChunkConverter } from "./chunks.js";

/** Options for `streamTurn`. */
export interface TurnStreamOptions {
  readonly signal: AbortSignal;
  /** The sequence of an event of the turn. The stream starts once the view has reached it. */
  readonly minSequence?: number | undefined;
  /** The turn's assistant message, if an earlier response has already built a part of it. */
  readonly continuedMessage?: UIMessage | undefined;
  /** The approvals and input requests that are answered, although the view may still contain them. */
  readonly answeredIds?: ReadonlySet<string> | undefined;
}

/** Yields a turn's chunks until the turn ends or waits for the user. It continues across reconnections. */
export async function* streamTurn(
  session: SessionHandle,
  turnId: string,
  { signal, minSequence = 0, continuedMessage, answeredIds }: TurnStreamOptions,
): AsyncGenerator<UIMessageChunk, void> {
  const getUpdates = createUpdateTracker();
  const convertUpdate = createChunkConverter(session);
  const isNewUpdate = createContinuationFilter(continuedMessage);
  const toolParts = new Map(
    continuedMessage?.parts.filter(isToolUIPart).map((part) => [part.toolCallId, part]),
  );
  let hasStarted = false;

  for await (const snapshot of watchSnapshots(session, signal)) {
    const { turn, transcript, approvals, inputRequests } = snapshot;
    if (!hasStarted) {
      if (snapshot.sequence < minSequence) continue;
      if ([...approvals, ...inputRequests].some(({ id }) => answeredIds?.has(id))) continue;
      if (snapshot.hasOlder && transcript[0]?.turnId === turnId) {
        await session.view.loadOlder();
        continue;
      }
      hasStarted = true;
      yield { type: "start", messageId: turnId };
    }
    for (const update of getUpdates(snapshot)) {
      if (!("turnId" in update) || update.turnId !== turnId || !isNewUpdate(update)) continue;
      if (
        update.type === "message" &&
        !update.isSteer &&
        turn?.messageIds.includes(update.message.id) !== false
      )
        continue;
      const part = update.type === "toolResult" ? toolParts.get(update.toolCallId) : undefined;
      // Another client answered the approval. If it denied the call, the next chunk overrides this response.
      if (part?.state === "approval-requested")
        yield { type: "tool-approval-response", approvalId: part.approval.id, approved: true };
      yield* convertUpdate(update);
      if (update.type === "turnEnded") return;
    }
    // A rewind or a restore removed the turn.
    if (turn?.id !== turnId) return yield { type: "abort" };
    // `useChat` expects the response to end when an approval or an input is required.
    if (isWaitingForUser(snapshot)) return yield { type: "finish", finishReason: "tool-calls" };
  }
}

/** Returns a filter that omits the updates that `message` already contains. A response ends only at tool calls. */
function createContinuationFilter(message: UIMessage | undefined): (update: Update) => boolean {
  const toolParts = message?.parts.filter(isToolUIPart) ?? [];
  const lastCallId = toolParts.at(-1)?.toolCallId;
  const knownRequestIds = new Set(
    toolParts.flatMap(({ approval, toolMetadata }) => [approval?.id, toolMetadata?.inputId]),
  );
  let hasPassedLastCall = lastCallId === undefined;
  return (update) => {
    if (!hasPassedLastCall) {
      hasPassedLastCall = update.type === "toolCall" && update.toolCallId === lastCallId;
      return false;
    }
    if (update.type === "approvalRequested") return !knownRequestIds.has(update.approval.id);
    return update.type !== "inputRequested" || !knownRequestIds.has(update.request.id);
  };
}
