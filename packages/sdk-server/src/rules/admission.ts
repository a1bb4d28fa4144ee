import { create } from "@bufbuild/protobuf";
import {
  Fallback,
  MessageState,
  Mode,
  QueueGroup,
  Timing,
  type Turn,
  type UserMessage,
  UserMessageSchema,
} from "@midturn/protocol";
import { getMessage, type MessageRecord, MessageRecordSchema } from "../records.js";
import { createNotFoundError, createRefusal, quoteText } from "../refusal.js";
import type { Caller, Routing, Send } from "./commands.js";
import { checkContent, checkLimit, checkMetadata, getQueuedBytes } from "./content.js";
import type { Draft } from "./draft.js";
import { applyFallback, getFallbackReason } from "./fallback.js";
import { checkOptions, fillDefaultOptions } from "./options.js";
import { createPermissionError, mayControlTurn, maySteerOthers } from "./permissions.js";
import { moveToQueue, omitFailure } from "./queue.js";
import { rewindConversation } from "./rewind.js";
import { interruptTurn, isHoldingQueue } from "./stop.js";

// Copied, because V8 keeps an object that `create` builds with this many fields in slow dictionary mode.
const defaultMessage = { ...create(UserMessageSchema) };

/** Admits a new message, or accepts a retry. Idle and busy sessions use the same code path. */
export function admitMessage(draft: Draft, caller: Caller, command: Send): void {
  const { messageId: id, fingerprint, content, metadata, routing, options = {}, replacesMessageId } = command;
  if (draft.prefetched.message) {
    checkRetry(draft.prefetched.message, caller, fingerprint);
    return;
  }

  const { capabilities } = draft.agent;
  checkContent(content, capabilities);
  checkMetadata(metadata, capabilities);
  checkOptions(options, capabilities);
  checkQueueCapacity(draft, command);
  checkMode(draft, caller, routing.mode);
  if (replacesMessageId) rewindConversation(draft, caller, replacesMessageId, routing.mode);

  const fields = { id, content, metadata, options: fillDefaultOptions(options, capabilities) };
  const record = createMessageRecord(draft, caller, fields, fingerprint);
  routeMessage(draft, caller, record, replacesMessageId ? { ...routing, turnId: "" } : routing);
}

/** Refuses a mode that the agent, the caller's permissions or the session's state does not allow. */
export function checkMode(draft: Draft, caller: Caller, mode: Mode): void {
  const { turn, wakeTime } = draft.state;
  if (mode === Mode.COLLECT) draft.requireFeature("collect");
  if (mode === Mode.CONTEXT) {
    draft.requireFeature("context_messages");
    // A context message is added to the next model request, in any sender's turn.
    if (!maySteerOthers(caller)) throw createPermissionError("Sending with MODE_CONTEXT", "steer");
  }
  if (mode === Mode.IF_IDLE && (turn || wakeTime)) {
    const cause = turn ? `A turn is running (${turn.id})` : "A turn is about to start";
    throw createRefusal("session_busy", `${cause}, and mode is MODE_IF_IDLE.`);
  }
}

function checkQueueCapacity({ state, agent: { capabilities } }: Draft, command: Send): void {
  const { maxQueueDepth = 0, maxQueueBytes = 0 } = capabilities.limits ?? {};
  // Context messages start no turn, so a queue full of them would refuse the message that could deliver them.
  const isContext = command.routing.mode === Mode.CONTEXT;
  const capacityDivisor = isContext ? 2 : 1;
  const qualifier = isContext ? " (half for MODE_CONTEXT)" : "";
  if (maxQueueDepth && state.queue.length >= maxQueueDepth / capacityDivisor) {
    throw createRefusal(
      "queue_full",
      `The queue is full: ${state.queue.length} messages, and maxQueueDepth is ${maxQueueDepth}${qualifier}. Withdraw some, or wait.`,
    );
  }
  const queueBytes = state.queueBytes + getQueuedBytes(command);
  checkLimit(`maxQueueBytes${qualifier}`, maxQueueBytes / capacityDivisor, queueBytes, "bytes in the queue");
}

/** Creates the record of a message id that is new to the session. */
export function createMessageRecord(
  draft: Draft,
  { sender }: Caller,
  fields: Partial<Omit<UserMessage, "$typeName">>,
  fingerprint: string,
): MessageRecord {
  const message = { ...defaultMessage, ...fields, sender, createTime: draft.now, revision: 1 };
  return create(MessageRecordSchema, { message, fingerprint, firstSequence: draft.nextSequence });
}

/** Queues a message, steers or interrupts according to `routing`. A mode change is routed like a new send. */
export function routeMessage(
  draft: Draft,
  caller: Caller,
  unroutedRecord: MessageRecord,
  routing: Routing,
): void {
  const runningTurn = draft.state.turn;
  const requestedTurn = routing.turnId ? findTurn(draft, routing.turnId) : undefined;
  const targetTurn = requestedTurn ?? (runningTurn?.stopping ? undefined : runningTurn);
  const mayStop = !runningTurn || mayControlTurn(caller, runningTurn.sender);
  const mayJoin = maySteerOthers(caller);

  const resolvedMessage = resolveRouting(draft, getMessage(unroutedRecord), routing);
  const isPermitted = mayStop || (mayJoin && resolvedMessage.mode === Mode.STEER);
  if (isPermitted && !mayStop && resolvedMessage.fallback === Fallback.INTERRUPT)
    resolvedMessage.fallback = Fallback.QUEUE;
  const isUrgent = resolvedMessage.mode === Mode.STEER || resolvedMessage.mode === Mode.INTERRUPT;
  const message = { ...resolvedMessage, group: isUrgent && isPermitted ? QueueGroup.FRONT : QueueGroup.BACK };
  const record = { ...unroutedRecord, message, rank: draft.nextSequence, tries: 0, mayJoin };

  const holdReason =
    requestedTurn && (isHoldingQueue(requestedTurn) ? "turn_stopped" : draft.prefetched.turn?.holdReason);
  if (holdReason && message.mode !== Mode.CONTEXT) {
    const fallbackReason = isUrgent ? "turn_ended" : "";
    moveToQueue(draft, record, { state: MessageState.HELD, reason: holdReason, fallbackReason });
    return;
  }
  if (!isUrgent || !targetTurn) {
    moveToQueue(draft, record, { state: MessageState.QUEUED });
    return;
  }

  const rejectionReason = targetTurn.ended ? "turn_ended" : isPermitted ? undefined : "not_permitted";
  if (message.mode === Mode.INTERRUPT) {
    moveToQueue(draft, record, { state: MessageState.QUEUED, fallbackReason: rejectionReason ?? "" });
    if (!rejectionReason) interruptTurn(draft);
    return;
  }
  const blockReason = rejectionReason ?? getFallbackReason(draft, record);
  if (blockReason) applyFallback(draft, record, blockReason);
  else
    draft.putMessage({
      ...record,
      message: { ...message, state: MessageState.STEERING, turnId: targetTurn.id },
    });
}

/** Returns the running or ended turn with this id. Throws `turn_not_found` if there is none. */
export function findTurn(draft: Draft, turnId: string): Turn {
  const turn = draft.state.turn?.id === turnId ? draft.state.turn : draft.prefetched.turn?.turn;
  if (!turn) throw createNotFoundError("turn", turnId);
  return turn;
}

function resolveRouting(draft: Draft, message: UserMessage, routing: Routing): UserMessage {
  const mode = routing.mode || (draft.agent.midStreamBehavior === "steer" ? Mode.STEER : Mode.QUEUE);
  const abortsModelStream =
    mode === Mode.STEER && routing.timing === Timing.NOW && draft.hasFeature("steer_now");
  return {
    ...omitFailure(message),
    requestedMode: routing.mode,
    mode,
    timing: abortsModelStream ? Timing.NOW : Timing.NEXT_STEP,
    fallback: routing.fallback || message.fallback || Fallback.QUEUE,
    fallbackReason: "",
    reason: "",
  };
}

function checkRetry(record: MessageRecord, caller: Caller, fingerprint: string): void {
  const { id, sender } = getMessage(record);
  // An id that was withdrawn before its send arrived has no fingerprint to compare.
  if (sender === caller.sender && (record.fingerprint === fingerprint || !record.fingerprint)) return;
  throw createRefusal(
    "message_conflict",
    `The message id ${quoteText(id)} was already used for another request.`,
  );
}
