import { create } from "@bufbuild/protobuf";
import type { SessionEvent } from "./gen/midturn/v1/event_pb.js";
import { type OutputPart, type Step, StepSchema, type Turn } from "./gen/midturn/v1/turn_pb.js";

/** Returns the running turn after an event, without mutating `turn`. */
export function foldTurn(turn: Turn, { event }: SessionEvent): Turn {
  switch (event.case) {
    case "turnStopping":
      return { ...turn, stopping: event.value };
    case "stepStarted": {
      const { number } = event.value;
      return { ...turn, stepCount: number, step: create(StepSchema, { number }) };
    }
    case "stepEnded": {
      const { step: _, ...turnWithoutStep } = turn;
      return turnWithoutStep;
    }
    case "approvalRequested":
      return { ...turn, approvals: [...turn.approvals, event.value] };
    case "approvalResolved":
      return { ...turn, approvals: turn.approvals.filter(({ id }) => id !== event.value.approvalId) };
    case "inputRequested":
      return { ...turn, inputRequests: [...turn.inputRequests, event.value] };
    case "inputResolved":
      return { ...turn, inputRequests: turn.inputRequests.filter(({ id }) => id !== event.value.inputId) };
    default: {
      const step = turn.step && foldStep(turn.step, event);
      return step === turn.step ? turn : { ...turn, step };
    }
  }
}

function foldStep(step: Step, event: SessionEvent["event"]): Step {
  switch (event.case) {
    case "textDelta":
      return appendText(step, "text", event.value.text);
    case "reasoningDelta":
      return appendText(step, "reasoning", event.value.text);
    case "toolCall":
    case "source":
    case "file":
    case "data":
      return { ...step, parts: [...step.parts, createOutputPart(event)] };
    case "toolResult":
      return { ...step, results: [...step.results, event.value] };
    default:
      return step;
  }
}

function appendText(step: Step, kind: "text" | "reasoning", text: string): Step {
  // A citation can arrive in the middle of a sentence, so sources and data do not split text.
  const lastIndex = step.parts.findLastIndex(({ part }) => part.case !== "source" && part.case !== "data");
  const lastPart = step.parts[lastIndex]?.part;
  const parts =
    lastPart?.case === kind
      ? step.parts.with(lastIndex, createOutputPart({ case: kind, value: lastPart.value + text }))
      : [...step.parts, createOutputPart({ case: kind, value: text })];
  return { ...step, parts };
}

function createOutputPart(part: OutputPart["part"]): OutputPart {
  return { $typeName: "midturn.v1.OutputPart", part };
}
