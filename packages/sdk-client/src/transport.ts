import { Code, ConnectError, type Transport } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { createInvalidRequestError, parseCode } from "./errors.js";

/** Resolves `url` against the page and removes trailing slashes. Throws unless it is a plain HTTP(S) URL. */
export function resolveBaseUrl(url: string | undefined): string {
  const href = url === undefined ? "" : (URL.parse(url, globalThis.location?.href)?.href ?? "");
  if (/^https?:\/\/[^/@]+\/[^?#]*$/.test(href)) return href.replace(/\/+$/, "");
  throw createInvalidRequestError(
    "Expected a transport, or a url such as http://127.0.0.1:7420 with no password or query.",
  );
}

/** Creates the default transport: binary Connect over `fetch`. */
export function createFetchTransport(baseUrl: string, customFetch: typeof fetch | undefined): Transport {
  return createConnectTransport({
    baseUrl,
    useBinaryFormat: true,
    async fetch(url, init) {
      // Connect's `redirect: "error"` makes a redirect indistinguishable from a network failure.
      const response = await (customFetch ?? fetch)(url, { ...init, redirect: "manual" });
      if (response.ok) return response;
      const body = await response.text();
      if (isConnectErrorBody(body)) return new Response(body, response);
      // Connect would read a gateway's JSON body as a Connect error, and discard the status.
      throw new ConnectError(`HTTP ${response.status}`, Code.Unavailable, response.headers);
    },
  });
}

function isConnectErrorBody(body: string): boolean {
  try {
    return parseCode(JSON.parse(body).code) !== undefined;
  } catch {
    return false;
  }
}
