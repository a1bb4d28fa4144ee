import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Http2ServerRequest } from "node:http2";
import type { Session } from "@midturn/protocol";

/** The authenticated caller. It comes from `authenticate`, and never from a request body. */
export interface Principal {
  /** The caller's id in messages and events. Like `tenant`: at most 256 characters, no control characters. */
  readonly sender: string;
  /** The namespace of session ids. No call reaches another tenant's sessions. @defaultValue `""` */
  readonly tenant?: string;
  /** Whether the caller may call `UpdateAgent`, which affects every tenant. @defaultValue false */
  readonly mayUpdateAgents?: boolean;
  /** Whether the caller may import a `history` with messages of other senders. @defaultValue false */
  readonly mayImportSenders?: boolean;
  /** The credential's expiry. The caller's streams then end with `unauthenticated`. @defaultValue Never. */
  readonly expiresAt?: Date | undefined;
}

/** Returns the caller for these headers, or `undefined` to refuse the call. Runs before the body is read. */
export type Authenticate = (headers: Headers) => Principal | undefined | Promise<Principal | undefined>;

/** The request passed to `host.handler` or `host.fetch`, including properties set by the app's middleware. */
export type HostRequest = IncomingMessage | Http2ServerRequest | Request;

/** An `Authenticate` function that also receives the request. */
export type AuthenticateRequest = (headers: Headers, request: HostRequest) => ReturnType<Authenticate>;

/**
 * - `read`: snapshots, streams, messages and files. Without it, calls get `session_not_found`.
 * - `send`: send messages, change one's own messages, and steer or stop one's own turns.
 * - `steer`: extends `send` to steering or joining another sender's turn, and to sending context messages.
 * - `approve`: answer approvals and input requests in one's own turns.
 * - `control`: extends `send` and `approve` to other senders' turns and messages, except for editing. It
 *   includes `steer`, and allows rewinds.
 * - `manage`: update and delete the session.
 */
export type Permission = "read" | "send" | "steer" | "approve" | "control" | "manage";

/** Returns a caller's permissions in a session that another sender of the tenant created. The creator has all. */
export type Authorize = (
  principal: Principal,
  session: Session,
) => readonly Permission[] | Promise<readonly Permission[]>;

// A lone surrogate cannot be stored, so two names that contain one could collide.
const namePattern = /^[^\p{Cc}\p{Cs}]{0,256}$/u;
const isValidName = (value: unknown) => typeof value === "string" && namePattern.test(value);

/** Validates the result of `authenticate`. An invalid principal could merge two callers into one. */
export function checkPrincipal(principal: Principal): void {
  const { sender, tenant = "", mayUpdateAgents = false, mayImportSenders = false, expiresAt } = principal;
  const createFieldError = (field: string, expected: string) =>
    new TypeError(`authenticate returned an invalid ${field}: expected ${expected}.`);
  if (!sender || !isValidName(sender))
    throw createFieldError("sender", "a string of 1 to 256 characters, with no control characters");
  if (!isValidName(tenant))
    throw createFieldError("tenant", "a string of at most 256 characters, with no control characters");
  if (typeof mayUpdateAgents !== "boolean") throw createFieldError("mayUpdateAgents", "true or false");
  if (typeof mayImportSenders !== "boolean") throw createFieldError("mayImportSenders", "true or false");
  if (expiresAt !== undefined && !(expiresAt instanceof Date && Number.isFinite(expiresAt.getTime())))
    throw createFieldError("expiresAt", "a valid Date");
}

/**
 * Creates an `authenticate` function that accepts `Authorization: Bearer TOKEN`.
 *
 * @param principal - The caller that the token identifies. By default the sender `owner`, who may update
 * agents and import other senders' messages.
 * @throws {TypeError} If `token` is empty.
 */
export function bearerToken(
  token: string,
  principal: Principal = { sender: "owner", mayUpdateAgents: true, mayImportSenders: true },
): Authenticate {
  if (!token) throw new TypeError("bearerToken: token must not be empty.");
  const expectedHash = hash("sha256", token, "buffer");
  return (headers) => {
    const actualToken = /^Bearer +(.+)$/i.exec(headers.get("authorization") ?? "")?.[1] ?? "";
    return timingSafeEqual(hash("sha256", actualToken, "buffer"), expectedHash) ? principal : undefined;
  };
}
