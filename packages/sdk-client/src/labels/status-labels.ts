import {
  type Failure,
  FailureCode,
  FallbackReason,
  FinishReason,
  MessageState,
  Mode,
  QueuePolicy,
  RefusalReason,
  StateReason,
  Timing,
  ToolOutcome,
  type Turn,
  type TurnEnded,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import type { OutboxEntry } from "../index.js";

/** A status category, for choosing a color. `attention` and `error` require a user action. */
export type Tone = "waiting" | "active" | "done" | "attention" | "error";

/** A status and its explanation. The strings may contain text from the host: render them as text, not markup. */
export interface StatusLabel {
  /** One or two lowercase words for a badge, such as "queued". */
  readonly label: string;
  /** The explanation, such as "this agent can't be steered". May be empty. */
  readonly detail: string;
  /** `label` and `detail` joined with a colon. */
  readonly text: string;
  readonly tone: Tone;
}

// A Map, because a host may send any string as a reason, including "constructor".
const reasonDescriptions = new Map<string, string>([
  [FallbackReason.STEERING_UNSUPPORTED, "this agent can't be steered"],
  [FallbackReason.CONTENT_UNSTEERABLE, "this agent can't be steered with such a file"],
  [FallbackReason.STEER_UNDELIVERED, "the agent missed the steer"],
  [FallbackReason.TURN_ENDED, "the turn ended first"],
  [FallbackReason.EARLIER_MESSAGE_WAITING, "an earlier message is still waiting"],
  [FallbackReason.NOT_PERMITTED, "the running turn belongs to another sender"],
  [FallbackReason.OPTIONS_DIFFER, "its options differ from the turn's"],
  [StateReason.REWOUND, "the conversation was rewound"],
  [StateReason.HELD_BY_REQUEST, "waits until it is released"],
  [StateReason.TURN_STOPPED, "the turn was stopped"],
  [StateReason.TURN_FAILED, "the turn failed"],
  [StateReason.TURN_LOST, "the host lost the turn"],
  [StateReason.NO_RECEIPT, "the agent never said whether the model got it"],
  [StateReason.PROVIDER_REFUSED, "the model's provider refused it"],
  [StateReason.QUEUED_MESSAGE_REPLAY_FAILED, "the agent couldn't run it"],
]);

const queuedDetails: Partial<Record<Mode, string>> = {
  [Mode.INTERRUPT]: "runs once the turn has ended",
  [Mode.COLLECT]: "runs together with adjacent collected messages",
  [Mode.CONTEXT]: "context for the next model request",
};

const failureRemedies = new Map<string, string>([
  [FailureCode.CONTENT_FILTERED, "rephrase the request"],
  [FailureCode.CONTEXT_OVERFLOW, "shorten the message, remove attachments or start a new session"],
]);

/** Describes a failure, and what the user can do about it. */
function describeFailure({ code, message }: Failure): string {
  const cause = message || describeReason(code);
  const remedy = failureRemedies.get(code);
  return remedy ? `${cause.replace(/\.$/, "")}; ${remedy}` : cause;
}

/** Creates a `StatusLabel` and computes its `text`. */
export function createStatusLabel(label: string, detail: string, tone: Tone): StatusLabel {
  return { label, detail, text: detail ? `${label}: ${detail}` : label, tone };
}

/** Describes a state reason or a fallback reason. An unknown reason is returned with spaces for underscores. */
export function describeReason(reason: string): string {
  return reasonDescriptions.get(reason) ?? reason.replaceAll("_", " ");
}

/**
 * Describes a message's state and its reason.
 *
 * @param turn - The running turn, used to describe what a steer is waiting for.
 */
export function describeMessage(message: UserMessage, turn?: Turn): StatusLabel {
  const { label, detail, tone } = describeState(message, turn);
  const mayHaveBeenSeen = message.mayHaveBeenSeen && message.state !== MessageState.UNCONFIRMED;
  // A held message has the failure of another message's turn, so the remedy does not apply to it.
  const cause =
    message.failure && message.state === MessageState.FAILED
      ? describeFailure(message.failure)
      : message.failure?.message;
  const failure = cause ? ` (${cause})` : "";
  const notes = [`${detail}${failure}`.trim(), mayHaveBeenSeen ? "the model may have seen it before" : ""];
  return createStatusLabel(label, notes.filter(Boolean).join("; "), tone);
}

function describeState(message: UserMessage, turn: Turn | undefined): StatusLabel {
  const reason = describeReason(message.reason);
  const fallback = describeReason(message.fallbackReason);
  switch (message.state) {
    case MessageState.QUEUED:
      return createStatusLabel(
        "queued",
        fallback || (queuedDetails[message.mode] ?? "waits for its turn"),
        "waiting",
      );
    case MessageState.STEERING:
      return createStatusLabel("steering", describeSteerWait(turn, message.timing === Timing.NOW), "active");
    case MessageState.HELD:
      return createStatusLabel("held", reason, "attention");
    case MessageState.PROCESSING:
      return createStatusLabel("sending", "the agent has taken it", "active");
    case MessageState.DELIVERED:
      return createStatusLabel("delivered", fallback && `in a later turn, because ${fallback}`, "done");
    case MessageState.UNCONFIRMED:
      return createStatusLabel("unconfirmed", reason || describeReason(StateReason.NO_RECEIPT), "attention");
    case MessageState.FAILED:
      return createStatusLabel("failed", reason, "error");
    case MessageState.WITHDRAWN:
      return createStatusLabel("removed", "", "done");
    default:
      return createStatusLabel("unknown", reason || fallback, "attention");
  }
}

/** Describes when a waiting steer will join `turn`. `isImmediate` is true for the timing `NOW`. */
export function describeSteerWait(turn: Turn | undefined, isImmediate: boolean): string {
  if (turn?.approvals.length) return "joins the turn once the approval is answered";
  if (turn?.inputRequests.length) return "joins the turn once the input request is answered";
  return isImmediate
    ? "aborts the model's response, and lets running tools finish"
    : "joins the turn at its next step";
}

/** Describes a send that is still in the outbox. */
export function describeOutboxEntry({ status, error }: Pick<OutboxEntry, "status" | "error">): StatusLabel {
  if (error?.reason === RefusalReason.RATE_LIMITED) {
    return status === "failed"
      ? createStatusLabel("rate limited", "retrying is safe", "error")
      : createStatusLabel("sending", "rate limited, trying again", "waiting");
  }
  if (status !== "failed")
    return createStatusLabel("sending", error ? "no answer yet, trying again" : "", "waiting");
  if (error?.kind === "refused") return createStatusLabel("not sent", error.message, "error");
  return createStatusLabel("no answer", "the host may not have it; retrying is safe", "error");
}

/** Describes a session's activity. `turn` is its running turn, or undefined if it is idle. */
export function describeTurn(turn: Turn | undefined): StatusLabel {
  if (!turn) return createStatusLabel("idle", "", "done");
  if (turn.approvals.length > 0) return createStatusLabel("needs approval", "", "attention");
  if (turn.inputRequests.length > 0) return createStatusLabel("needs input", "", "attention");
  if (!turn.stopping)
    return createStatusLabel(
      "working",
      turn.messageIds.length === 0 ? "the agent started this turn" : "",
      "active",
    );
  const queueDetail = turn.stopping.queue === QueuePolicy.CONTINUE ? "" : "waiting messages are held";
  return createStatusLabel(
    "stopping",
    turn.stopping.graceful ? "this step may finish first" : queueDetail,
    "attention",
  );
}

/** Describes why a turn ended. */
export function describeTurnEnd({ reason, failure, finishReason }: TurnEnded): StatusLabel {
  switch (reason) {
    case TurnEndReason.COMPLETED:
      return createStatusLabel("done", "", "done");
    case TurnEndReason.STOPPED:
      return createStatusLabel("stopped", "", "attention");
    case TurnEndReason.INTERRUPTED:
      return createStatusLabel("interrupted", "a new message ended the turn", "attention");
    case TurnEndReason.LIMIT:
      if (finishReason === FinishReason.LENGTH)
        return createStatusLabel(
          "truncated",
          "the answer reached the model's token limit; ask the agent to continue",
          "attention",
        );
      return createStatusLabel(
        "out of steps",
        "the agent reached its step limit; ask it to continue",
        "attention",
      );
    case TurnEndReason.FAILED:
      return createStatusLabel("failed", failure ? describeFailure(failure) : "", "error");
    case TurnEndReason.LOST:
      return createStatusLabel("lost", "the host went down, and this agent can't resume a turn", "error");
    default:
      return createStatusLabel("ended", failure?.message ?? "", "attention");
  }
}

/** Describes a tool call's outcome. `outcome` is undefined while the call has no result. */
export function describeToolOutcome(outcome: ToolOutcome | undefined): StatusLabel {
  switch (outcome) {
    case undefined:
      return createStatusLabel("running", "", "active");
    case ToolOutcome.OK:
      return createStatusLabel("done", "", "done");
    case ToolOutcome.ERROR:
      return createStatusLabel("failed", "", "error");
    case ToolOutcome.DENIED:
      return createStatusLabel("denied", "it did not run", "attention");
    case ToolOutcome.SKIPPED:
      return createStatusLabel("skipped", "a steer or a stop came first", "attention");
    case ToolOutcome.CANCELLED:
      return createStatusLabel("cancelled", "it may have had an effect", "attention");
    default:
      return createStatusLabel("result unknown", "it may have run", "attention");
  }
}
