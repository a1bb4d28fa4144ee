import { Receipt } from "@midturn/protocol";
import type { ModelExchange } from "../kit/model-exchange.js";
import { hasInferredReceipts } from "../kit/profile.js";
import { findTokens, getEntryTokens, getMessageTokens, isUserToken } from "../kit/tokens.js";
import { createChangeAssert } from "./messages.js";
import { createRequestAssert, hasExactPlacement, isActiveAtSnapshot } from "./requests.js";
import { getTokensInState, isInState, type MessageChange, type Trace } from "./trace.js";

/** Checks each transition out of `PROCESSING` against the model requests that the provider received. */
export function checkReceipts(trace: Trace): void {
  for (const change of trace.changes) {
    if (!isInState(change.previous, "PROCESSING")) continue;
    const [token] = getMessageTokens(change.message);
    if (token)
      checkTakeResolution(
        trace,
        change,
        trace.exchanges.filter((exchange) => exchange.contains({ token })),
      );
  }
  for (const exchange of trace.exchanges) checkResponseOrder(trace, exchange);
}

function checkTakeResolution(
  { profile, log }: Trace,
  change: MessageChange,
  containingExchanges: ModelExchange[],
): void {
  const { message, receivedAt, event, before } = change;
  const assertRule = createChangeAssert(change);
  const isEarlier = (time: number | undefined) => time !== undefined && time < receivedAt;
  if (!isInState(message, "DELIVERED")) {
    const wasReceivedByProvider = containingExchanges.some(
      ({ request, snapshot, streamedText, toolUses }) => {
        const wasRejected = request.state === "failed" && !streamedText && toolUses.length === 0;
        return (
          snapshot?.wasOpen &&
          snapshot.sequence < event.sequence &&
          (request.status ?? 200) === 200 &&
          !wasRejected
        );
      },
    );
    assertRule(
      "DELIVER-7",
      !wasReceivedByProvider || message.mayHaveBeenSeen,
      "may_have_been_seen, because the provider received a request containing the message and did not reject it",
    );
  } else if (profile.capabilities.receipt === Receipt.MODEL_REQUEST) {
    assertRule(
      "DELIVER-4",
      containingExchanges.some(({ request }) => isEarlier(request.acceptedAt)),
      "DELIVERED only after the provider accepted a request containing the message",
    );
  } else if (hasInferredReceipts(profile)) {
    const wasAnswered = containingExchanges.some(
      ({ request }) => request.state === "finished" && isEarlier(request.endedAt),
    );
    assertRule(
      "DELIVER-4",
      wasAnswered,
      "an INFERRED receipt only after the response to a request containing the message completed",
    );
    const isHardStopped = before.turn?.stopping && !before.turn.stopping.graceful;
    const wasAborted = containingExchanges.findLast(
      ({ snapshot }) => snapshot && log.getStateAt(snapshot.sequence).turn?.id === event.turnId,
    )?.request.hasHungUp;
    assertRule(
      "DELIVER-4",
      !(isHardStopped && wasAborted),
      "no INFERRED receipt for a request that a stop aborted",
    );
  }
}

/**
 * Checks that a response follows the messages in its request: their receipts in the log, and their entries in
 * the transcript.
 */
function checkResponseOrder(trace: Trace, exchange: ModelExchange): void {
  const { log, changes, profile } = trace;
  const responseTokens = [
    ...findTokens(exchange.streamedText),
    ...exchange.toolUses.map(({ token }) => token),
  ];
  const assertRule = createRequestAssert(trace, exchange);
  const unconfirmedTokens = getTokensInState(changes, "UNCONFIRMED");
  const requestTokens = exchange.tokens.filter(
    (token) => isUserToken(token) && !unconfirmedTokens.has(token),
  );
  if (!isActiveAtSnapshot(trace, exchange) || responseTokens.length === 0) return;

  const firstOutput = log.events.find(({ event }) => {
    const text =
      event.case === "textDelta" ? event.value.text : event.case === "toolCall" ? event.value.arguments : "";
    return responseTokens.some((token) => text.includes(token));
  });
  if (firstOutput && !hasInferredReceipts(profile)) {
    const deliveredTokens = log.getStateAt(firstOutput.sequence).transcript.flatMap(getEntryTokens);
    for (const token of requestTokens)
      assertRule(
        "DELIVER-4",
        deliveredTokens.includes(token),
        `${token} to be DELIVERED before the response to it at #${firstOutput.sequence}`,
      );
  }

  const transcriptTokens = log.state.transcript.flatMap(getEntryTokens);
  const responseIndex = transcriptTokens.findIndex((token) => responseTokens.includes(token));
  if (responseIndex < 0) return;
  const precedingTokens = transcriptTokens
    .slice(0, responseIndex)
    .filter((token) => isUserToken(token) && !unconfirmedTokens.has(token));
  for (const token of requestTokens.filter((token) => transcriptTokens.includes(token)))
    assertRule(
      "DELIVER-5",
      precedingTokens.includes(token),
      `${token} to precede the step that responds to it`,
    );
  // Context compaction may have removed messages of earlier turns, so check only this turn's.
  const { turnId } =
    log.state.transcript.find((entry) =>
      getEntryTokens(entry).includes(transcriptTokens[responseIndex] ?? ""),
    ) ?? {};
  const turnTokens = log.state.transcript.filter((entry) => entry.turnId === turnId).flatMap(getEntryTokens);
  if (hasExactPlacement(trace))
    for (const token of precedingTokens.filter((token) => turnTokens.includes(token)))
      assertRule(
        "DELIVER-5",
        requestTokens.includes(token),
        `${token} to precede only steps whose requests contained it`,
      );
}
