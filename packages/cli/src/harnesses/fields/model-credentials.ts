/** A shorter secret is a placeholder key for a local server, and redacting it would corrupt unrelated text. */
const minSecretLength = 8;

/**
 * Creates a `fetch` that replaces each of `secrets` in the body of an error response. A provider's error message is
 * logged and sent to clients, and can quote a credential that has no recognizable prefix, such as an AWS session token.
 */
export function createRedactingFetch(secrets: readonly (string | undefined)[]): typeof fetch {
  const values = secrets
    .map((secret) => secret?.trim() ?? "")
    .filter(({ length }) => length >= minSecretLength);
  return async (input, init) => {
    const response = await fetch(input, init);
    if (response.status < 400) return response;
    const body = values.reduce((text, value) => text.replaceAll(value, "[redacted]"), await response.text());
    return new Response(body, response);
  };
}
