import type { SessionEvent } from "@midturn/protocol";
import { createRefusal } from "../refusal.js";
import type { SessionState } from "../rules/state.js";
import { getEventDigest } from "../session/event-digest.js";
import type { StoreReader } from "../store/store.js";

/** The properties of a log that its cursors depend on. */
export type LogIdentity = Pick<SessionState, "logId" | "format1Sequence">;

/**
 * Returns the cursor after `event`, or at the start of the log: `LOG.SEQUENCE.DIGEST`. Cursors up to
 * `format1Sequence` have no digest, because clients stored them in that form.
 */
export function formatCursor(
  { logId, format1Sequence }: LogIdentity,
  event: SessionEvent | undefined,
): string {
  const position = `${logId}.${event?.sequence ?? 0}`;
  return event && event.sequence > format1Sequence ? `${position}.${getEventDigest(event)}` : position;
}

/**
 * Returns the event that `cursor` follows, or `undefined` for the start of the log.
 *
 * @throws A `cursor_expired` refusal if the log does not contain that event, or was rewound after it. The empty
 * cursor never expires.
 */
export async function resolveCursor(
  reader: StoreReader,
  state: SessionState,
  cursor: string,
): Promise<SessionEvent | undefined> {
  if (!cursor) return undefined;
  const sequence = Number.parseInt(cursor.slice(state.logId.length + 1), 10);
  const isStored = sequence > 0 && sequence < state.sequence;
  const event = isStored
    ? await reader.getEvent(state.logId, sequence)
    : sequence
      ? state.lastEvent
      : undefined;
  if (cursor !== formatCursor(state, event)) throw createCursorExpiredError();
  if (sequence < (state.rewindSequence ?? 0)) throw createRewoundError();
  return event;
}

/** Creates the refusal for a cursor that does not identify an event of the session's current log. */
export function createCursorExpiredError(): Error {
  return createRefusal(
    "cursor_expired",
    "The cursor does not match this session's log: it is from another session, or the store was restored from a backup. Call GetSession for a new snapshot.",
  );
}

/** Creates the refusal for a cursor, a page token or an open stream that a rewind has expired. */
export function createRewoundError(): Error {
  return createRefusal(
    "cursor_expired",
    "The conversation was rewound after this cursor. Call GetSession for a new snapshot.",
  );
}
