import { create } from "@bufbuild/protobuf";
import {
  isChangeable,
  MessageState,
  QueueAction,
  QueuePolicy,
  type TurnStopping,
  type UserMessage,
} from "@midturn/protocol";
import { getMessage, type MessageRecord, RequestRecordSchema } from "../records.js";
import { createNotFoundError, createRefusal, quoteText } from "../refusal.js";
import { checkMode, createMessageRecord, routeMessage } from "./admission.js";
import {
  type Caller,
  getRequestKey,
  type IdempotentCommand,
  type UpdateMessage,
  type UpdateQueue,
} from "./commands.js";
import { checkContent, checkQueueBytes, getQueuedBytes } from "./content.js";
import type { Draft } from "./draft.js";
import { moveMessage } from "./move.js";
import { mayControlTurn } from "./permissions.js";
import { moveToQueue } from "./queue.js";
import { stopTurn } from "./stop.js";
import { endTurn } from "./turns.js";

const { QUEUED, STEERING, PROCESSING, HELD, FAILED, UNCONFIRMED, WITHDRAWN } = MessageState;

/** Applies one change to one message. */
export function updateMessage(draft: Draft, caller: Caller, command: UpdateMessage): void {
  if (isRetry(draft, command)) return;
  if (!draft.prefetched.message) throw createNotFoundError("message", command.messageId);
  const { change, revision } = command;
  const message = getMessage(draft.prefetched.message);
  checkChangeable(message, change.case === "edit" ? { ...caller, mayControl: false } : caller);
  if (revision !== message.revision) {
    const errorMessage = `Stale revision ${revision}: message ${quoteText(message.id)} is at revision ${message.revision}.`;
    throw createRefusal("revision_conflict", errorMessage, { message });
  }

  const record = incrementRevision(draft, message);
  switch (change.case) {
    case "edit": {
      const { capabilities } = draft.agent;
      const editedMessage = { ...getMessage(record), content: change.value.content };
      checkContent(editedMessage.content, capabilities);
      checkQueueBytes(
        draft.state.queueBytes - getQueuedBytes(message) + getQueuedBytes(editedMessage),
        capabilities,
      );
      draft.putMessage({ ...record, message: editedMessage });
      break;
    }
    case "move":
      moveMessage(draft, caller, record, change.value.beforeMessageId);
      break;
    case "changeMode":
      checkMode(draft, caller, change.value.mode);
      routeMessage(draft, caller, record, change.value);
      break;
    case "hold":
      if (message.state !== HELD) holdMessage(draft, record);
      break;
    case "release":
      if (message.state !== QUEUED && message.state !== STEERING) releaseMessage(draft, record);
  }
  recordRequest(draft, caller, command, [message]);
}

/** Withdraws a message. If its send has not arrived yet, records the id as withdrawn. */
export function withdrawMessage(draft: Draft, caller: Caller, id: string): void {
  if (!draft.prefetched.message) {
    draft.putMessage(createMessageRecord(draft, caller, { id, state: WITHDRAWN }, ""));
    return;
  }
  const message = getMessage(draft.prefetched.message);
  if (message.state === WITHDRAWN) return;
  const isUnsent =
    message.state === PROCESSING &&
    draft.run.isUnstarted &&
    draft.turn.messageIds.includes(id) &&
    mayControlTurn(caller, draft.turn.sender);
  if (isUnsent) endUnstartedTurn(draft, caller);
  const currentMessage = isUnsent ? getMessage(draft.getRecord(message)) : message;
  checkChangeable(currentMessage, caller);
  markWithdrawn(draft, incrementRevision(draft, currentMessage));
}

/** Ends an unstarted turn immediately, which returns its input to the queue. */
function endUnstartedTurn(draft: Draft, caller: Caller): void {
  stopTurn(draft, caller, draft.turn, { graceful: false, queue: QueuePolicy.CONTINUE });
  endTurn(draft, (draft.turn.stopping as TurnStopping).reason);
}

/** Holds, releases or withdraws every message in a matching state that the caller may change. */
export function updateQueue(draft: Draft, caller: Caller, command: UpdateQueue): void {
  if (isRetry(draft, command)) return;
  const [applyAction, states] = queueActions[command.action];
  const messages = draft
    .getMessagesInState(...states)
    .filter(({ sender }) => caller.mayControl || sender === caller.sender);
  for (const message of messages) applyAction(draft, incrementRevision(draft, message));
  recordRequest(draft, caller, command, messages);
}

const queueActions: Record<QueueAction, [(draft: Draft, record: MessageRecord) => void, MessageState[]]> = {
  [QueueAction.UNSPECIFIED]: [holdMessage, []],
  [QueueAction.HOLD]: [holdMessage, [QUEUED, STEERING]],
  [QueueAction.RELEASE]: [releaseMessage, [HELD]],
  [QueueAction.CLEAR]: [markWithdrawn, [QUEUED, STEERING, HELD, FAILED, UNCONFIRMED]],
};

function holdMessage(draft: Draft, record: MessageRecord): void {
  moveToQueue(draft, record, { state: HELD, reason: "held_by_request" });
}

function releaseMessage(draft: Draft, record: MessageRecord): void {
  moveToQueue(draft, { ...record, tries: 0 }, { state: QUEUED });
}

function markWithdrawn(draft: Draft, record: MessageRecord): void {
  moveToQueue(draft, record, { state: WITHDRAWN });
}

function incrementRevision(draft: Draft, message: UserMessage): MessageRecord {
  return { ...draft.getRecord(message), message: { ...message, revision: message.revision + 1 } };
}

function checkChangeable(message: UserMessage, caller: Caller): void {
  if (message.sender !== caller.sender && !caller.mayControl) {
    throw createRefusal(
      "permission_denied",
      `Not permitted to make this change to another sender's message ${quoteText(message.id)}.`,
    );
  }
  if (!isChangeable(message)) {
    const state = MessageState[message.state].toLowerCase();
    throw createRefusal(
      "too_late",
      `Message ${quoteText(message.id)} can no longer be changed: it is ${state}.`,
      {
        message,
      },
    );
  }
}

function isRetry({ prefetched }: Draft, { requestId, fingerprint }: IdempotentCommand): boolean {
  if (!prefetched.request) return false;
  if (prefetched.request.fingerprint === fingerprint) return true;
  throw createRefusal(
    "request_conflict",
    `The request id ${quoteText(requestId)} was already used for another request.`,
  );
}

function recordRequest(
  draft: Draft,
  caller: Caller,
  { requestId, fingerprint }: IdempotentCommand,
  changedMessages: UserMessage[],
): void {
  const messageIds = changedMessages.map(({ id }) => id);
  draft.requests.push(
    create(RequestRecordSchema, { key: getRequestKey(caller, requestId), fingerprint, messageIds }),
  );
}
