import type { HostLimits } from "../limits.js";
import type { Sessions } from "../session/sessions.js";
import type { AuthenticateRequest, Authorize } from "./auth.js";
import type { InputHook } from "./input.js";
import type { SenderQuotas } from "./quotas.js";

/** The host's state and options that RPC handlers depend on. */
export interface Backend {
  readonly sessions: Sessions;
  readonly limits: HostLimits;
  readonly quotas: SenderQuotas;
  readonly heartbeatMs: number;
  readonly reauthorizeMs: number;
  readonly authenticate: AuthenticateRequest;
  readonly authorize: Authorize | undefined;
  readonly onInput: InputHook | undefined;
  /** One controller for each open stream. The host aborts them when it closes. */
  readonly streams: Set<AbortController>;
  /** Set once the host has drained. Every call is then refused with `unavailable`. */
  isClosed: boolean;
}
