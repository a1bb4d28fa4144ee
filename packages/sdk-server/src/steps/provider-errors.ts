import { computeBackoffMs } from "@midturn/protocol";
import { HarnessError } from "../harness.js";
import { isContextOverflow } from "./context-overflow.js";
import { readErrorDetails } from "./error-details.js";

/** A `Retry-After` above `maxDelayMs` fails the turn immediately, which holds its messages. */
const backoff = { initialDelayMs: 500, maxDelayMs: 60_000 };
const retryableClientStatuses = [408, 409, 429];
/** Errors that are permanent without an HTTP status: in a stream, or raised before the request is sent. */
const invalidRequestCodes = [
  "AI_UnsupportedFunctionalityError",
  "AI_InvalidPromptError",
  "invalid_request_error",
  "invalid_prompt",
];
/** Matches an exhausted billing quota, which providers report with the same HTTP status as a rate limit. */
const quotaPattern = /insufficient_quota|billing_hard_limit_reached/;
const maxMessageLength = 1000;
const credentialPatterns = [
  /\b(?:(?:sk|gsk|xai|csk|hf)[-_]|AIza|AKIA|eyJ)[\w*.-]{12,}/g,
  /(?<=\bBearer )[\w.~+/=-]{8,}/gi,
  /(?<=(?:api[-_ ]?key(?: provided)?|[?&]key|[?&_]token|secret|password)["']?(?:=|: ?)["']?)[\w.~+/*-]{8,}/gi,
];

/**
 * Classifies the error of a model request as retryable (`provider_unavailable`), too large (`context_overflow`)
 * or permanent. The message has the provider's explanation, without credentials, in at most 1,000 characters.
 * A `HarnessError` is returned unchanged.
 *
 * @param credentials - Values to redact, in addition to those that have the format of an API key.
 */
export function toProviderError(cause: unknown, credentials: readonly string[] = []): HarnessError {
  if (cause instanceof HarnessError) return cause;
  const details = readErrorDetails(cause);
  const { codes, statusCode = 0 } = details;
  const message = sanitizeErrorText(details.message, credentials);
  const status = statusCode ? ` (HTTP ${statusCode})` : "";
  const createError = (code: HarnessError["code"], text: string) => new HarnessError(code, text, { cause });

  if (codes.includes("AI_LoadAPIKeyError")) return createError("harness_start_failed", message);
  // The provider's message is omitted, because it can contain an API key of any format.
  if (statusCode === 401)
    return createError("provider_refused", `The provider refused the API key${status}.`);
  if (isContextOverflow(details))
    return createError("context_overflow", `The request is too large for the model${status}: ${message}`);
  const isPermanent = statusCode
    ? statusCode < 500 && !retryableClientStatuses.includes(statusCode)
    : codes.some((code) => invalidRequestCodes.includes(code));
  return isPermanent
    ? createError("provider_refused", `The provider refused the request${status}: ${message}`)
    : createError("provider_unavailable", `The provider could not answer${status}: ${message}`);
}

/** Returns whether the request was rejected before a model read it. Returns false if that is unknown. */
export function wasRejectedByProvider(error: HarnessError | undefined): boolean {
  if (error?.code !== "provider_unavailable") return error !== undefined;
  return readErrorDetails(error.cause).statusCode !== undefined;
}

/**
 * Returns the delay before a retry, in milliseconds: the provider's `Retry-After`, or else exponential backoff.
 *
 * @param retryIndex - 0 for the first retry.
 * @returns `undefined` if the error is permanent, the account's quota is exhausted, or `Retry-After` exceeds 60 seconds.
 */
export function getRetryDelayMs(error: HarnessError, retryIndex: number): number | undefined {
  if (error.code !== "provider_unavailable") return undefined;
  const { headers, codes, message } = readErrorDetails(error.cause);
  if ([...codes, message].some((text) => quotaPattern.test(text))) return undefined;
  const retryAfterMs = parseRetryAfterMs(headers);
  if (Number.isNaN(retryAfterMs)) return computeBackoffMs(retryIndex, backoff);
  return retryAfterMs > backoff.maxDelayMs ? undefined : Math.max(0, Math.ceil(retryAfterMs));
}

/**
 * Returns `message` in a form that clients may see: one line of at most 1,000 characters, without credentials.
 *
 * @param credentials - Values to redact, in addition to those that have the format of an API key.
 */
export function sanitizeErrorText(message: string, credentials: readonly string[] = []): string {
  // Short credentials are skipped: local servers use placeholder keys such as "none", which also occur in normal text.
  const patterns = [...credentials.filter(({ length }) => length >= 8), ...credentialPatterns];
  const redacted = patterns.reduce<string>(
    (text, pattern) => text.replaceAll(pattern, "[redacted]"),
    message,
  );
  const text = redacted.replaceAll(/[\s\p{Cc}]+/gu, " ");
  return (text.length > maxMessageLength ? `${text.slice(0, maxMessageLength - 1)}…` : text).toWellFormed();
}

function parseRetryAfterMs(headers: ReadonlyMap<string, string>): number {
  const milliseconds = headers.get("retry-after-ms");
  if (milliseconds) return Number(milliseconds);
  const secondsOrDate = headers.get("retry-after") ?? "";
  return /^[\d.]+$/.test(secondsOrDate)
    ? 1000 * Number(secondsOrDate)
    : Date.parse(secondsOrDate) - Date.now();
}
