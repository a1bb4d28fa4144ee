import { MessageState, Mode, type UserMessage } from "./gen/midturn/v1/message_pb.js";
import type { Step, ToolCall } from "./gen/midturn/v1/turn_pb.js";

/** Whether a message is `QUEUED`, `STEERING` or `HELD`. */
export function isWaiting({ state }: UserMessage): boolean {
  return state === MessageState.QUEUED || state === MessageState.STEERING || state === MessageState.HELD;
}

/** Whether a message is `DELIVERED` or `WITHDRAWN`, and is therefore permanently removed from the queue. */
export function isFinal({ state }: UserMessage): boolean {
  return state === MessageState.DELIVERED || state === MessageState.WITHDRAWN;
}

/** Whether a message has `MODE_CONTEXT`, which marks input from a program instead of a user. */
export function isContextMessage({ mode }: UserMessage): boolean {
  return mode === Mode.CONTEXT;
}

/** Whether a client can still edit, move or withdraw a message. */
export function isChangeable(message: UserMessage): boolean {
  return !isFinal(message) && message.state !== MessageState.PROCESSING;
}

/** Returns the text parts of a message or a step, with a blank line between parts. */
export function textOf(source: UserMessage | Step): string {
  const parts = "content" in source ? source.content : source.parts;
  return parts.flatMap(({ part }) => (part.case === "text" ? [part.value] : [])).join("\n\n");
}

/** Returns a step's tool calls, in order. */
export function getToolCalls(step: Step): ToolCall[] {
  return step.parts.flatMap(({ part }) => (part.case === "toolCall" ? [part.value] : []));
}

/** Returns a step's tool calls that have no result yet. */
export function getUnansweredCalls(step: Step): ToolCall[] {
  const answeredCallIds = new Set(step.results.map((result) => result.callId));
  return getToolCalls(step).filter((call) => !answeredCallIds.has(call.id));
}
