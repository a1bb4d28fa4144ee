import { Mode, QueueGroup, type TurnStarted, type UserMessage } from "@midturn/protocol";
import { getIds } from "../kit/expect.js";
import type { SessionState } from "../kit/fold.js";
import { supportsFeature } from "../kit/profile.js";
import { type AssertRule, getRunnableMessages, hasSameOptions, mayDebounce, type Trace } from "./trace.js";

/** Checks the opening messages, the sender and the options of a turn that starts from the state `before`. */
export function checkTurnStart(
  assertRule: AssertRule,
  trace: Trace,
  before: SessionState,
  turnStarted: TurnStarted,
): void {
  const { messageIds, sender } = turnStarted;
  const queuedMessages = getRunnableMessages(before.queue);
  const [firstMessage] = queuedMessages;
  if (messageIds.length === 0 && supportsFeature(trace.profile, "agent_turns")) {
    assertRule(
      "AGENT-2",
      !firstMessage || mayDebounce(trace, queuedMessages),
      `a turn opened by ${firstMessage?.id} before the agent's turn`,
    );
    return;
  }

  const batches = firstMessage ? getAllowedBatches(firstMessage, queuedMessages) : [[]];
  assertRule(
    firstMessage?.mode === Mode.COLLECT ? "COLLECT-1" : "ORDER-3",
    batches.some((batch) => JSON.stringify(getIds(batch)) === JSON.stringify(messageIds)),
    `a turn opened by ${getIds(batches.at(-1) ?? []).join(", ") || "no message"}`,
  );
  assertRule(
    "EVENT-6",
    sender === (firstMessage?.sender ?? ""),
    "the turn's sender to equal the sender of its first opening message",
  );
  if (firstMessage)
    assertRule(
      "OPTION-2",
      hasSameOptions(turnStarted, firstMessage),
      "the turn's options to equal those of its opening messages",
    );
}

/**
 * Returns each prefix of `queued` that may open a turn, shortest first. There are several if a `COLLECT` message
 * is from another sender, whose permissions the suite cannot observe.
 */
function getAllowedBatches(
  firstMessage: UserMessage,
  queuedMessages: readonly UserMessage[],
): UserMessage[][] {
  const batches: UserMessage[][] = [];
  const batch = [firstMessage];
  for (const message of queuedMessages.slice(1)) {
    const isSameSender = message.sender === firstMessage.sender;
    const joinsFrontBatch = firstMessage.group === QueueGroup.FRONT && isSameSender;
    const joinsCollectBatch = firstMessage.mode === Mode.COLLECT && message.mode === Mode.COLLECT;
    if (
      message.group !== firstMessage.group ||
      !hasSameOptions(message, firstMessage) ||
      !(joinsFrontBatch || joinsCollectBatch)
    )
      break;
    if (!isSameSender) batches.push([...batch]);
    batch.push(message);
  }
  return [...batches, batch];
}
