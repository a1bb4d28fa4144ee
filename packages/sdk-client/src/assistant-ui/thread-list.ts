import type { ExternalStoreThreadListAdapter } from "@assistant-ui/react";
import { useEffect } from "react";
import type { Client } from "../client.js";
import { generateId } from "../ids.js";
import { useSessionList } from "../react/live.js";

/** Adapts the caller's sessions to assistant-ui threads. The title and the archived flag are session metadata. */
export function useThreadList(
  client: Client,
  threadId: string,
  setThreadId: (id: string) => void,
): ExternalStoreThreadListAdapter {
  const { sessions, connection, hasMore, loadMore } = useSessionList(client);
  // assistant-ui does not page this list. A failed page is requested again after the next change.
  useEffect(() => void (hasMore && loadMore().catch(() => {})), [hasMore, loadMore, sessions]);
  const threads = sessions.map(({ id, metadata }) => ({
    id,
    remoteId: id,
    title: metadata.title,
    isArchived: metadata.archived === "true",
  }));

  async function updateMetadata(id: string, change: Record<string, string>): Promise<void> {
    await client
      .session(id)
      .update({ ...sessions.find((session) => session.id === id)?.metadata, ...change });
  }

  return {
    threadId,
    isLoading: connection === "connecting",
    threads: threads
      .filter(({ isArchived }) => !isArchived)
      .map((thread) => ({ ...thread, status: "regular" })),
    archivedThreads: threads
      .filter(({ isArchived }) => isArchived)
      .map((thread) => ({ ...thread, status: "archived" })),
    onSwitchToNewThread: () => setThreadId(generateId()),
    onSwitchToThread: setThreadId,
    onRename: (id, title) => updateMetadata(id, { title }),
    onArchive: (id) => updateMetadata(id, { archived: "true" }),
    onUnarchive: (id) => updateMetadata(id, { archived: "false" }),
    async onDelete(id) {
      await client.session(id).delete();
      if (id === threadId) setThreadId(generateId());
    },
  };
}
