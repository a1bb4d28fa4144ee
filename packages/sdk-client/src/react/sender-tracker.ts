import { AgentService } from "@midturn/protocol";
import { isPermanentError, toMidturnError } from "../errors.js";
import { createListeners } from "../live.js";
import type { Rpc } from "../rpc.js";

/** The identity that a client's credentials authenticate. Both keys include the host's URL. */
export interface SenderIdentity {
  /** Identifies the tenant and sender that the host reported. Unset if it has not reported them. */
  readonly senderKey?: string | undefined;
  /** Identifies the `Authorization` header by its hash. Unset if there is none, as with cookies. */
  readonly credentialKey?: string | undefined;
  /** The sender, as in `UserMessage.sender`. */
  readonly sender?: string | undefined;
}

/** Tracks the sender that one client's credentials authenticate. The credentials can change at any time. */
export interface SenderTracker {
  /** Returns the identity for `headers`. Calls the host unless it has verified them and `trustCache` is true. */
  identifySender(headers: Headers, trustCache: boolean): Promise<SenderIdentity>;
  /**
   * Emits the current identity, retrying until the host responds. Calls `onFailure` for each failed attempt. With
   * `allowUnverified`, first emits an identity derived from the token if it is cached or the host is unreachable.
   */
  refreshIdentity(signal: AbortSignal, allowUnverified: boolean, onFailure: () => void): Promise<void>;
  /** Calls `listener` whenever an identity is determined, even if it is unchanged. */
  subscribe(listener: (identity: SenderIdentity) => void): () => void;
}

const CACHE_PREFIX = "midturn-sender:";

/** Creates the `SenderTracker` of a client. */
export function createSenderTracker(rpc: Rpc): SenderTracker {
  const listeners = createListeners<SenderIdentity>(console.error);
  const pendingCalls = new Map<string | null, Promise<SenderIdentity>>();
  let lastVerification:
    | { authorization: string | null; identity: SenderIdentity; callIndex: number }
    | undefined;
  let callCount = 0;

  async function fetchIdentity(headers: Headers): Promise<SenderIdentity> {
    const callIndex = ++callCount;
    const [{ caller }, credentialKey] = await Promise.all([
      rpc.call(AgentService.method.getCapabilities, {}, { headers }),
      getCredentialKey(rpc.baseUrl, headers),
    ]);
    const senderKey = caller && JSON.stringify([rpc.baseUrl, caller.tenant, caller.sender]);
    const identity = { senderKey, credentialKey, sender: caller?.sender };
    // A late response for earlier credentials must not replace the identity of later ones.
    if (callIndex > (lastVerification?.callIndex ?? 0)) {
      lastVerification = { authorization: headers.get("authorization"), identity, callIndex };
      writeCachedIdentity(rpc.baseUrl, identity);
      listeners.emit(() => identity);
    }
    return identity;
  }

  async function identifySender(headers: Headers, trustCache: boolean): Promise<SenderIdentity> {
    const authorization = headers.get("authorization");
    if (trustCache && lastVerification?.authorization === authorization) return lastVerification.identity;
    const call =
      pendingCalls.get(authorization) ??
      fetchIdentity(headers).finally(() => pendingCalls.delete(authorization));
    pendingCalls.set(authorization, call);
    return call;
  }

  /** While the host is unreachable, only the token can associate this page with stored drafts. */
  async function emitOfflineIdentity(headers: Headers, signal: AbortSignal) {
    const credentialKey = await getCredentialKey(rpc.baseUrl, headers);
    if (!credentialKey || signal.aborted) return;
    const cachedIdentity = readCachedIdentities().find(
      (identity) => identity.credentialKey === credentialKey,
    );
    listeners.emit(() => cachedIdentity ?? { credentialKey });
  }

  rpc.onHeaders((headers) => {
    // The call that uses these headers reports any failure.
    if (lastVerification) identifySender(headers, true).catch(() => {});
  });

  return {
    identifySender,
    subscribe: listeners.add,
    async refreshIdentity(signal, allowUnverified, onFailure) {
      let needsIdentity = allowUnverified;
      for (let retryIndex = 0; !signal.aborted; retryIndex++) {
        let headers: Headers | undefined;
        try {
          headers = await rpc.getHeaders();
          const identity = lastVerification?.identity;
          if (
            identity &&
            needsIdentity &&
            headers.has("authorization") &&
            lastVerification?.authorization === headers.get("authorization")
          ) {
            needsIdentity = false;
            listeners.emit(() => identity);
          }
          await identifySender(headers, false);
          return;
        } catch (cause) {
          const error = toMidturnError(cause);
          if (headers && needsIdentity && !isPermanentError(error)) {
            needsIdentity = false;
            await emitOfflineIdentity(headers, signal);
          }
          onFailure();
          await rpc.waitBeforeRetry(retryIndex, signal, error).catch(() => {});
        }
      }
    },
  };
}

async function getCredentialKey(baseUrl: string, headers: Headers): Promise<string | undefined> {
  const authorization = headers.get("authorization");
  // `crypto.subtle` is unavailable outside a secure context.
  if (!authorization || !crypto.subtle) return undefined;
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(authorization));
  return JSON.stringify([baseUrl, btoa(String.fromCharCode(...new Uint8Array(digest)))]);
}

/** Returns the identity that each host last reported in this tab. */
export function readCachedIdentities(): SenderIdentity[] {
  try {
    return Object.entries(sessionStorage)
      .filter(([key]) => key.startsWith(CACHE_PREFIX))
      .map(([, json]) => JSON.parse(json));
  } catch {
    return [];
  }
}

function writeCachedIdentity(baseUrl: string, identity: SenderIdentity): void {
  try {
    sessionStorage.setItem(CACHE_PREFIX + baseUrl, JSON.stringify(identity));
  } catch {
    // Without the cache, a page that is reloaded offline shows its drafts once the host is reachable.
  }
}
