import { create } from "@bufbuild/protobuf";
import {
  type FilePart,
  FilePartSchema,
  getToolCalls,
  MessageState,
  StepOutcome,
  ToolOutcome,
  UsageSchema,
  type UserMessage,
} from "@midturn/protocol";
import type { Report, ToolResultFile } from "../harness.js";
import { cancelCallApproval } from "./approvals.js";
import { findUnansweredCall } from "./calls.js";
import { computeFileId } from "./content.js";
import type { Draft } from "./draft.js";
import { applyFallback } from "./fallback.js";
import { closeCallInput } from "./inputs.js";
import { markDelivered, requeueUndelivered } from "./receipts.js";
import { endStep, ensureStep, requestStep, stopTurnAtLimit } from "./steps.js";

/** Applies one report from the harness. A duplicate receipt or tool result has no effect. */
export function applyReport(draft: Draft, report: Report): void {
  switch (report.type) {
    case "text":
    case "reasoning":
      ensureStep(draft);
      draft.emit({
        case: report.type === "text" ? "textDelta" : "reasoningDelta",
        value: { text: report.text },
      });
      break;
    case "stepStarted":
      requestStep(draft);
      break;
    case "stepEnded": {
      const { outcome = StepOutcome.FINISHED, usage, refused, finishReason } = report;
      // A response with no output has not opened a step, unless the harness reports steps.
      if (finishReason && !draft.turn.step && !draft.hasFeature("reports_steps")) ensureStep(draft);
      // As in `finishRun`: a harness that ends its step during a stop has cancelled the unanswered calls.
      const missingResultOutcome = draft.turn.stopping ? ToolOutcome.CANCELLED : ToolOutcome.UNKNOWN;
      endStep(draft, outcome, { usage, refused, finishReason, missingResultOutcome });
      if (outcome === StepOutcome.FINISHED) draft.updateRun({ crashes: 0 });
      break;
    }
    case "outOfSteps":
      endStep(draft, StepOutcome.FINISHED);
      stopTurnAtLimit(draft);
      break;
    case "contextCompacted": {
      const { stepCount, step } = draft.turn;
      draft.emit({ case: "contextCompacted", value: { ...report, step: step ? stepCount - 1 : stepCount } });
      break;
    }
    case "toolCall":
      recordCall(draft, report);
      break;
    case "toolResult":
      recordResult(draft, report);
      break;
    case "toolProgress":
      if (findUnansweredCall(draft, report.callId)) draft.emit({ case: "toolProgress", value: report });
      break;
    case "source":
      ensureStep(draft);
      draft.emit({ case: "source", value: report });
      break;
    case "file":
      ensureStep(draft);
      draft.emit({ case: "file", value: storeFile(draft, report.file) });
      break;
    case "data":
      ensureStep(draft);
      draft.emit({
        case: "data",
        value: { name: report.name, id: report.id, json: toJsonText(report.value) },
      });
      break;
    case "usage":
      if (draft.turn.step) draft.updateRun({ usage: report.usage && create(UsageSchema, report.usage) });
      break;
    case "providerData":
      ensureStep(draft);
      draft.updateRun({ providerData: report.data });
      break;
    case "delivered":
      for (const message of getTakenMessages(draft, report.messageIds)) markDelivered(draft, message);
      break;
    case "returned":
      for (const message of getTakenMessages(draft, report.messageIds)) {
        const mayHaveBeenSeen = message.mayHaveBeenSeen || report.mayHaveBeenSeen === true;
        requeueUndelivered(draft, { ...message, mayHaveBeenSeen }, applyFallback);
      }
      break;
    case "saved":
      draft.state.saved = report.state;
      break;
    case "custom":
      draft.emit({
        case: "custom",
        value: { name: report.name, json: toJsonText(report.value) },
      });
  }
}

function recordCall(draft: Draft, call: Extract<Report, { type: "toolCall" }>): void {
  ensureStep(draft);
  const { step } = draft.turn;
  if (step && getToolCalls(step).some(({ id }) => id === call.id)) {
    throw new Error(`The tool call id ${call.id} was reported twice in one step.`);
  }
  draft.emit({ case: "toolCall", value: call });
}

function recordResult(draft: Draft, result: Extract<Report, { type: "toolResult" }>): void {
  const { callId, outcome, output } = result;
  if (!findUnansweredCall(draft, callId)) return;
  const structuredOutput = JSON.stringify(result.structuredOutput);
  const files = result.files?.map((file) => storeFile(draft, file));
  cancelCallApproval(draft, callId);
  closeCallInput(draft, callId);
  draft.emit({ case: "toolResult", value: { callId, outcome, output, files, structuredOutput } });
}

function storeFile(draft: Draft, { mediaType, name, data }: ToolResultFile): FilePart {
  const id = computeFileId(data);
  draft.files.set(id, data);
  return create(FilePartSchema, { mediaType, name, id, size: data.length });
}

function toJsonText(value: unknown): string {
  return JSON.stringify(value) ?? "null";
}

function getTakenMessages(draft: Draft, messageIds: readonly string[]): UserMessage[] {
  return draft.getMessagesInState(MessageState.PROCESSING).filter(({ id }) => messageIds.includes(id));
}
