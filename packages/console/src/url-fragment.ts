import { useSyncExternalStore } from "react";

/** Returns a parameter of the URL fragment, which is never sent to a server. */
export function useUrlFragment(name: "code" | "session"): string | undefined {
  return useSyncExternalStore(
    subscribeToHashChange,
    () => new URLSearchParams(location.hash.slice(1)).get(name) || undefined,
  );
}

/** Returns the URL fragment that selects `session`. */
export function getSessionUrl(session: string): string {
  return `#${new URLSearchParams({ session })}`;
}

/** Navigates to `session`, or to none, replacing the current history entry. */
export function replaceSessionUrl(session?: string): void {
  history.replaceState(null, "", session ? getSessionUrl(session) : location.pathname);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

function subscribeToHashChange(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}
