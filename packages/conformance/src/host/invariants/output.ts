import { StepOutcome, TurnEndReason } from "@midturn/protocol";
import { formatValue } from "../kit/describe.js";
import type { ModelExchange } from "../kit/model-exchange.js";
import { supportsFeature } from "../kit/profile.js";
import { findTokens } from "../kit/tokens.js";
import { createAssert, createEventAssert, type Trace } from "./trace.js";

/** Checks that the text deltas equal the model's output, with nothing added, dropped or duplicated. */
export function checkText(trace: Trace): void {
  const emittedText = trace.log
    .getEvents("textDelta")
    .map(({ value }) => value.text)
    .join("");
  const responses = trace.exchanges
    .filter(({ streamedText }) => streamedText)
    .map((exchange) => ({
      text: exchange.streamedText,
      isComplete: isCompleteTextRequired(trace, exchange),
    }));
  const failedStates = new Set<string>();

  // The host may emit only a prefix of an aborted response, so search all partitions of the text by
  // backtracking.
  function matchesFrom(index: number, offset: number): boolean {
    const response = responses[index];
    if (!response) return offset === emittedText.length;
    if (failedStates.has(`${index} ${offset}`)) return false;
    const { text, isComplete } = response;
    let length = 0;
    while (length < text.length && text[length] === emittedText[offset + length]) length++;
    for (; length >= (isComplete ? text.length : 0); length--)
      if (matchesFrom(index + 1, offset + length)) return true;
    failedStates.add(`${index} ${offset}`);
    return false;
  }
  createAssert(() => formatValue(emittedText))(
    "EVENT-8",
    matchesFrom(0, 0),
    `the model's text in the deltas: ${formatValue(responses.map(({ text }) => text).join(""))}`,
  );
}

function isCompleteTextRequired(
  { log, hasCrashed, profile }: Trace,
  { request, snapshot }: ModelExchange,
): boolean {
  const turn = snapshot && log.getStateAt(snapshot.sequence).turn;
  if (!turn || hasCrashed || request.state !== "finished") return false;
  const wasCut = log.getEvents("stepEnded", turn).some(({ value }) => value.outcome !== StepOutcome.FINISHED);
  const mayBeCutUnreported =
    !supportsFeature(profile, "reports_steps") &&
    log
      .getEvents("queueStatus", turn)
      .some(({ actor, value }) => actor && !turn.messageIds.includes(value.message?.id ?? ""));
  return (
    !wasCut &&
    !mayBeCutUnreported &&
    log.getEvents("turnEnded", turn)[0]?.value.reason === TurnEndReason.COMPLETED
  );
}

/**
 * With `reports_steps`, checks that steps and the model requests that produced output correspond one to one.
 */
export function checkSteps({ log, exchanges, profile }: Trace): void {
  if (!supportsFeature(profile, "reports_steps")) return;
  const seenExchanges = new Set<ModelExchange>();
  for (const stepEndedEvent of log.getEvents("stepEnded")) {
    const tokens =
      log
        .getStateAt(stepEndedEvent.sequence - 1)
        .turn?.step?.parts.flatMap(({ part }) =>
          findTokens(
            part.case === "toolCall"
              ? part.value.arguments
              : typeof part.value === "string"
                ? part.value
                : "",
          ),
        ) ?? [];
    const sourceExchanges = exchanges.filter(({ streamedText, toolUses }) =>
      tokens.some(
        (token) => streamedText.includes(token) || toolUses.some((toolUse) => toolUse.token === token),
      ),
    );
    const assertRule = createEventAssert(stepEndedEvent);
    assertRule("EVENT-9", sourceExchanges.length <= 1, "the output of only one model request in a step");
    for (const source of sourceExchanges) {
      assertRule("EVENT-9", !seenExchanges.has(source), "the output of a model request in only one step");
      seenExchanges.add(source);
      if (stepEndedEvent.value.outcome === StepOutcome.FINISHED)
        assertRule(
          "EVENT-7 FAIL-1",
          source.request.state === "finished",
          "outcome FINISHED only for a step whose model response completed",
        );
    }
  }
}
