import { create } from "@bufbuild/protobuf";
import { isContextMessage, MessageState, Mode, QueueGroup, type UserMessage } from "@midturn/protocol";
import { RunRecordSchema } from "../records.js";
import type { Draft } from "./draft.js";
import { areOptionsEqual, fillDefaultOptions } from "./options.js";
import { markProcessing } from "./take.js";

/** The maximum delay of a burst after its first message, as a multiple of `collectDebounceMs`. */
export const maxDebounceFactor = 5;

/** Starts the next turn of an idle session, or sets `wakeTime` if its burst is delayed. `HELD` messages are skipped. */
export function startNextTurn(draft: Draft): void {
  const queuedMessages = draft
    .getMessagesInState(MessageState.QUEUED)
    .filter((message) => !isContextMessage(message));
  const [firstMessage] = queuedMessages;
  draft.state.wakeTime = undefined;
  if (!firstMessage) {
    startRequestedTurn(draft);
    return;
  }

  const endIndex = queuedMessages.findIndex(
    (message, index) => index > 0 && !canOpenTogether(draft, firstMessage, message),
  );
  const isOpenBurst =
    endIndex < 0 && firstMessage.mode === Mode.COLLECT && firstMessage.group === QueueGroup.BACK;
  if (isOpenBurst) draft.state.wakeTime = computeWakeTime(draft, queuedMessages);
  if (draft.state.wakeTime) return;
  startTurn(draft, firstMessage, endIndex < 0 ? queuedMessages : queuedMessages.slice(0, endIndex));
}

function startRequestedTurn(draft: Draft): void {
  const { turnRequest } = draft.state;
  if (!turnRequest) return;
  draft.state.turnRequest = undefined;
  if (!turnRequest.requiresContext || draft.getQueuedContextMessages().length > 0)
    startTurn(draft, turnRequest, []);
}

function startTurn(
  draft: Draft,
  { sender, options }: Pick<UserMessage, "sender" | "options">,
  openingMessages: UserMessage[],
): void {
  const { nextSequence: startSequence, agent } = draft;
  const messageIds = openingMessages.map(({ id }) => id);
  const value = { sender, messageIds, options: fillDefaultOptions(options, agent.capabilities) };
  draft.emit({ case: "turnStarted", value }, `${draft.idPrefix}-t${startSequence}`);
  const claim = draft.host.claimsTurns && { host: draft.host.id, number: 1 };
  draft.state.run = create(RunRecordSchema, { startSequence, isUnstarted: agent.startsLate, ...claim });
  markProcessing(draft, [...openingMessages, ...draft.getQueuedContextMessages()]);
}

function canOpenTogether(draft: Draft, first: UserMessage, next: UserMessage): boolean {
  if (next.group !== first.group || !areOptionsEqual(first.options, next.options, draft.agent.capabilities))
    return false;
  const isBurst = first.mode === Mode.COLLECT && next.mode === Mode.COLLECT;
  if (next.sender === first.sender) return isBurst || first.group === QueueGroup.FRONT;
  return isBurst && draft.getRecord(next).mayJoin;
}

/** Returns the time at which a burst is due, or `undefined` if it is due now. */
function computeWakeTime({ agent, now }: Draft, burst: UserMessage[]): number | undefined {
  const { collectDebounceMs } = agent.capabilities;
  const maxDelayMs = maxDebounceFactor * collectDebounceMs;
  const createTimes = burst.map(({ createTime }) => createTime).sort((a, b) => a - b);
  const wakeTime = Math.min(
    (createTimes.at(-1) ?? now) + collectDebounceMs,
    (createTimes[0] ?? now) + maxDelayMs,
  );
  // A longer remaining delay means that the clock was set back.
  return now < wakeTime && wakeTime <= now + maxDelayMs ? wakeTime : undefined;
}
