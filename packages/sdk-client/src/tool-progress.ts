import type { SessionEvent, ToolProgress } from "@midturn/protocol";

/** The latest progress of each running tool call, by call id. */
export type ProgressByCall = ReadonlyMap<string, ToolProgress>;

/** The progress of a session with no running tool. */
export const NO_PROGRESS: ProgressByCall = new Map();

/** Returns the progress after an event. The map keeps its identity unless the event changes it. */
export function foldProgress(progress: ProgressByCall, { event }: SessionEvent): ProgressByCall {
  if (event.case === "toolProgress") return new Map(progress).set(event.value.callId, event.value);
  if (event.case === "toolResult" && progress.has(event.value.callId))
    return new Map([...progress].filter(([callId]) => callId !== event.value.callId));
  return event.case === "stepEnded" ? NO_PROGRESS : progress;
}
