import { useSyncExternalStore } from "react";
import type { Client } from "../client.js";
import type { Live } from "../live.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionList, SessionListSnapshot } from "../session-list.js";
import type { SessionSnapshot } from "../session-view.js";

/** Returns a session's current snapshot, updated while the page is visible. */
export function useSession(session: SessionHandle): SessionSnapshot {
  return useLive(session.view);
}

/** Returns the caller's sessions, newest first, updated while the page is visible. */
export function useSessionList({ sessionList }: Client): SessionListSnapshot & Pick<SessionList, "loadMore"> {
  return { ...useLive(sessionList), loadMore: sessionList.loadMore };
}

/** Whether the page is visible. Tabs share six connections per host, so a hidden tab should close its streams. */
export function usePageVisible(): boolean {
  return useSyncExternalStore(subscribeToVisibility, isVisible, () => true);
}

function useLive<T>({ subscribe, getSnapshot }: Live<T>): T {
  return useSyncExternalStore(usePageVisible() ? subscribe : subscribeToNothing, getSnapshot, getSnapshot);
}

const subscribeToNothing = () => () => {};
const isVisible = () => document.visibilityState === "visible";

function subscribeToVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}
