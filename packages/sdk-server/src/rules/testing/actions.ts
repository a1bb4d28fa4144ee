import { create } from "@bufbuild/protobuf";
import {
  ContentPartSchema,
  FailureSchema,
  Fallback,
  getUnansweredCalls,
  MessageState,
  Mode,
  QueueAction,
  QueuePolicy,
  StepOutcome,
  Timing,
  ToolOutcome,
  UpdateMessageRequestSchema,
} from "@midturn/protocol";
import * as fc from "fast-check";

const candidateIndex = fc.nat(1000);
const sender = fc.constantFrom("owner", "owner", "guest");
const model = fc.constantFrom(undefined, undefined, undefined, undefined, "small", "large");
const routing = {
  mode: fc.constantFrom(
    Mode.UNSPECIFIED,
    Mode.QUEUE,
    Mode.STEER,
    Mode.STEER,
    Mode.STEER,
    Mode.INTERRUPT,
    Mode.IF_IDLE,
    Mode.COLLECT,
    Mode.COLLECT,
    Mode.CONTEXT,
  ),
  fallback: fc.constantFrom(
    Fallback.UNSPECIFIED,
    Fallback.QUEUE,
    Fallback.QUEUE,
    Fallback.INTERRUPT,
    Fallback.FAIL,
  ),
  timing: fc.constantFrom(Timing.UNSPECIFIED, Timing.NOW),
  target: fc.constantFrom("none", "none", "latest", "older"),
};
const createAction = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: fc.record(
    { kind: fc.constant(kind), candidateIndex: candidateIndex, ...fields },
    { noNullPrototype: true },
  ),
});

/** An arbitrary client, harness or host action. `candidateIndex` is an index into the candidates that exist at that time. */
const actionArbitrary = fc.oneof(
  createAction(16, "send", {
    sender,
    model,
    ...routing,
    withFile: fc.constantFrom(false, false, false, false, true),
  }),
  createAction(3, "send", { sender, model, mode: fc.constant(Mode.COLLECT) }),
  createAction(2, "rewind", { sender, ...routing }),
  createAction(2, "answerInput", { sender, declined: fc.boolean() }),
  createAction(2, "advanceTime", { durationMs: fc.constantFrom(60, 100) }),
  createAction(2, "requestTurn", { context: fc.constantFrom(undefined, "The task has finished.") }),
  createAction(3, "requestInput"),
  createAction(2, "consumeInput"),
  createAction(2, "outputPart"),
  createAction(1, "compact"),
  createAction(1, "lateReport"),
  createAction(2, "resend"),
  createAction(2, "withdraw", { sender }),
  createAction(5, "update", {
    sender,
    ...routing,
    changeKind: fc.constantFrom("edit", "move", "changeMode", "hold", "release"),
  }),
  createAction(3, "updateQueue", {
    sender,
    action: fc.constantFrom(
      QueueAction.HOLD,
      QueueAction.RELEASE,
      QueueAction.RELEASE,
      QueueAction.RELEASE,
      QueueAction.CLEAR,
    ),
  }),
  createAction(2, "stop", { sender, target: routing.target, graceful: fc.boolean(), hold: fc.boolean() }),
  createAction(2, "answer", { sender, approved: fc.boolean() }),
  createAction(1, "setMetadata"),
  createAction(6, "take"),
  createAction(8, "delivered"),
  createAction(2, "returned"),
  createAction(4, "stepStarted"),
  createAction(3, "stepEnded", {
    outcome: fc.constantFrom(StepOutcome.FINISHED, StepOutcome.CUT, StepOutcome.ABANDONED),
  }),
  createAction(3, "text"),
  createAction(5, "toolCall"),
  createAction(2, "toolResult"),
  createAction(2, "requestApproval"),
  createAction(1, "saveState"),
  createAction(5, "finish"),
  createAction(2, "fail", {
    code: fc.constantFrom(
      "provider_unavailable",
      "provider_refused",
      "harness_start_failed",
      "harness_error",
    ),
  }),
  createAction(1, "timedOut"),
  createAction(2, "crash"),
  createAction(1, "deploy"),
);

/** An input request and its answer, with an arbitrary action on each side of the answer. Rare in random sequences. */
const inputRequestActions = fc
  .tuple(actionArbitrary, fc.boolean(), actionArbitrary)
  .map(([beforeAnswer, declined, afterAnswer]) => [
    { kind: "toolCall", candidateIndex: 0 },
    { kind: "requestInput", candidateIndex: 0 },
    beforeAnswer,
    { kind: "answerInput", candidateIndex: 0, declined },
    afterAnswer,
    { kind: "consumeInput", candidateIndex: 0 },
  ]);

/** An arbitrary sequence of actions. */
export const anyScript = fc
  .array(
    fc.oneof({ weight: 50, arbitrary: actionArbitrary }, { weight: 1, arbitrary: inputRequestActions }),
    {
      maxLength: 84,
      size: "max",
    },
  )
  .map((items) => items.flat());

const pickItem = (items, index) => items[index % items.length];
const createTextPart = (value) => create(ContentPartSchema, { part: { case: "text", value } });
const image = create(ContentPartSchema, {
  part: { case: "file", value: { mediaType: "image/png", id: "f", size: 1 } },
});

/** Converts a client action to a command, if its target exists. */
export function toClientCommand(simulation, action) {
  const { state, sends, turnIds } = simulation;
  const id = `id${simulation.idCounter++}`;
  const caller = simulation.getCaller(action.sender ?? "owner");
  const turnId =
    { none: "", latest: turnIds.at(-1), older: pickItem(turnIds, action.candidateIndex) }[action.target] ??
    "";
  const routingFields = {
    mode: action.mode,
    fallback: action.fallback ?? 0,
    timing: action.timing ?? 0,
    turnId,
  };
  const idempotencyFields = { caller, requestId: id, fingerprint: id };
  const content = action.withFile ? [createTextPart(id), image] : [createTextPart(id)];
  const sendCommand = {
    type: "send",
    caller,
    fingerprint: id,
    content,
    metadata: {},
    routing: routingFields,
  };

  switch (action.kind) {
    case "send":
      return {
        ...sendCommand,
        messageId: action.id ?? id,
        options: action.model ? { model: action.model } : {},
      };
    case "rewind": {
      // The candidates include messages that an earlier rewind removed.
      const replacesMessageId = action.replacedId ?? pickItem(simulation.deliveredIds, action.candidateIndex);
      return replacesMessageId && { ...sendCommand, messageId: action.id ?? id, replacesMessageId };
    }
    case "answerInput": {
      const openRequest = action.candidateIndex % 2 === 0 && state.turn?.inputRequests[0];
      const inputId = openRequest ? openRequest.id : pickItem(simulation.inputIds, action.candidateIndex);
      const { declined = false, json = JSON.stringify(id) } = action;
      return inputId && { type: "answerInput", caller, inputId, json, declined, note: "" };
    }
    case "resend":
      return pickItem(sends, action.candidateIndex);
    case "withdraw":
      return (
        sends[0] && { type: "withdraw", caller, messageId: pickItem(sends, action.candidateIndex).messageId }
      );
    case "update": {
      const message = pickItem(state.queue, action.candidateIndex);
      const value = {
        edit: { content: action.candidateIndex % 3 ? [createTextPart(id)] : [image] },
        move: {
          beforeMessageId:
            action.candidateIndex % 4 ? pickItem(state.queue, action.candidateIndex >> 2)?.id : "",
        },
        changeMode: { ...routingFields, mode: routingFields.mode || Mode.STEER },
      }[action.changeKind];
      const { change } = create(UpdateMessageRequestSchema, {
        change: { case: action.changeKind, value: value ?? {} },
      });
      return (
        message && {
          type: "updateMessage",
          ...idempotencyFields,
          messageId: message.id,
          revision: message.revision,
          change,
        }
      );
    }
    case "updateQueue":
      return { type: "updateQueue", ...idempotencyFields, action: action.action };
    case "stop": {
      const queue = action.hold ? QueuePolicy.UNSPECIFIED : QueuePolicy.CONTINUE;
      return (
        turnIds[0] && {
          type: "stop",
          caller,
          turnId: turnId || turnIds.at(-1),
          graceful: action.graceful,
          queue,
        }
      );
    }
    case "answer": {
      const approvalId = pickItem(simulation.approvalIds, action.candidateIndex);
      return approvalId && { type: "answer", caller, approvalId, approved: action.approved, note: "" };
    }
    case "setMetadata":
      return { type: "setMetadata", caller, metadata: { title: id } };
    default:
      return undefined;
  }
}

/** Converts a harness action to a command, if a harness is running. */
export function toHarnessCommand(simulation, action) {
  const { turn, run: runRecord, queue } = simulation.state;
  if (action.kind === "requestTurn") {
    const { sender, options } = simulation.lastTurn ?? {};
    return sender && { type: "requestTurn", sender, options, context: action.context };
  }
  if (!turn || !runRecord.host) return undefined;
  const run = { turnId: turn.id, number: runRecord.number };
  const createReportCommand = (...reports) => ({ type: "report", run, reports });
  const takenIds = queue.filter(({ state }) => state === MessageState.PROCESSING).map(({ id }) => id);
  // A correct harness delivers a prefix of the taken messages, and returns a suffix.
  const splitIndex =
    action.candidateIndex % 3 === 0 ? action.candidateIndex % (takenIds.length + 1) : undefined;
  const callId = turn.step && pickItem(getUnansweredCalls(turn.step), action.candidateIndex)?.id;

  switch (action.kind) {
    case "take":
      return { type: "take", run };
    case "delivered":
      return createReportCommand({ type: "delivered", messageIds: takenIds.slice(0, splitIndex) });
    case "returned":
      return createReportCommand({ type: "returned", messageIds: takenIds.slice(splitIndex) });
    case "stepStarted":
    case "stepEnded":
      return simulation.hasFeature("reports_steps")
        ? createReportCommand({ type: action.kind, outcome: action.outcome })
        : undefined;
    case "text":
      return createReportCommand({
        type: action.candidateIndex % 4 ? "text" : "reasoning",
        text: `${action.candidateIndex} `,
      });
    case "toolCall":
      return createReportCommand({
        type: "toolCall",
        id: `call${simulation.idCounter++}`,
        name: "work",
        arguments: "{}",
      });
    case "toolResult":
      return (
        callId &&
        createReportCommand({
          type: "toolResult",
          callId,
          outcome: ToolOutcome.OK,
          output: "done",
          structuredOutput: { count: 1 },
        })
      );
    case "requestApproval":
      return callId && { type: action.candidateIndex % 3 ? "requestApproval" : "beginCall", run, callId };
    case "saveState":
      return createReportCommand(
        { type: "saved", state: `${action.candidateIndex}` },
        { type: "custom", name: "note", value: 1 },
        { type: "providerData", data: "x" },
      );
    case "requestInput":
      return (
        callId && { type: "requestInput", run, callId, prompt: "Which?", schema: "{}", state: "private" }
      );
    case "consumeInput": {
      const input = runRecord.pendingInputs.find(({ answer }) => answer);
      return input && { type: "consumeInput", run, callId: input.callId };
    }
    case "outputPart":
      return createReportCommand(
        pickItem(
          [
            { type: "source", id: "s", url: "https://example.com/" },
            { type: "data", name: "weather", value: { celsius: 3 } },
            { type: "file", file: { mediaType: "image/png", data: Uint8Array.of(1) } },
            { type: "toolProgress", callId: callId ?? "unknown", progress: 1 },
          ],
          action.candidateIndex,
        ),
      );
    case "compact": {
      const lastEntrySequence = simulation.view.transcript.findLast(
        ({ turnId }) => turnId !== turn.id,
      )?.sequence;
      return createReportCommand({ type: "contextCompacted", summary: "Summary", lastEntrySequence });
    }
    case "finish":
      return { type: "finish", run };
    case "fail":
      return { type: "finish", run, failure: create(FailureSchema, { code: action.code }) };
    case "timedOut":
      return turn.stopping && { type: "finish", run, timedOut: true };
    default:
      return undefined;
  }
}
