import type { Client, MidturnError, Session, SessionHandle } from "@midturn/sdk-client";
import { usePageVisible } from "@midturn/sdk-client/react";
import { useEffect, useState, useSyncExternalStore } from "react";

/** The state of the sidebar's session list. */
export interface SessionListState {
  readonly sessions: readonly Session[];
  readonly isLive: boolean;
  readonly hasMore: boolean;
  readonly error: MidturnError | undefined;
  loadMore(): Promise<void>;
}

const POLL_INTERVAL_MS = 2_000;
const MAX_RECENT_SESSIONS = 8;

/**
 * Returns the session list. A browser's windows share six connections per host, so three windows with two streams
 * each would leave none for `StopTurn`. Only the focused window streams the list; the others poll.
 */
export function useSessions(client: Client): SessionListState {
  const isFocused = useSyncExternalStore(subscribeToFocus, () => document.hasFocus());
  const [list, setList] = useState<Omit<SessionListState, "loadMore">>({
    sessions: [],
    isLive: false,
    hasMore: false,
    error: undefined,
  });

  useEffect(() => {
    const { sessionList } = client;
    const reportError = (error: MidturnError) =>
      setList((previous) => ({ ...previous, isLive: false, error }));
    if (isFocused) {
      return sessionList.subscribe(({ sessions, connection, hasMore, error }) => {
        if (connection === "live") setList({ sessions, isLive: true, hasMore, error });
        else if (error) reportError(error);
      });
    }

    const controller = new AbortController();
    const { signal } = controller;
    const pageSize = Math.max(100, sessionList.getSnapshot().sessions.length);
    async function pollSessions() {
      if (signal.aborted) return;
      try {
        const { sessions, nextPageToken } = await client.listSessions({ pageSize, signal });
        setList({ sessions, isLive: true, hasMore: nextPageToken !== "", error: undefined });
      } catch (error) {
        if (!signal.aborted) reportError(error as MidturnError);
      }
      setTimeout(pollSessions, POLL_INTERVAL_MS);
    }
    void pollSessions();
    return () => controller.abort();
  }, [client, isFocused]);

  return { ...list, loadMore: client.sessionList.loadMore };
}

/** Keeps recently opened sessions subscribed, so that switching back needs no snapshot. They share one stream. */
export function useRecentSessions(currentSession: SessionHandle | undefined): void {
  const [recentSessions, setRecentSessions] = useState<readonly SessionHandle[]>([]);
  if (currentSession && recentSessions[0] !== currentSession)
    setRecentSessions(
      [currentSession, ...recentSessions.filter((other) => other !== currentSession)].slice(
        0,
        MAX_RECENT_SESSIONS,
      ),
    );

  const isVisible = usePageVisible();
  useEffect(() => {
    const unsubscribers = isVisible ? recentSessions.map(({ view }) => view.subscribe(() => {})) : [];
    return () => {
      for (const unsubscribe of unsubscribers) unsubscribe();
    };
  }, [recentSessions, isVisible]);
}

function subscribeToFocus(listener: () => void) {
  const controller = new AbortController();
  for (const type of ["focus", "blur"]) addEventListener(type, listener, { signal: controller.signal });
  return () => controller.abort();
}
