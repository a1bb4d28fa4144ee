import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type ToolResult, ToolResultSchema } from "@midturn/protocol";
import {
  type Assignment,
  AssignmentSchema,
  HistoryEntrySchema,
  type Outcome,
  OutcomeSchema,
  ReportSchema,
  type HistoryEntry as WireEntry,
  type Report as WireReport,
} from "@midturn/protocol/worker";
import {
  createSurrogateBuffer,
  HarnessError,
  type HistoryEntry,
  type Report,
  sanitizeErrorText,
  type TurnContext,
} from "@midturn/sdk-server";

/** The fields of a `TurnContext` that an `Assignment` carries. */
export type AssignmentFields = Pick<
  TurnContext,
  "tenant" | "sessionId" | "turnId" | "sender" | "input" | "resumedCalls" | "saved" | "options"
>;

/** Converts a turn to the `Assignment` that another process needs to run it. */
export function toAssignment({ input, resumedCalls, ...fields }: AssignmentFields): Assignment {
  return create(AssignmentSchema, { ...fields, input: [...input], resumedCalls: [...resumedCalls] });
}

/** Extracts the `TurnContext` fields from an `Assignment`. */
export function getAssignmentFields(assignment: Assignment): AssignmentFields {
  const { tenant, sessionId, turnId, sender, input, resumedCalls, saved, options } = assignment;
  return { tenant, sessionId, turnId, sender, input, resumedCalls, saved, options };
}

/** Converts a history entry to its wire form. */
export function toWireEntry({ entry, sequence, providerData }: HistoryEntry): WireEntry {
  return create(HistoryEntrySchema, { transcript: { entry, sequence }, providerData });
}

/** Converts a history entry from its wire form. */
export function fromWireEntry({ transcript, providerData }: WireEntry): HistoryEntry {
  return {
    entry: transcript?.entry ?? { case: undefined },
    sequence: transcript?.sequence ?? 0,
    providerData,
  };
}

/** Converts a `toolResult` report to its wire form. */
export function toWireToolResult(report: Extract<Report, { type: "toolResult" }>): ToolResult {
  return create(ToolResultSchema, { ...report, structuredOutput: JSON.stringify(report.structuredOutput) });
}

/** Creates the converter of one run's reports to their wire form. It buffers a surrogate pair that a delta splits. */
export function createReportEncoder(): (report: Report) => WireReport {
  const joinSurrogates = createSurrogateBuffer();

  function toReportField(report: Report): MessageInitShape<typeof ReportSchema>["report"] {
    switch (report.type) {
      case "text":
      case "reasoning":
        return { case: report.type, value: joinSurrogates(report.text) };
      case "stepStarted":
      case "outOfSteps":
        return { case: report.type, value: {} };
      case "stepEnded":
        return { case: report.type, value: report };
      case "contextCompacted":
        return { case: report.type, value: report };
      case "toolCall":
        return { case: report.type, value: report };
      case "toolResult":
        return { case: report.type, value: toWireToolResult(report) };
      case "source":
        return { case: report.type, value: report };
      case "file":
        return { case: report.type, value: report.file };
      case "data":
        return { case: report.type, value: { ...report, json: JSON.stringify(report.value) } };
      case "toolProgress":
        return { case: report.type, value: report };
      case "usage":
        return { case: report.type, value: report.usage ?? {} };
      case "providerData":
        return { case: report.type, value: report.data };
      case "delivered":
      case "returned":
        return { case: report.type, value: { ...report, ids: [...report.messageIds] } };
      case "saved":
        return { case: report.type, value: report.state };
      case "custom":
        return { case: report.type, value: { name: report.name, json: JSON.stringify(report.value) } };
    }
  }
  return (report) => create(ReportSchema, { report: toReportField(report) });
}

/** Converts a report from its wire form. */
export function fromWireReport({ report }: WireReport): Report {
  switch (report.case) {
    case "text":
    case "reasoning":
      return { type: report.case, text: report.value };
    case "stepStarted":
    case "outOfSteps":
      return { type: report.case };
    case "stepEnded":
      return { ...report.value, type: report.case, outcome: report.value.outcome || undefined };
    case "contextCompacted":
      return { ...report.value, type: report.case };
    case "toolCall":
      return { ...report.value, type: report.case };
    case "toolResult": {
      const { structuredOutput: json } = report.value;
      return { ...report.value, type: report.case, structuredOutput: json ? JSON.parse(json) : undefined };
    }
    case "source":
      return { ...report.value, type: report.case };
    case "file":
      return { type: report.case, file: report.value };
    case "data":
      return { ...report.value, type: report.case, value: JSON.parse(report.value.json || "null") };
    case "toolProgress":
      return { ...report.value, type: report.case };
    case "usage":
      return { type: report.case, usage: report.value };
    case "providerData":
      return { type: report.case, data: report.value };
    case "delivered":
    case "returned":
      return { ...report.value, type: report.case, messageIds: report.value.ids };
    case "saved":
      return { type: report.case, state: report.value };
    case "custom":
      return { type: report.case, name: report.value.name, value: JSON.parse(report.value.json || "null") };
    default:
      throw new TypeError("Invalid report: no field of the `report` oneof is set.");
  }
}

/** Calls `run`, and converts its result or its error to an `Outcome`. */
export async function captureOutcome(run: () => Promise<void>): Promise<Outcome> {
  try {
    await run();
    return create(OutcomeSchema);
  } catch (error) {
    const code = error instanceof HarnessError ? error.code : "harness_error";
    return create(OutcomeSchema, {
      failure: { code, message: error instanceof Error ? error.message : String(error) },
    });
  }
}

/** Returns the error that the remote harness threw, if any. */
export function getOutcomeError({ failure }: Outcome): Error | undefined {
  if (!failure) return undefined;
  const { code, message } = failure;
  const isKnownCode =
    code === "provider_unavailable" ||
    code === "provider_refused" ||
    code === "context_overflow" ||
    code === "harness_start_failed";
  return isKnownCode
    ? new HarnessError(code, sanitizeErrorText(message))
    : new Error(`The remote harness failed: ${message}`);
}
