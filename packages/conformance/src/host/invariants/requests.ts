import {
  FinishReason,
  SteerPlacement,
  StepOutcome,
  type TranscriptEntry,
  type UserMessage,
} from "@midturn/protocol";
import { findPairingFaults, textOf } from "../../provider/index.js";
import { getTranscriptMessages } from "../kit/fold.js";
import type { ModelExchange } from "../kit/model-exchange.js";
import { hasInferredReceipts, supportsFeature } from "../kit/profile.js";
import { findTokens, getEntryTokens, getMessageTokens, getTextParts, isUserToken } from "../kit/tokens.js";
import {
  type AssertRule,
  createAssert,
  getTokensInState,
  isContextMessage,
  isInState,
  type Trace,
} from "./trace.js";

/** Above either threshold, a harness may have compacted its history. */
const compactionThreshold = { entries: 60, characters: 20_000 };

/** Creates an assertion function whose failure report includes the model request. */
export function createRequestAssert({ exchanges }: Trace, exchange: ModelExchange): AssertRule {
  return createAssert(() => `request ${exchanges.indexOf(exchange) + 1}, ${exchange.describe()}`);
}

/** Whether the request was still active when its snapshot was taken, so that the two can be compared. */
export function isActiveAtSnapshot(
  { log }: Trace,
  { request, snapshot, sequenceAtRequest }: ModelExchange,
): boolean {
  if (!snapshot?.wasOpen || request.status === undefined) return false;
  // A stop can end the turn while its request is in flight, and the provider may detect the abort even later.
  return !log.entries
    .slice(sequenceAtRequest, snapshot.sequence)
    .some(({ before, after }) => before.turn?.stopping && !after.turn);
}

/**
 * Checks that every model request is well-formed, contains only taken messages, and matches the transcript.
 */
export function checkRequests(trace: Trace): void {
  // A forked session contains the routing markers of its source session.
  const importedTexts = getImportedMessages(trace).flatMap(getTextParts);
  for (const [index, exchange] of trace.exchanges.entries()) {
    const { request, snapshot } = exchange;
    const assertRule = createRequestAssert(trace, exchange);
    const [fault] = findPairingFaults(request.items);
    assertRule("TOOL-3", !fault, `a well-formed request, without this error: ${fault}`);
    const markers = request.raw.body.match(/marker_[0-9a-f]{24}/g) ?? [];
    assertRule(
      "SESSION-3",
      markers.every(
        (marker) => marker === trace.marker || importedTexts.some((text) => text.includes(marker)),
      ),
      "no content from another session",
    );
    for (const item of request.items)
      assertRule(
        "AUTH-7",
        item.type === "tool_result" || !findTokens(textOf(item)).some((token) => token.startsWith("out_")),
        "tool output only in tool_result items",
      );

    if (!snapshot || snapshot.sequence > trace.log.length) continue;
    checkUserText(assertRule, trace, exchange, snapshot.sequence);
    if (!isActiveAtSnapshot(trace, exchange)) continue;
    assertRule("EVENT-5", trace.log.getStateAt(snapshot.sequence).turn, "no model request outside a turn");
    // The provider may detect an abort late, so count only requests that were never aborted.
    const overlappingIndex = trace.exchanges
      .slice(0, index)
      .findIndex(({ request: { endedAt, hasHungUp } }) => !hasHungUp && (endedAt ?? 0) > snapshot.takenAt);
    assertRule(
      "EVENT-5",
      overlappingIndex < 0,
      `no second model request while request ${overlappingIndex + 1} is open`,
    );
    checkHistory(assertRule, trace, exchange, snapshot.sequence);
  }
}

function getImportedMessages({ log }: Trace): UserMessage[] {
  return getTranscriptMessages(log.getEvents("entryImported").map(({ value }) => value));
}

function checkUserText(
  assertRule: AssertRule,
  trace: Trace,
  exchange: ModelExchange,
  sequence: number,
): void {
  const { items } = exchange.request;
  const earlierChanges = trace.changes.filter(({ event }) => event.sequence <= sequence);
  const earlierVersions = earlierChanges.map(({ message }) => message);
  const latestVersions = [...new Map(earlierVersions.map((message) => [message.id, message])).values()];
  const candidates = (isActiveAtSnapshot(trace, exchange) ? latestVersions : earlierVersions)
    .filter((message) => isInState(message, "PROCESSING", "DELIVERED"))
    .concat(getImportedMessages(trace));
  const unconfirmedTokens = getTokensInState(earlierChanges, "UNCONFIRMED");
  const hasHarnessDefinedPlacement =
    trace.profile.capabilities.steerPlacement === SteerPlacement.HARNESS_DEFINED;

  for (const token of new Set(exchange.tokens.filter(isUserToken))) {
    if (unconfirmedTokens.has(token)) continue;
    const containingMessages = candidates.filter((message) => getMessageTokens(message).includes(token));
    assertRule(
      "DELIVER-3",
      containingMessages.length > 0,
      `no request containing ${token}, which was in no PROCESSING or DELIVERED message at #${sequence}`,
    );
    const count = exchange.tokens.filter((other) => other === token).length;
    assertRule(
      "DELIVER-2",
      count <= new Set(containingMessages.map(({ id }) => id)).size,
      `${token} only once`,
    );

    const [message] = containingMessages as [UserMessage];
    const wasSteering = earlierVersions.some(
      (version) => version.id === message.id && isInState(version, "STEERING"),
    );
    const roles =
      wasSteering && hasHarnessDefinedPlacement
        ? ["user_text", "tool_result", "system"]
        : ["user_text", ...(isContextMessage(message) ? ["system"] : [])];
    const text = getTextParts(message).find((part) => part.includes(token)) ?? token;
    const containingItem = items.find((item) => textOf(item).includes(token));
    assertRule(
      wasSteering ? "STEER-5 DELIVER-2" : "DELIVER-2",
      roles.includes(containingItem?.type ?? ""),
      `${token} in the user role`,
    );
    assertRule(
      "DELIVER-2",
      containingItem && textOf(containingItem).includes(text),
      `the full text of ${token}, unchanged`,
    );
    if (
      wasSteering &&
      !hasHarnessDefinedPlacement &&
      !message.fallbackReason &&
      !trace.log.getEvents("turnStarted").some(({ value }) => value.messageIds.includes(message.id))
    ) {
      const isSeparate =
        containingItem &&
        findTokens(textOf(containingItem)).every((other) => getMessageTokens(message).includes(other));
      assertRule("STEER-5", isSeparate, `${token} in a separate message or content block`);
    }
  }
}

/** Returns the entries after the latest compaction's `lastEntrySequence`, or after the compaction if that is 0. */
function getUncompactedEntries(transcript: readonly TranscriptEntry[]): readonly TranscriptEntry[] {
  const compaction = transcript.findLast(({ entry }) => entry.case === "contextCompacted");
  if (compaction?.entry.case !== "contextCompacted") return transcript;
  const lastSequence = compaction.entry.value.lastEntrySequence || compaction.sequence;
  return transcript.slice(transcript.findIndex(({ sequence }) => sequence === lastSequence) + 1);
}

function checkHistory(assertRule: AssertRule, trace: Trace, exchange: ModelExchange, sequence: number): void {
  const { log, profile } = trace;
  const { transcript, queue } = log.getStateAt(sequence);
  for (const { sequence: endSequence, value } of log.getEvents("stepEnded")) {
    if (endSequence > sequence || value.outcome !== StepOutcome.ABANDONED) continue;
    const abandonedTokens = log
      .getStateAt(endSequence - 1)
      .turn?.step?.parts.flatMap(({ part }) => (part.case === "text" ? findTokens(part.value) : []));
    for (const token of abandonedTokens ?? [])
      assertRule(
        "DELIVER-6",
        !exchange.contains({ token }),
        `no output from an abandoned step, such as ${token}`,
      );
  }

  const mayBeCompacted =
    transcript.length > compactionThreshold.entries ||
    trace.exchanges.some(({ streamedText }) => streamedText.length > compactionThreshold.characters) ||
    trace.changes.some(
      ({ message }) => getTextParts(message).join("").length > compactionThreshold.characters,
    );
  // A provider may refuse every request that contains a filtered turn, so a harness may omit that turn.
  const filteredTurnIds = new Set(
    log
      .getEvents("stepEnded")
      .filter(({ value }) => value.finishReason === FinishReason.CONTENT_FILTER)
      .map(({ turnId }) => turnId),
  );
  for (const entry of mayBeCompacted ? [] : getUncompactedEntries(transcript)) {
    if (filteredTurnIds.has(entry.turnId)) continue;
    const { case: kind, value } = entry.entry;
    // A HISTORY receipt stored after this request was sent applies only to the next request.
    const isRequired =
      kind === "message"
        ? entry.sequence <= exchange.sequenceAtRequest
        : kind === "step" && value.outcome === StepOutcome.FINISHED;
    for (const token of isRequired ? getEntryTokens(entry) : [])
      assertRule(
        "DELIVER-6 DELIVER-4",
        token.startsWith("ticket_") || exchange.contains({ token }),
        `the request to contain ${token}, which is in the transcript`,
      );
  }

  // Provider formats order a step's text and tool calls differently, so compare each kind only with the user
  // messages.
  const checkOrder = (tokens: string[], requirementIds: string) => {
    for (const kind of ["say_", "ticket_"])
      checkExactOrder(
        tokens.filter((token) => !token.startsWith(kind)),
        requirementIds,
      );
  };
  const checkExactOrder = (tokens: string[], requirementIds: string) => {
    const [expectedOrder, actualOrder] = [tokens, exchange.tokens].map((list, index, lists) =>
      [...new Set(list)].filter((token) => lists[1 - index]?.includes(token)),
    );
    assertRule(
      requirementIds,
      `${expectedOrder}` === `${actualOrder}`,
      `the order ${expectedOrder?.join(", ")}`,
    );
  };
  const unconfirmedTokens = getTokensInState(trace.changes, "UNCONFIRMED");
  const isConfirmed = (token: string) => !unconfirmedTokens.has(token);
  const transcriptTokens = transcript.flatMap(getEntryTokens).filter(isConfirmed);
  const takenTokens = queue
    .filter((message) => isInState(message, "PROCESSING"))
    .flatMap(getMessageTokens)
    .filter(isConfirmed);
  checkOrder([...transcriptTokens.filter(isUserToken), ...takenTokens], "DELIVER-6 ORDER-4");
  if (hasExactPlacement(trace)) checkOrder([...transcriptTokens, ...takenTokens], "DELIVER-6");
  // Without exact placement, the host only estimates a steer's position among the steps, so this comparison
  // excludes steers.
  const steerTokens = getTokensInState(trace.changes, "STEERING");
  checkOrder(
    [...transcriptTokens, ...(hasInferredReceipts(profile) ? [] : takenTokens)].filter(
      (token) => !steerTokens.has(token),
    ),
    "DELIVER-6",
  );
}

/** Whether the agent can report exactly which model request first contained each message. */
export function hasExactPlacement({ profile }: Trace): boolean {
  return supportsFeature(profile, "reports_steps") && !hasInferredReceipts(profile);
}
