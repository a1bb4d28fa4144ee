import type { Session, TranscriptEntry } from "@midturn/protocol";
import { describeError } from "../logger.js";
import type { EntryRecord } from "../records.js";
import type { SessionState } from "../rules/state.js";
import type { Sessions } from "../session/sessions.js";
import { estimateEntryBytes } from "../size-estimates.js";
import { type EntryQuery, getEntryPosition, type Store } from "../store/store.js";
import type { Access } from "./access.js";
import {
  formatSessionsToken,
  formatTranscriptToken,
  resolveSessionsToken,
  resolveTranscriptToken,
} from "./page-tokens.js";

const defaultPageSize = 100;
const maxPageSize = 1000;
/** A transcript page ends early at this estimated size in bytes. */
const maxPageBytes = 8 * 1024 * 1024;
/** The number of entries per query. Their size is unknown until they are read. */
const entriesPerRead = 32;

interface PageRequest {
  readonly pageSize: number;
  readonly pageToken: string;
}

/** Reads one page of a transcript, as of `state`. */
export async function readTranscriptPage(
  store: Store,
  state: SessionState,
  pageRequest: PageRequest,
): Promise<{ transcript: TranscriptEntry[]; nextPageToken: string }> {
  const maxItemCount = getPageSize(pageRequest);
  const { logId, sequence } = state;
  const from = await resolveTranscriptToken(store, state, pageRequest.pageToken);
  const recordsNewestFirst: EntryRecord[] = [];
  let oldestRecord: EntryRecord | undefined;
  let byteCount = 0;
  const limit = Math.min(maxItemCount + 1, entriesPerRead);
  for await (const record of iterateEntries(store, logId, { toward: "older", from, limit })) {
    if (recordsNewestFirst.length === maxItemCount || byteCount >= maxPageBytes) {
      oldestRecord = recordsNewestFirst.at(-1);
      break;
    }
    recordsNewestFirst.push(record);
    if (record.entry) byteCount += estimateEntryBytes(record.entry);
  }
  const entries = recordsNewestFirst.flatMap(({ entry }) => entry ?? []);
  return {
    // Entries committed after `state` belong to a later snapshot.
    transcript: entries.filter((entry) => entry.sequence <= sequence).reverse(),
    nextPageToken: oldestRecord ? formatTranscriptToken(state, getEntryPosition(oldestRecord)) : "",
  };
}

/** Iterates over a transcript from `query.from` to its end, reading `query.limit` entries at a time. */
export async function* iterateEntries(
  store: Store,
  logId: string,
  { toward, from: start, limit = entriesPerRead }: Omit<EntryQuery, "limit"> & { limit?: number },
): AsyncIterable<EntryRecord> {
  for (let from = start; ;) {
    const records = await store.listEntries(logId, { toward, from, limit });
    yield* records;
    const lastRecord = records[limit - 1];
    if (!lastRecord) return;
    from = getEntryPosition(lastRecord);
  }
}

/** Reads one page of the sessions that the caller may read. */
export async function readSessionsPage(
  { store, logger }: Sessions,
  access: Access,
  pageRequest: PageRequest,
): Promise<{ sessions: Session[]; nextPageToken: string }> {
  const maxItemCount = getPageSize(pageRequest);
  const sessions: Session[] = [];
  let beforePosition = await resolveSessionsToken(store, access.tenant, pageRequest.pageToken);
  let nextPageToken = "";
  for (;;) {
    const listedSessions = await store.listSessions({
      tenant: access.tenant,
      owner: access.ownerFilter,
      before: beforePosition,
      limit: maxItemCount + 1,
    });
    for (const { head, position, error } of listedSessions) {
      if (error)
        logger.error(
          { tenant: access.tenant, error: describeError(error) },
          "Omitted a corrupt session from a list.",
        );
      if (head.session && (await access.mayRead(head.session))) {
        if (sessions.length === maxItemCount) return { sessions, nextPageToken };
        sessions.push(head.session);
        nextPageToken = formatSessionsToken(head.logId, head.session.id);
      }
      beforePosition = position;
    }
    if (listedSessions.length <= maxItemCount) return { sessions, nextPageToken: "" };
  }
}

function getPageSize({ pageSize }: PageRequest): number {
  return Math.min(pageSize || defaultPageSize, maxPageSize);
}
