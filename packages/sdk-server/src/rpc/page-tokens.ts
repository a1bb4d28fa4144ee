import { createRefusal, quoteText } from "../refusal.js";
import type { SessionState } from "../rules/state.js";
import type { EntryPosition, Store } from "../store/store.js";
import { formatCursor, resolveCursor } from "../streams/cursor.js";

const transcriptTokenPattern = /^([\w-]+)\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})(?::(.+))?$/;
const sessionsTokenPattern = /^sessions\.(?:(\d{1,15})|([\w-]+)\.([\w-]+))$/;

/**
 * Returns the token of the transcript page before `position`: `LOG.POSITION:CURSOR`. The cursor is that of the
 * snapshot, so the token expires after a rewind, or when a restore removes the snapshot's events.
 */
export function formatTranscriptToken(state: SessionState, position: EntryPosition): string {
  return `${[state.logId, ...position].join(".")}:${formatCursor(state, state.lastEvent)}`;
}

/**
 * Returns the position in a token from `formatTranscriptToken`, or `undefined` for an empty token.
 *
 * @throws An `invalid_request` refusal for another session's token, and `cursor_expired` after a rewind or a restore.
 */
export async function resolveTranscriptToken(
  store: Store,
  state: SessionState,
  token: string,
): Promise<EntryPosition | undefined> {
  if (!token) return undefined;
  const [, logId, turnSequence, indexInTurn, sequence, cursor] = transcriptTokenPattern.exec(token) ?? [];
  if (logId !== state.logId) throw createInvalidTokenError(token);
  // A format 1 token has no cursor. It is valid if its entry's format 1 cursor is.
  await resolveCursor(store, state, cursor ?? `${logId}.${sequence}`);
  return [Number(turnSequence), Number(indexInTurn), Number(sequence)];
}

/** Returns the token of the page after a session. It contains the id, because an import changes positions. */
export function formatSessionsToken(logId: string, sessionId: string): string {
  return `sessions.${logId}.${Buffer.from(sessionId).toString("base64url")}`;
}

/**
 * Returns the position of the session in a token from `formatSessionsToken`, or `undefined` for an empty token.
 *
 * @throws An `invalid_request` refusal for a malformed token, and `cursor_expired` if a restore removed the session.
 */
export async function resolveSessionsToken(
  store: Store,
  tenant: string,
  token: string,
): Promise<number | undefined> {
  if (!token) return undefined;
  const [, format1Position, logId, encodedId] = sessionsTokenPattern.exec(token) ?? [];
  if (format1Position) return Number(format1Position);
  const sessionId = Buffer.from(encodedId ?? "", "base64url").toString();
  if (!sessionId || sessionId.includes("\0")) throw createInvalidTokenError(token);
  const key = { tenant, sessionId };
  if ((await store.getSession(key))?.logId === logId) return store.getPosition(key);
  throw createRefusal(
    "cursor_expired",
    "pageToken names a session that is not in the store. List from the first page.",
  );
}

function createInvalidTokenError(token: string): Error {
  return createRefusal(
    "invalid_request",
    `Invalid pageToken ${quoteText(token.slice(0, 200))}: expected a nextPageToken from this method.`,
  );
}
