import type { SessionHandle, SessionSnapshot } from "@midturn/sdk-client";
import { ExitError, printDiagnostic } from "./exit.js";

/** Resolves with the first snapshot for which `isReady` is true. Rejects if the view's connection fails. */
export function waitForSnapshot(
  { view }: SessionHandle,
  isReady: (snapshot: SessionSnapshot) => boolean,
): Promise<SessionSnapshot> {
  return new Promise((resolve, reject) => {
    const checkSnapshot = (snapshot: SessionSnapshot) => {
      if (snapshot.connection === "failed") reject(snapshot.error);
      else if (isReady(snapshot)) resolve(snapshot);
      else return;
      unsubscribe();
    };
    const unsubscribe = view.subscribe(checkSnapshot);
    checkSnapshot(view.getSnapshot());
  });
}

/** Whether the view is connected and up to date. */
export function isLive({ connection }: SessionSnapshot): boolean {
  return connection === "live";
}

/**
 * Runs `task` while subscribed to `session`, and logs disconnects and reconnects to stderr. Rejects if
 * the view's connection fails, or the host is unreachable for `timeoutSeconds`.
 */
export function runWhileConnected<T>(
  session: SessionHandle,
  timeoutSeconds: number,
  task: () => Promise<T>,
): Promise<T> {
  let reconnectTimer: NodeJS.Timeout | undefined;
  const connectionFailure = new Promise<never>((_, reject) => {
    const rejectWithTimeout = () =>
      reject(
        new ExitError(
          "unknown",
          `Could not reconnect within --retry-for (${timeoutSeconds} s). The session is ${session.id}.`,
        ),
      );
    session.view.subscribe(({ connection, error }) => {
      if (connection === "failed") reject(error);
      if (connection === "reconnecting" && !reconnectTimer) {
        printDiagnostic("Lost the connection to the host. Reconnecting…");
        reconnectTimer = setTimeout(rejectWithTimeout, timeoutSeconds * 1000);
      }
      if (connection === "live" && reconnectTimer) {
        printDiagnostic("Reconnected.");
        clearTimeout(reconnectTimer);
        reconnectTimer = undefined;
      }
    });
  });
  return Promise.race([connectionFailure, waitForSnapshot(session, isLive).then(task)]);
}
