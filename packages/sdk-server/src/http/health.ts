import { describeError, type Logger } from "../logger.js";
import type { Store } from "../store/store.js";
import type { Reply } from "./reply.js";
import type { Probe } from "./route-table.js";

const storeTimeoutMs = 2000;

const headers = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" };
const okReply: Reply = { status: 200, headers, body: "ok\n" };
const unavailableReply: Reply = { status: 503, headers, body: "unavailable\n" };

/** Creates a function that returns whether the store is usable. It logs each new cause of failure once. */
export function createStoreCheck(store: Store, logger: Logger): () => Promise<boolean> {
  /** The check in flight. Probes share it, because they are unauthenticated and have no rate limit. */
  let pendingCheck: Promise<boolean> | undefined;
  let loggedCause: string | undefined;

  async function queryStore(): Promise<boolean> {
    try {
      store.checkHealth?.();
      await store.getAgentSettings();
      loggedCause = undefined;
      return true;
    } catch (error) {
      if (loggedCause !== String(error))
        logger.error({ error: describeError(error) }, "The store is not ready.");
      loggedCause = String(error);
      return false;
    }
  }

  return () =>
    (pendingCheck ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, storeTimeoutMs, false);
      void queryStore().then((isUsable) => {
        clearTimeout(timer);
        pendingCheck = undefined;
        resolve(isUsable);
      });
    }));
}

/** Creates the `/healthz` and `/readyz` handlers, keyed by path. */
export function createProbes(
  checkStore: () => Promise<boolean>,
  isDraining: () => boolean,
): Map<string, Probe> {
  return new Map([
    ["/healthz", async () => okReply],
    [
      "/readyz",
      async () => (!isDraining() && (await checkStore()) && !isDraining() ? okReply : unavailableReply),
    ],
  ]);
}
