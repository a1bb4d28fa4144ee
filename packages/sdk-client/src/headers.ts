import { Code } from "@connectrpc/connect";
import { RefusalReason } from "@midturn/protocol";
import { CredentialError, TOKEN_UNAVAILABLE } from "./errors.js";
import type { ClientOptions } from "./options.js";

// RFC 9110's field-value characters. `Headers` accepts other control characters, which `fetch` then rejects.
const INVALID_HEADER_CHARACTER = /[^\t\x20-\x7e\x80-\xff]/;

/** Builds the headers of one attempt. Throws a `CredentialError` that never contains a header's value. */
export async function buildHeaders(baseHeaders: Headers, token: ClientOptions["token"]): Promise<Headers> {
  for (const [name, value] of baseHeaders) validateHeaderValue(value, `The header "${name}"`);
  const headers = new Headers(baseHeaders);
  const bearerToken: unknown = await resolveToken(token);
  if (!bearerToken) return headers;
  if (typeof bearerToken !== "string")
    throw createInvalidHeaderError(`The token must be a string, not ${typeof bearerToken}.`);
  validateHeaderValue(bearerToken.trim(), "The token");
  headers.set("authorization", `Bearer ${bearerToken.trim()}`);
  return headers;
}

/** Creates the error for a `token` function that threw `cause` or timed out. */
export function createTokenError(cause: unknown): CredentialError {
  const message = `token() failed: ${(cause as Partial<Error> | undefined)?.message ?? String(cause)}`;
  const details = { kind: "refused", code: Code.Unauthenticated, reason: TOKEN_UNAVAILABLE, cause } as const;
  return new CredentialError(message, details);
}

async function resolveToken(token: ClientOptions["token"]): Promise<string | undefined> {
  try {
    return typeof token === "function" ? await token() : token;
  } catch (cause) {
    throw createTokenError(cause);
  }
}

function validateHeaderValue(value: string, description: string): void {
  const index = value.search(INVALID_HEADER_CHARACTER);
  if (index >= 0)
    throw createInvalidHeaderError(
      `${description} has a character at index ${index} that is invalid in an HTTP header.`,
    );
}

function createInvalidHeaderError(message: string): CredentialError {
  const reason = RefusalReason.INVALID_REQUEST;
  return new CredentialError(message, { kind: "refused", code: Code.InvalidArgument, reason });
}
