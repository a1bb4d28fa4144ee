import { type InputRequest, MessageState, type ToolCall, type UserMessage } from "@midturn/protocol";
import type { SessionSnapshot } from "../session-view.js";
import { getToolCallId } from "./step-tracker.js";

/** Whether the running turn waits for an approval or an input. */
export function isWaitingForUser({ approvals, inputRequests }: SessionSnapshot): boolean {
  return approvals.length + inputRequests.length > 0;
}

/** Returns the running turn's opening messages that have no receipt yet. A chat shows them in the conversation. */
export function getOpeningMessages({ queue, turn }: SessionSnapshot): UserMessage[] {
  return queue.filter(({ id, state }) => state === MessageState.PROCESSING && turn?.messageIds.includes(id));
}

/** Returns the open input request of the call that updates identify as `toolCallId`. */
export function findInputRequest(
  { turn, inputRequests }: SessionSnapshot,
  toolCallId: string,
): InputRequest | undefined {
  return inputRequests.find(
    ({ call }) => turn && call && getToolCallId(turn.id, turn.stepCount, call.id) === toolCallId,
  );
}

/** Returns the entries of `values` that are options of the session's agent, such as `model`. */
export function selectOptions(
  { capabilities }: SessionSnapshot,
  values: object = {},
): Record<string, string> {
  const names = new Set(capabilities?.options.map(({ name }) => name));
  return Object.fromEntries(Object.entries(values).filter(([name]) => names.has(name)));
}

/** Returns a call's parsed arguments, or their text if it is not valid JSON. */
export function parseCallArguments(call: ToolCall): unknown {
  try {
    return JSON.parse(call.arguments.trim() || "{}");
  } catch {
    return call.arguments;
  }
}
