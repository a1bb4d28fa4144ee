import type { Session } from "@midturn/protocol";
import type { Sessions } from "../session/sessions.js";
import { isCorruptionError } from "../store/errors.js";
import { ReadyQueue, type StreamOptions } from "./ready-queue.js";

/** Bounds one stream's memory. A session whose version was evicted can only cause a duplicate summary. */
const maxTrackedVersions = 1024;

interface SummaryFrame {
  readonly sessions: Session[];
  readonly deletedSessionIds?: string[];
}

/** The parameters of a `WatchSessions` call. */
export interface SummaryQuery {
  readonly tenant: string;
  readFirstPage(): Promise<SummaryFrame>;
  mayRead(session: Session): Promise<boolean>;
}

/** Yields the frames of `WatchSessions`. A slow reader receives only each session's latest summary. */
export async function* generateSummaryFrames(
  { feed, store }: Sessions,
  { tenant, readFirstPage, mayRead }: SummaryQuery,
  options: StreamOptions,
): AsyncIterable<SummaryFrame> {
  const readyQueue = new ReadyQueue<"changes">(options);
  let changedIds = new Set<string>();
  /** The last version of each recently changed session, least recent first. A shared store repeats notifications. */
  const versions = new Map<string, number>();
  const sentIds = new Set<string>();
  const unsubscribe = feed.subscribeToTenant(tenant, ({ sessionId, version }) => {
    if (version > 0 && version <= (versions.get(sessionId) ?? 0)) return;
    versions.delete(sessionId);
    if (version > 0) versions.set(sessionId, version);
    const [leastRecentId = ""] = versions.keys();
    if (versions.size > maxTrackedVersions) versions.delete(leastRecentId);
    changedIds.add(sessionId);
    readyQueue.add("changes");
  });

  async function readFrame(ids: Set<string>): Promise<Required<SummaryFrame>> {
    const frame: Required<SummaryFrame> = { sessions: [], deletedSessionIds: [] };
    for (const sessionId of ids) {
      const head = await store.getSession({ tenant, sessionId }).catch((error) => {
        if (!isCorruptionError(error)) throw error;
      });
      const { session, deleted } = head ?? {};
      // A tombstone lacks the metadata that may have authorized this caller to read the session.
      const wasSent = deleted && sentIds.delete(sessionId);
      if (!session || !(wasSent || (await mayRead(session)))) continue;
      if (deleted) frame.deletedSessionIds.push(sessionId);
      else frame.sessions.push(session);
    }
    return frame;
  }

  try {
    for (let frame = await readFirstPage(), isFirst = true; ; isFirst = false) {
      if (
        isFirst ||
        readyQueue.isHeartbeatDue ||
        frame.sessions.length > 0 ||
        frame.deletedSessionIds?.length
      ) {
        for (const { id } of frame.sessions) sentIds.add(id);
        readyQueue.resetHeartbeat();
        yield frame;
      }
      await readyQueue.next();
      const ids = changedIds;
      changedIds = new Set();
      frame = await readFrame(ids);
    }
  } finally {
    readyQueue.close();
    unsubscribe();
  }
}
