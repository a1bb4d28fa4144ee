import { getToolCalls, type OutputPart, type Step, type ToolProgress } from "@midturn/protocol";
import type { SessionSnapshot } from "../session-view.js";
import type { StepUpdate, Update } from "./update.js";

type CallState = Pick<SessionSnapshot, "approvals" | "inputRequests" | "toolProgress">;

/** Returns the `toolCallId` that updates use for the call `callId` of a step. */
export function getToolCallId(turnId: string, stepNumber: number, callId: string): string {
  return `${turnId}:${stepNumber}:${callId}`;
}

/** Converts successive states of one step to incremental updates. */
export class StepTracker {
  readonly stepId: string;
  /** The reported length of each text part, and 0 for any other reported part. */
  readonly #partLengths: number[] = [];
  readonly #reportedRequestIds = new Set<string>();
  readonly #reportedProgress = new WeakSet<ToolProgress>();
  #resultCount = 0;

  constructor(
    readonly turnId: string,
    readonly stepNumber: number,
  ) {
    this.stepId = `${turnId}:${stepNumber}`;
  }

  /** Adds the step's ids to `update`. */
  createUpdate(update: StepUpdate): Update {
    return { ...update, turnId: this.turnId, stepId: this.stepId };
  }

  /** Returns the updates for the content added to `step` and `callState` since the previous call. */
  getUpdates(step: Step, callState?: CallState): Update[] {
    const updates = [
      ...(this.#partLengths.length === 0 ? [{ type: "stepStarted" } as const] : []),
      ...step.parts.flatMap((part, index) => this.#getPartUpdate(part, index) ?? []),
      ...this.#getCallUpdates(step, callState),
    ];
    return updates.map((update) => this.createUpdate(update));
  }

  #getPartUpdate({ part }: OutputPart, index: number): StepUpdate | undefined {
    const reportedLength = this.#partLengths[index];
    const length = typeof part.value === "string" ? part.value.length : 0;
    if (length === reportedLength) return undefined;
    this.#partLengths[index] = length;

    const partId = `${this.stepId}:${index}`;
    switch (part.case) {
      case "text":
      case "reasoning":
        return { type: part.case, partId, text: part.value.slice(reportedLength) };
      case "toolCall":
        return {
          type: "toolCall",
          toolCallId: getToolCallId(this.turnId, this.stepNumber, part.value.id),
          call: part.value,
        };
      case "source":
        return { type: "source", partId, source: part.value };
      case "file":
        return { type: "file", partId, file: part.value };
      case "data":
        return { type: "data", partId, data: part.value };
      default:
        return undefined;
    }
  }

  *#getCallUpdates(step: Step, callState: CallState | undefined): Iterable<StepUpdate> {
    const calls = new Map(getToolCalls(step).map((call) => [call.id, call]));
    const findCall = (callId = "") => {
      const call = calls.get(callId);
      return call && { call, toolCallId: getToolCallId(this.turnId, this.stepNumber, callId) };
    };
    const isNewRequest = ({ id }: { id: string }) =>
      !this.#reportedRequestIds.has(id) && this.#reportedRequestIds.add(id);

    for (const approval of callState?.approvals.filter(isNewRequest) ?? []) {
      const callFields = findCall(approval.call?.id);
      if (callFields) yield { type: "approvalRequested", ...callFields, approval };
    }
    for (const request of callState?.inputRequests.filter(isNewRequest) ?? []) {
      const callFields = findCall(request.call?.id);
      if (callFields) yield { type: "inputRequested", ...callFields, request };
    }
    for (const progress of callState?.toolProgress.values() ?? []) {
      const callFields = !this.#reportedProgress.has(progress) && findCall(progress.callId);
      this.#reportedProgress.add(progress);
      if (callFields) yield { type: "toolProgress", ...callFields, progress };
    }
    for (const result of step.results.slice(this.#resultCount)) {
      const callFields = findCall(result.callId);
      if (callFields) yield { type: "toolResult", ...callFields, result };
    }
    this.#resultCount = step.results.length;
  }
}
