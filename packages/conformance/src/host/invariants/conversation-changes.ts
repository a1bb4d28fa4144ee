import type { SendMessageRequest, TranscriptEntry } from "@midturn/protocol";
import { findTokens, getEntryTokens, getMessageTokens } from "../kit/tokens.js";
import { createRequestAssert, isActiveAtSnapshot } from "./requests.js";
import { createEventAssert, getCalls, getRunnableMessages, type Trace } from "./trace.js";

/** Checks that imported entries are the first events of the log, and are marked as imported. */
export function checkImports({ log }: Trace): void {
  for (const [index, event] of log.getEvents("entryImported").entries())
    createEventAssert(event)(
      "IMPORT-1",
      event.sequence === index + 1 && event.value.sequence === event.sequence && event.value.imported,
      `entry ${index + 1} of the import as event ${index + 1}, with that sequence and with imported set`,
    );
}

/** Checks that each rewind was requested, occurs while idle, and excludes the removed entries from later requests. */
export function checkRewinds(trace: Trace): void {
  const { log } = trace;
  for (const event of log.getEvents("rewound")) {
    const { messageId, entrySequence } = event.value;
    const { turn, queue, transcript } = log.getStateAt(event.sequence - 1);
    const replacedEntry = transcript.find(({ sequence }) => sequence === entrySequence)?.entry;
    const assertRule = createEventAssert(event);
    assertRule(
      "REWIND-1",
      getCalls<SendMessageRequest>(trace, "SendMessage").some(
        ({ request }) => request.replacesMessageId === messageId,
      ) &&
        replacedEntry?.case === "message" &&
        replacedEntry.value.id === messageId,
      "the id and the transcript entry of a message that a SendMessage call replaces",
    );
    assertRule(
      "REWIND-1",
      !turn && getRunnableMessages(queue).length === 0,
      "no running turn and no QUEUED message at a rewind",
    );
    checkRemovedText(
      trace,
      event.sequence,
      transcript.slice(log.getStateAt(event.sequence).transcript.length),
    );
  }
}

function checkRemovedText(
  trace: Trace,
  rewindSequence: number,
  removedEntries: readonly TranscriptEntry[],
): void {
  // A regenerated message has the same text as the one that it replaces.
  const resentTokens = trace.changes.flatMap(({ event, message }) =>
    event.sequence > rewindSequence ? getMessageTokens(message) : [],
  );
  const removedTokens = removedEntries
    .flatMap((removedEntry) => {
      const results = removedEntry.entry.case === "step" ? removedEntry.entry.value.results : [];
      return [...getEntryTokens(removedEntry), ...results.flatMap(({ output }) => findTokens(output))];
    })
    .filter((token) => !resentTokens.includes(token));
  for (const exchange of trace.exchanges) {
    if ((exchange.snapshot?.sequence ?? 0) < rewindSequence || !isActiveAtSnapshot(trace, exchange)) continue;
    const removedToken = removedTokens.find((token) => exchange.contains({ token }));
    createRequestAssert(trace, exchange)(
      "REWIND-2",
      !removedToken,
      `no ${removedToken}, which the rewind at #${rewindSequence} removed`,
    );
  }
}
