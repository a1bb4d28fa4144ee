import { Code } from "@connectrpc/connect";
import {
  MessageState,
  type OutputPart,
  Receipt,
  StepOutcome,
  type TurnEnded,
  TurnEndReason,
  type Usage,
} from "@midturn/protocol";
import type { TrackedMessage } from "./delivery.js";
import { MidturnError } from "./errors.js";
import type { CallOptions } from "./options.js";
import { type AnswerParts, getAnswerParts } from "./output-parts.js";
import { getMessageUpdate, isTaken, streamTurnEvents } from "./turn-events.js";
import { addEventUsage } from "./usage.js";

/** How the turn that answered a message ended, and the answer's sources, files and data. */
export interface TurnResult extends AnswerParts {
  /** Whether the turn ended `COMPLETED`. False for a truncated or filtered answer. */
  readonly isComplete: boolean;
  /** The turn's end reason and failure. */
  readonly turnEnded: TurnEnded;
  /** The finish reason of the last step, such as `stop` or `length`. Unset if the step has none. */
  readonly finishReason: string | undefined;
  /**
   * The summed usage of the turn's steps and compactions since it took the message, including abandoned steps.
   * Unset if the agent reported none.
   */
  readonly usage: Usage | undefined;
}

/** An answer, which may be incomplete, and how its turn ended. */
export interface AnswerResult extends TurnResult {
  /** The answer's text, excluding discarded text. */
  readonly text: string;
}

/** Options for reading an answer. */
export interface AnswerOptions extends CallOptions {
  /** Called when the turn ends, after the last text and before any `unfinished` error is thrown. */
  onEnd?: (result: TurnResult) => void;
}

/** Options for reading an answer's text. */
export interface TextOptions extends AnswerOptions {
  /**
   * Called when a suffix of the text yielded so far is no longer part of the answer: its step was abandoned,
   * the turn returned the message, or the host was restored from a backup. Remove `text` from the end of the
   * displayed answer. Without this callback, later text follows the discarded text after a blank line.
   */
  onDiscard?: (text: string) => void;
}

/** Streams the text that answers a message, with a blank line between parts, as `textOf` joins them. */
export async function* streamAnswerText(
  trackedMessage: TrackedMessage,
  { signal, onDiscard, onEnd }: TextOptions,
): AsyncGenerator<string, void> {
  let usage: Usage | undefined;
  let isAnswering = false;
  let isInTextPart = false;
  let earlierStepsText = "";
  let currentStepText = "";
  const parts: Pick<OutputPart, "part">[] = [];
  let earlierStepsPartCount = 0;

  for await (const events of streamTurnEvents(trackedMessage, signal)) {
    if (events === "restart") {
      const discardedText = earlierStepsText + currentStepText;
      if (discardedText) onDiscard?.(discardedText);
      earlierStepsText = onDiscard ? "" : discardedText;
      currentStepText = "";
      isAnswering = isInTextPart = false;
      usage = undefined;
      parts.length = earlierStepsPartCount = 0;
      continue;
    }
    // An inferred receipt follows the answer. Every other receipt precedes it.
    const isReceiptInferred =
      trackedMessage.feed.view.getSnapshot().capabilities?.receipt === Receipt.INFERRED;
    let pendingText = "";
    for (const sessionEvent of events) {
      const { event } = sessionEvent;
      if (event.case === "textDelta") {
        if (!isAnswering) continue;
        const text =
          !isInTextPart && (earlierStepsText || currentStepText)
            ? `\n\n${event.value.text}`
            : event.value.text;
        isInTextPart = true;
        currentStepText += text;
        pendingText += text;
        continue;
      }
      if (pendingText) yield pendingText;
      pendingText = "";

      if (isAnswering && (event.case === "source" || event.case === "file" || event.case === "data"))
        parts.push({ part: event });
      const messageUpdate = getMessageUpdate(sessionEvent, trackedMessage.id);
      if (messageUpdate)
        isAnswering =
          messageUpdate.state === MessageState.DELIVERED || (isReceiptInferred && isTaken(messageUpdate));
      const wasReturned = messageUpdate && !isTaken(messageUpdate);
      usage = addEventUsage(usage, sessionEvent);
      if (wasReturned) usage = undefined;
      if (wasReturned || event.case === "stepEnded") {
        const isAbandoned = event.case === "stepEnded" && event.value.outcome === StepOutcome.ABANDONED;
        // Keep the text: the model may have answered an `UNCONFIRMED` message, and it is not resent automatically.
        const isDiscarded = wasReturned ? messageUpdate.state !== MessageState.UNCONFIRMED : isAbandoned;
        const allText = earlierStepsText + currentStepText;
        const discardedText = wasReturned ? allText : currentStepText;
        if (!isDiscarded || !onDiscard) earlierStepsText = allText;
        else if (discardedText) {
          if (wasReturned) earlierStepsText = "";
          onDiscard(discardedText);
        }
        if (isDiscarded) parts.length = wasReturned ? 0 : earlierStepsPartCount;
        earlierStepsPartCount = parts.length;
        currentStepText = "";
        isInTextPart = false;
      }
      if (event.case === "toolCall" || event.case === "reasoningDelta" || event.case === "file")
        isInTextPart = false;
      if (event.case === "turnEnded") {
        const turnEnded = event.value;
        const isComplete = turnEnded.reason === TurnEndReason.COMPLETED;
        const finishReason = turnEnded.finishReason || undefined;
        onEnd?.({ isComplete, turnEnded, finishReason, usage, ...getAnswerParts(parts) });
        if (!isComplete) throw createUnfinishedError(turnEnded);
      }
    }
    if (pendingText) yield pendingText;
  }
}

/** Reads the answer to a message, excluding discarded text. `allowsIncomplete` suppresses the `unfinished` error. */
export async function readAnswer(
  trackedMessage: TrackedMessage,
  options: AnswerOptions,
  allowsIncomplete?: boolean,
): Promise<AnswerResult> {
  let text = "";
  let result: TurnResult | undefined;
  const onDiscard = (discardedText: string) => {
    text = text.slice(0, -discardedText.length);
  };
  const onEnd = (turnResult: TurnResult) => {
    result = turnResult;
    options.onEnd?.(turnResult);
  };
  try {
    for await (const chunk of streamAnswerText(trackedMessage, { ...options, onDiscard, onEnd }))
      text += chunk;
  } catch (error) {
    if (!allowsIncomplete || !result) throw error;
  }
  return { ...(result as TurnResult), text };
}

function createUnfinishedError(turnEnded: TurnEnded): MidturnError {
  const reason = `turn_${(TurnEndReason[turnEnded.reason] ?? "ended").toLowerCase()}`;
  const isTruncated = turnEnded.finishReason === "length";
  const cause = turnEnded.failure?.message ?? (isTruncated ? "truncated" : reason);
  return new MidturnError(`The turn did not complete: ${cause}`, {
    kind: "unfinished",
    code: Code.Aborted,
    reason,
    turnEnded,
  });
}
