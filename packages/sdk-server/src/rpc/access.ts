import { type ContextKey, createContextKey } from "@connectrpc/connect";
import type { Session } from "@midturn/protocol";
import type { Context } from "@opentelemetry/api";
import { createNotFoundError, createRefusal, quoteText } from "../refusal.js";
import type { Caller } from "../rules/commands.js";
import type { SessionState } from "../rules/state.js";
import { type Batch, requireLiveState } from "../session/batch.js";
import type { SessionSlot } from "../session/head.js";
import type { Sessions } from "../session/sessions.js";
import { isCorruptionError } from "../store/errors.js";
import type { SessionKey } from "../store/store.js";
import type { PermissionCheck } from "../streams/permission-checks.js";
import type { Authorize, Permission, Principal } from "./auth.js";
import type { RequestContext } from "./request-context.js";

const allPermissions: readonly Permission[] = ["read", "send", "steer", "approve", "control", "manage"];

/** A caller's authorized handle on one session. */
export interface Grant {
  readonly key: SessionKey;
  readonly principal: Principal;
  readonly caller: Caller;
  /** The call's trace context, if telemetry is enabled. */
  readonly trace: Context | undefined;
  /** The session's last committed state. Throws `session_deleted` if it is deleted. */
  readonly state: SessionState;
  /** Runs `operation` in the session's next batch, and settles after the commit. */
  submit<Result>(operation: (batch: Batch) => Promise<Result>): Promise<Result>;
}

/** Authorizes one caller's access to sessions. Every call uses it. */
export class Access {
  readonly tenant: string;

  constructor(
    private readonly sessions: Sessions,
    private readonly authorize: Authorize | undefined,
    readonly principal: Principal,
    private readonly requestContext: RequestContext,
  ) {
    this.tenant = principal.tenant ?? "";
  }

  /** The owner filter for session lists: the caller's sender id, or `undefined` if `authorize` is set. */
  get ownerFilter(): string | undefined {
    return this.authorize ? undefined : this.principal.sender;
  }

  /**
   * Opens a session for an operation that needs a permission.
   *
   * @throws `session_not_found` without the `read` permission, and `permission_denied` without the required
   * one.
   */
  async open(sessionId: string, requiredPermission: Permission): Promise<Grant> {
    const key = { tenant: this.tenant, sessionId };
    const slot: SessionSlot = await this.sessions.read(key).catch(async (error) => {
      // `authorize` needs the session's record, so only the owner is informed that a session is corrupt.
      const isHidden =
        isCorruptionError(error) &&
        (await this.sessions.store.corruptSessionReader?.getOwner(key)) !== this.principal.sender;
      throw isHidden ? createNotFoundError("session", sessionId) : error;
    });
    const permissions = slot ? await this.#getPermissions(slot.session) : [];
    if (!permissions.includes("read")) throw createNotFoundError("session", sessionId);
    if (!permissions.includes(requiredPermission)) {
      throw createRefusal(
        "permission_denied",
        `This call requires the "${requiredPermission}" permission in session ${quoteText(sessionId)}.`,
      );
    }
    return {
      key,
      principal: this.principal,
      trace: this.requestContext.trace?.context,
      caller: {
        sender: this.principal.sender,
        mayControl: permissions.includes("control"),
        maySteer: permissions.includes("steer"),
      },
      get state() {
        return requireLiveState(slot, key);
      },
      submit: (operation) => this.sessions.submit(key, operation),
    };
  }

  /**
   * Opens a session with the `read` permission, and calls `read` to read its stored transcript. Calls it again if a
   * rewind or a deletion removed entries meanwhile.
   */
  async readTranscript<Result>(
    sessionId: string,
    read: (state: SessionState) => Promise<Result>,
  ): Promise<Result> {
    for (;;) {
      const { key, state } = await this.open(sessionId, "read");
      const result = await read(state);
      const head = await this.sessions.store.getSession(key);
      if (!head?.deleted && (head?.rewindSequence ?? 0) <= state.sequence) return result;
      // Waits for the commit that this host's cached state does not include yet.
      await this.sessions.submit(key, async () => {});
    }
  }

  /**
   * Counts a response against `maxTransitBytesPerSender` until it is sent. Throws `rate_limited` over the
   * limit.
   */
  reserveBytes(bytes: number): void {
    this.requestContext.reserveBytes(bytes);
  }

  /** Returns a stream's periodic authorization check, or `undefined` if the caller owns the session. */
  createRecheck({ id: sessionId, owner }: Session): PermissionCheck | undefined {
    if (owner === this.principal.sender) return undefined;
    return async () => {
      const head = await this.sessions.store.getSession({ tenant: this.tenant, sessionId });
      // The stream is notified of a deletion separately.
      if (head?.session && !head.deleted && !(await this.mayRead(head.session)))
        throw createNotFoundError("session", sessionId);
    };
  }

  /** Whether the caller has the `read` permission. */
  async mayRead(session: Session): Promise<boolean> {
    return (await this.#getPermissions(session)).includes("read");
  }

  async #getPermissions(session: Session): Promise<readonly Permission[]> {
    if (session.owner === this.principal.sender) return allPermissions;
    return (await this.authorize?.(this.principal, session)) ?? [];
  }
}

/** The Connect context key of a call's `Access`. It is set once the caller is authenticated. */
export const accessKey: ContextKey<Access> = createContextKey(undefined as never);
