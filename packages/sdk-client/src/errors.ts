import { Code, ConnectError } from "@connectrpc/connect";
import {
  RefusalDetailSchema,
  RefusalReason,
  type StreamError,
  type TurnEnded,
  type UserMessage,
} from "@midturn/protocol";

/**
 * - `refused`: the call changed nothing.
 * - `unknown`: the call may have taken effect or may still do so, as when the host is unreachable.
 * - `undelivered`: the message is stored, and no turn will take it without a user action.
 * - `unfinished`: the message's turn ended without completing.
 */
export type ErrorKind = "refused" | "unknown" | "undelivered" | "unfinished";

/** The fields of a `MidturnError`, as passed to its constructor. */
export type ErrorDetails = Pick<MidturnError, "kind" | "code"> &
  Partial<Pick<MidturnError, "reason" | "userMessage" | "missingFeatures" | "turnEnded" | "cause">>;

/** The error for every failure of the client, except an abort by the caller's own signal. */
export class MidturnError extends Error {
  override readonly name = "MidturnError";
  /** What is known about the outcome. */
  readonly kind: ErrorKind;
  /** The Connect status code. */
  readonly code: Code;
  /** A stable identifier of the cause, such as `too_late`. An open set; empty if there is none. */
  readonly reason: string;
  /** The message's current state. Set for `too_late`, `revision_conflict` and the kind `undelivered`. */
  readonly userMessage: UserMessage | undefined;
  /** The features that the agent lacks. Set for `feature_unsupported`. */
  readonly missingFeatures: readonly string[];
  /** How the turn ended. Set for the kind `unfinished`. */
  readonly turnEnded: TurnEnded | undefined;

  constructor(message: string, details: ErrorDetails) {
    super(message, details.cause === undefined ? {} : { cause: details.cause });
    this.kind = details.kind;
    this.code = details.code;
    this.reason = details.reason ?? "";
    this.userMessage = details.userMessage;
    this.missingFeatures = details.missingFeatures ?? [];
    this.turnEnded = details.turnEnded;
  }
}

/** A local failure to obtain or encode the credentials. No request was sent. */
export class CredentialError extends MidturnError {}

/** The reason of an error thrown by the `token` function. */
export const TOKEN_UNAVAILABLE = "token_unavailable";
const REDIRECTED = "redirected";
const HTTP_ERROR = "http_error";

// Connect reports a failed fetch as Unknown, and a dropped HTTP/2 connection as Canceled or Aborted.
const UNKNOWN_OUTCOME_CODES = [
  Code.Unknown,
  Code.Canceled,
  Code.Aborted,
  Code.Unavailable,
  Code.DeadlineExceeded,
  Code.Internal,
  Code.DataLoss,
];

// Request Timeout, Misdirected Request, Too Early, and nginx's Client Closed Request.
const RETRYABLE_4XX_STATUSES = [408, 421, 425, 499];

/** Converts an error thrown by a transport to a `MidturnError`. */
export function toMidturnError(cause: unknown): MidturnError {
  if (cause instanceof MidturnError) return cause;
  const error = ConnectError.from(cause);
  const { code, rawMessage } = error;
  const [detail] = error.findDetails(RefusalDetailSchema);
  if (detail) {
    const { reason, message: userMessage, missingFeatures } = detail;
    const kind = code === Code.Unavailable ? "unknown" : "refused";
    return new MidturnError(rawMessage, { kind, code, reason, userMessage, missingFeatures, cause });
  }
  // Connect's transports report a response that is not a Connect error as "HTTP <status>".
  const status = /^HTTP (\d+)$/.exec(rawMessage)?.[1];
  const refusal = status && toHttpRefusal(Number(status), error);
  if (refusal) return refusal;
  if (code === Code.ResourceExhausted) {
    // Connect and gRPC use this code both for rate limits and for their message size limits.
    const isSizeLimit = rawMessage.includes("larger than");
    const reason = isSizeLimit ? RefusalReason.LIMIT_EXCEEDED : RefusalReason.RATE_LIMITED;
    return new MidturnError(rawMessage, { kind: "refused", code, reason, cause });
  }
  if (!UNKNOWN_OUTCOME_CODES.includes(code))
    return new MidturnError(rawMessage, { kind: "refused", code, cause });
  // Node's fetch reports every failure as "fetch failed", and puts the DNS, TCP or TLS error in its cause.
  const networkCause = (error.cause as { cause?: Partial<Error> } | undefined)?.cause?.message;
  const message = `No response from the host: ${rawMessage}${networkCause ? ` (${networkCause})` : ""}`;
  return new MidturnError(message, { kind: "unknown", code, cause });
}

/** Converts a proxy's HTTP status to a refusal. Returns undefined if the host may have received the request. */
function toHttpRefusal(status: number, cause: ConnectError): MidturnError | undefined {
  const createRefusal = (code: Code, reason: string, message: string) =>
    new MidturnError(message, { kind: "refused", code, reason, cause });
  // A browser reports an unfollowed redirect with the status 0, and hides its location.
  if (status === 0 || (status >= 300 && status < 400)) {
    const location = cause.metadata.get("location")?.split(/[?#]/)[0];
    const message = `The request was redirected${location ? ` to ${location}` : ""}. Redirects are not followed: check url, and any sign-in that a proxy requires.`;
    return createRefusal(Code.FailedPrecondition, REDIRECTED, message);
  }
  if (status < 400 || status >= 500 || RETRYABLE_4XX_STATUSES.includes(status)) return undefined;
  const prefix = `The host or a proxy responded with HTTP ${status}`;
  switch (status) {
    case 401:
    case 407:
      return createRefusal(
        Code.Unauthenticated,
        RefusalReason.UNAUTHENTICATED,
        `${prefix}: not authenticated.`,
      );
    case 403:
      return createRefusal(Code.PermissionDenied, RefusalReason.PERMISSION_DENIED, `${prefix}: forbidden.`);
    case 404:
    case 405:
      return createRefusal(Code.Unimplemented, HTTP_ERROR, `${prefix}: check that url is a Midturn host.`);
    case 413:
    case 414:
    case 431:
      return createRefusal(
        Code.ResourceExhausted,
        RefusalReason.LIMIT_EXCEEDED,
        `${prefix}: the request is too large.`,
      );
    case 429:
      return createRefusal(
        Code.ResourceExhausted,
        RefusalReason.RATE_LIMITED,
        `${prefix}: too many requests.`,
      );
    default:
      return createRefusal(Code.InvalidArgument, HTTP_ERROR, `${prefix}.`);
  }
}

/** Converts one session's error on a shared stream to a `MidturnError`. */
export function fromStreamError({ code: codeName, reason, message }: StreamError): MidturnError {
  return new MidturnError(message, { kind: "refused", code: parseCode(codeName) ?? Code.Unknown, reason });
}

/** Parses a Connect code's wire name, such as `not_found`. */
export function parseCode(name: unknown): Code | undefined {
  const toWireName = (key: string) => key.replace(/\B[A-Z]/g, "_$&").toLowerCase();
  const codes = Object.values(Code).filter((code) => typeof code === "number");
  return codes.find((code) => toWireName(Code[code]) === name);
}

/** Creates the error for input that cannot be encoded as a request. */
export function createInvalidRequestError(message: string, cause?: unknown): MidturnError {
  const reason = RefusalReason.INVALID_REQUEST;
  return new MidturnError(message, { kind: "refused", code: Code.InvalidArgument, reason, cause });
}

/** Returns `error` with the kind `unknown`. */
export function toUnknownOutcome(error: MidturnError): MidturnError {
  if (error.kind === "unknown") return error;
  return new MidturnError(error.message, { ...error, kind: "unknown", cause: error.cause ?? error });
}

/**
 * Reclassifies the error of a mutation whose earlier attempt had an unknown outcome. A refusal that occurs
 * before the host checks the idempotency key does not prove that the earlier attempt had no effect.
 */
export function reclassifyAfterUnknownOutcome(error: MidturnError): MidturnError {
  const precedesDeduplication =
    isAuthenticationError(error) ||
    isRateLimitError(error) ||
    error.code === Code.PermissionDenied ||
    error.reason === HTTP_ERROR;
  return precedesDeduplication ? toUnknownOutcome(error) : error;
}

/** Whether reconnecting a stream cannot resolve `error`. */
export function isPermanentError(error: MidturnError): boolean {
  return error.kind === "refused" && !isRateLimitError(error) && !isTokenUnavailable(error);
}

/** Whether `error` is a rate limit of the host or of a proxy. */
export function isRateLimitError({ reason }: MidturnError): boolean {
  return reason === RefusalReason.RATE_LIMITED;
}

/** Whether the `token` function threw `error`. */
export function isTokenUnavailable({ reason }: MidturnError): boolean {
  return reason === TOKEN_UNAVAILABLE;
}

/** Whether the credentials caused `error`. A redirect counts, because sign-in proxies respond with one. */
export function isAuthenticationError(error: MidturnError): boolean {
  return (
    error instanceof CredentialError || error.code === Code.Unauthenticated || error.reason === REDIRECTED
  );
}

/** Whether the host rejected a cursor or page token, as it does after a rewind or a restore from backup. */
export function isCursorExpired(error: unknown): boolean {
  return error instanceof MidturnError && error.reason === RefusalReason.CURSOR_EXPIRED;
}

/** Returns the delay requested by the response's `Retry-After` header, in milliseconds, or 0. */
export function getRetryAfterMs({ cause }: MidturnError): number {
  const value = cause instanceof ConnectError ? cause.metadata.get("retry-after") : null;
  if (!value) return 0;
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0;
}
