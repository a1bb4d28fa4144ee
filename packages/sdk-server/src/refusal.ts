import type { RefusalDetail, RefusalReason } from "@midturn/protocol";

type RefusalFields = Partial<Pick<RefusalDetail, "message" | "missingFeatures">>;

/** A refused call, independent of any transport. `rpc/errors.ts` maps `reason` to a status code. */
export class RefusalError extends Error {
  override readonly name: string = "RefusalError";

  /** Clients receive `message` and `detail`, but never `options.cause`. */
  constructor(
    readonly reason: RefusalReason,
    message: string,
    readonly detail: RefusalFields = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Creates the error for a refused call. */
export function createRefusal(reason: RefusalReason, message: string, detail?: RefusalFields): RefusalError {
  return new RefusalError(reason, message, detail);
}

/** Creates the refusal for features that an agent does not declare. */
export function createUnsupportedFeatureError(missingFeatures: string[]): RefusalError {
  const message = `This agent does not support ${missingFeatures.map(quoteText).join(", ")}.`;
  return createRefusal("feature_unsupported", message, { missingFeatures });
}

/** Creates the refusal for an unknown id. */
export function createNotFoundError(
  kind: "agent" | "session" | "message" | "turn" | "approval" | "input" | "file",
  id: string,
): RefusalError {
  return createRefusal(`${kind}_not_found`, `There is no ${kind} ${quoteText(id)}.`);
}

/** Creates the refusal for a request that cannot be decoded. */
export function createMalformedRequestError(cause: string): RefusalError {
  return createRefusal("invalid_request", `Malformed request: ${cause}.`);
}

/** Creates the refusal for a rate or concurrency limit. `usage` describes the actual value. */
export function createRateLimitError(limitName: string, limit: number, usage: string): RefusalError {
  return createRefusal("rate_limited", `Limit ${limitName} (${limit}) reached: ${usage}. Retry later.`);
}

/** Creates the error for a call or stream whose principal is past `expiresAt`. */
export function createCredentialExpiredError(): RefusalError {
  return createRefusal("unauthenticated", "The credentials have expired. Retry with new credentials.");
}

/** Returns the reason of a `RefusalError`, or of an error whose `cause` is one. */
export function getRefusalReason(error: unknown): RefusalReason | undefined {
  if (error instanceof RefusalError) return error.reason;
  return error instanceof Error && error.cause instanceof RefusalError ? error.cause.reason : undefined;
}

/** Quotes and escapes caller-supplied text for an error message. */
export function quoteText(text: string): string {
  return JSON.stringify(text);
}

/** Creates the refusal for a store failure whose outcome is unknown. */
export function createStoreUnavailableError(cause?: unknown): RefusalError {
  const message = "The host's store failed, and this call may or may not have taken effect. Retry it.";
  return new RefusalError("unavailable", message, {}, { cause });
}

/** Creates the refusal for a call or stream on a host that is closing or closed. */
export function createShutdownError(): RefusalError {
  return createRefusal("unavailable", "The host is shutting down or closed. Retry later.");
}
