// `WithdrawMessage` and `UpdateQueue`, which modify messages that no turn has taken.
import { MessageState, QueueAction } from "@midturn/protocol";
import { sender } from "./agent.js";
import { createRefusal } from "./refusal.js";

const { QUEUED, HELD, FAILED, WITHDRAWN } = MessageState;
const mutableStates = [QUEUED, HELD, FAILED];

const actions = {
  [QueueAction.HOLD]: { from: [QUEUED], to: HELD, reason: "held_by_request" },
  [QueueAction.RELEASE]: { from: [HELD], to: QUEUED },
  [QueueAction.CLEAR]: { from: mutableStates, to: WITHDRAWN },
};

/** Withdraws a message, including one that has not arrived yet (CHANGE-8). */
export function withdrawMessage(session, { messageId }) {
  const message = session.messages.get(messageId);
  if (!message) {
    session.putMessage({ id: messageId, sender, createTime: Date.now(), revision: 1, state: WITHDRAWN });
  } else if (mutableStates.includes(message.state)) {
    reviseMessage(session, message, WITHDRAWN);
  } else if (message.state !== WITHDRAWN) {
    throw createRefusal("too_late", "The message has already been taken.", { message }); // CHANGE-1
  }
}

/** Holds, releases or clears the queue, and returns the ids of the messages that changed (CHANGE-9). */
export function updateQueue(session, { requestId, action }) {
  const original = session.queueUpdates.get(requestId);
  if (original?.action === action) return original.ids; // CHANGE-2
  if (original)
    throw createRefusal(
      "request_conflict",
      `request_id "${requestId}" was already used for a different request.`,
    );

  const { from, to, reason } = actions[action];
  const ids = session
    .getMessagesInState(...from)
    .map((message) => reviseMessage(session, message, to, reason).id);
  session.queueUpdates.set(requestId, { action, ids });
  return ids;
}

// CHANGE-3: only a client's mutation increments the revision.
function reviseMessage(session, message, state, reason = "") {
  return session.transitionMessage(message, state, { reason, revision: message.revision + 1 });
}
