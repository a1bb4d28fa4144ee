import { type BaseEvent, EventType, type Interrupt, type Message } from "@ag-ui/client";
import { type TranscriptEntry, type TurnEnded, TurnEndReason } from "@midturn/protocol";
import { describeMessage, describeTurnEnd } from "../labels/index.js";
import type { SessionSnapshot } from "../session-view.js";
import { getToolCallId, isWaitingForUser, type Update } from "../updates/index.js";
import { getResultId } from "./messages.js";

const approvalSchema = {
  type: "object",
  properties: { approved: { type: "boolean" }, note: { type: "string" } },
  required: ["approved"],
};

/** Converts updates to events. It keeps the open text or reasoning message, which must end before other events. */
export class EventConverter {
  #openMessage: { type: "text" | "reasoning"; messageId: string } | undefined;

  /** @param snapshotMessages - The client's messages at the start of the run. */
  constructor(private snapshotMessages: readonly Message[]) {}

  /** Returns the events that replace the client's messages. */
  *replaceMessages(messages: readonly Message[]): Iterable<BaseEvent> {
    yield* this.endMessage();
    // A snapshot updates and appends messages, but does not reorder them. Those that may have moved are removed first.
    const changedIndex = messages.findIndex(({ id }, index) => id !== this.snapshotMessages[index]?.id);
    const mayHaveMoved =
      changedIndex >= 0 && messages.slice(changedIndex).some(({ role }) => role === "user");
    if (mayHaveMoved) yield { type: EventType.MESSAGES_SNAPSHOT, messages: messages.slice(0, changedIndex) };
    yield { type: EventType.MESSAGES_SNAPSHOT, messages };
    this.snapshotMessages = messages;
  }

  /** Returns the events of one update that adds output. */
  *convertUpdate(update: Update): Iterable<BaseEvent> {
    if (update.type === "text" || update.type === "reasoning") {
      const { type, text: delta } = update;
      const messageId = type === "text" ? update.stepId : update.partId;
      if (this.#openMessage?.messageId !== messageId) {
        yield* this.endMessage();
        this.#openMessage = { type, messageId };
        if (type === "text") yield { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant" };
        else {
          yield { type: EventType.REASONING_START, messageId };
          yield { type: EventType.REASONING_MESSAGE_START, messageId, role: "reasoning" };
        }
      }
      yield {
        type: type === "text" ? EventType.TEXT_MESSAGE_CONTENT : EventType.REASONING_MESSAGE_CONTENT,
        messageId,
        delta,
      };
    }
    if (update.type === "toolCall") {
      const { toolCallId, call, stepId: parentMessageId } = update;
      yield* this.endMessage();
      yield { type: EventType.TOOL_CALL_START, toolCallId, toolCallName: call.name, parentMessageId };
      if (call.arguments) yield { type: EventType.TOOL_CALL_ARGS, toolCallId, delta: call.arguments };
      yield { type: EventType.TOOL_CALL_END, toolCallId };
    }
    if (update.type === "toolResult") {
      const { toolCallId, result } = update;
      yield {
        type: EventType.TOOL_CALL_RESULT,
        messageId: getResultId(toolCallId),
        toolCallId,
        content: result.output,
      };
    }
    if (update.type === "stepEnded") yield* this.endMessage();
    if (update.type === "data") yield createCustomEvent(update.data.name, JSON.parse(update.data.json));
    if (update.type === "source") yield createCustomEvent("midturn.source", update.source);
    if (update.type === "file") yield createCustomEvent("midturn.file", update.file);
  }

  /** Ends the open message, if there is one. */
  *endMessage(): Iterable<BaseEvent> {
    const { type, messageId } = this.#openMessage ?? {};
    this.#openMessage = undefined;
    if (type === "text") yield { type: EventType.TEXT_MESSAGE_END, messageId };
    if (type !== "reasoning") return;
    yield { type: EventType.REASONING_MESSAGE_END, messageId };
    yield { type: EventType.REASONING_END, messageId };
  }
}

const createCustomEvent = (name: string, value: unknown) => ({ type: EventType.CUSTOM, name, value });

/** The end condition of a run: the answer to `messageId`, or else the end of the running and queued turns. */
export interface RunTarget {
  readonly messageId?: string | undefined;
  readonly turnId?: string | undefined;
}

/** Returns the event that ends a run, without its ids, or `undefined` while the run continues. */
export function getFinalEvent(snapshot: SessionSnapshot, target: RunTarget): BaseEvent | undefined {
  const { transcript, queue, turn } = snapshot;
  const isTarget = ({ id }: { id: string }) => id === target.messageId;
  const sendError = snapshot.outbox.find(isTarget)?.error;
  if (sendError) return { type: EventType.RUN_ERROR, code: sendError.reason, message: sendError.message };
  const queuedMessage = queue.find(isTarget);
  if (queuedMessage?.reason)
    return {
      type: EventType.RUN_ERROR,
      code: queuedMessage.reason,
      message: describeMessage(queuedMessage).text,
    };
  if (isWaitingForUser(snapshot))
    return { type: EventType.RUN_FINISHED, outcome: getWaitingOutcome(snapshot) };
  if (queuedMessage) return undefined;

  if (!target.messageId && turn) return undefined;
  if (!target.messageId && !target.turnId) return { type: EventType.RUN_FINISHED };
  const isTargetEntry = ({ entry }: TranscriptEntry) =>
    !target.messageId || (entry.case === "message" && isTarget(entry.value));
  const turnId = transcript.findLast(isTargetEntry)?.turnId;
  if (turn && turn.id === turnId) return undefined;
  const lastEntry = transcript.findLast((entry) => entry.turnId === turnId)?.entry;
  return toEndEvent(lastEntry?.case === "turnEnded" ? lastEntry.value : undefined);
}

function getWaitingOutcome({ turn, approvals, inputRequests }: SessionSnapshot): object {
  const toToolCallId = (callId = "") => getToolCallId(turn?.id ?? "", turn?.stepCount ?? 0, callId);
  const interrupts: Interrupt[] = [
    ...approvals.map(({ id, call }) => ({
      id,
      reason: "tool_call",
      message: `Allow ${call?.name}?`,
      toolCallId: toToolCallId(call?.id),
      responseSchema: approvalSchema,
    })),
    ...inputRequests
      .filter(({ prompt }) => prompt)
      .map(({ id, prompt, schema }) => ({
        id,
        reason: "input_required",
        message: prompt,
        responseSchema: JSON.parse(schema),
      })),
  ];
  if (interrupts.length > 0) return { type: "interrupt", interrupts };
  return { type: "success", pendingToolCallIds: inputRequests.map(({ call }) => toToolCallId(call?.id)) };
}

/** Without `turnEnded`, the message was withdrawn, or a rewind removed its turn. */
function toEndEvent(turnEnded: TurnEnded | undefined): BaseEvent {
  if (turnEnded?.reason === TurnEndReason.COMPLETED) return { type: EventType.RUN_FINISHED };
  if (
    !turnEnded ||
    turnEnded.reason === TurnEndReason.STOPPED ||
    turnEnded.reason === TurnEndReason.INTERRUPTED
  )
    return { type: EventType.RUN_FINISHED, outcome: { type: "cancelled" } };
  const code = turnEnded.failure?.code ?? `turn_${TurnEndReason[turnEnded.reason]?.toLowerCase()}`;
  return { type: EventType.RUN_ERROR, code, message: describeTurnEnd(turnEnded).text };
}
