import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import { brotliDecompressSync, unzipSync, zstdDecompressSync } from "node:zlib";
import type { HarnessError } from "../harness.js";
import { toProviderError } from "./provider-errors.js";

/** The request object in the diagnostics messages of undici, which implements Node's `fetch`. */
interface UndiciRequest {
  /** Names and values, alternating. */
  readonly headers: readonly unknown[];
  headersTimeout: number | undefined;
  bodyTimeout: number | undefined;
}

interface Exchange {
  statusCode?: number;
  responseHeaders?: Record<string, string>;
  /** Only the body of an error response is kept. */
  readonly bodyChunks: Uint8Array[];
  bodySize: number;
}

/** An HTTP error response, with the field names of the AI SDK's errors. */
export interface ErrorResponse {
  readonly statusCode: number;
  readonly responseHeaders: Record<string, string>;
  readonly responseBody: string;
}

const maxBodySize = 1024 * 1024;
const credentialHeaderPattern = /authorization|key$|token$/i;
const decoders = new Map<string, (body: Buffer, options: { maxOutputLength: number }) => Buffer>([
  ["gzip", unzipSync],
  ["deflate", unzipSync],
  ["br", brotliDecompressSync],
  ["zstd", zstdDecompressSync],
]);

const requestListenerStorage = new AsyncLocalStorage<(request: UndiciRequest) => void>();
const exchanges = new WeakMap<UndiciRequest, Exchange>();

/**
 * Observes the `fetch` calls of a provider's client, which the user constructs and the engine cannot configure.
 * Clients discard error bodies that do not have the shape that they expect.
 */
export class HttpObserver {
  /** The values of the requests' credential headers. */
  readonly credentials: Set<string> = new Set();
  #lastExchange: Exchange | undefined;

  /** The status of the latest response, if one has arrived. */
  get statusCode(): number | undefined {
    return this.#lastExchange?.statusCode;
  }

  /** The latest response, if its status is 400 or above. */
  get errorResponse(): ErrorResponse | undefined {
    const { statusCode = 0, responseHeaders = {}, bodyChunks = [] } = this.#lastExchange ?? {};
    if (statusCode < 400) return undefined;
    const responseBody = decodeBody(Buffer.concat(bodyChunks), responseHeaders["content-encoding"] ?? "");
    return { statusCode, responseHeaders, responseBody };
  }

  /** Calls `callback`. Its requests have no header or body timeout, where Node's default for each is 300 s. */
  run<Result>(callback: () => Result): Result {
    return requestListenerStorage.run((request) => this.#addRequest(request), callback);
  }

  /** Classifies the client's error, with the error response that it may have discarded. */
  toProviderError(cause: unknown): HarnessError {
    const { errorResponse } = this;
    return toProviderError(errorResponse ? { ...errorResponse, cause } : cause, [...this.credentials]);
  }

  #addRequest(request: UndiciRequest): void {
    request.headersTimeout = 0;
    request.bodyTimeout = 0;
    this.#lastExchange = { bodyChunks: [], bodySize: 0 };
    exchanges.set(request, this.#lastExchange);
    for (const [name, value] of Object.entries(toHeaderRecord(request.headers)))
      if (credentialHeaderPattern.test(name)) this.credentials.add(value.replace(/^(Bearer|Basic) /i, ""));
  }
}

subscribe("undici:request:create", (message) => {
  requestListenerStorage.getStore()?.((message as { request: UndiciRequest }).request);
});

subscribe("undici:request:headers", (message) => {
  const { request, response } = message as {
    request: UndiciRequest;
    response: { statusCode: number; headers: readonly unknown[] | Record<string, string> };
  };
  const exchange = exchanges.get(request);
  if (!exchange) return;
  exchange.statusCode = response.statusCode;
  if (response.statusCode >= 400) exchange.responseHeaders = toHeaderRecord(response.headers);
});

subscribe("undici:request:bodyChunkReceived", (message) => {
  const { request, chunk } = message as { request: UndiciRequest; chunk: Uint8Array };
  const exchange = exchanges.get(request);
  if (!exchange?.responseHeaders || exchange.bodySize > maxBodySize) return;
  exchange.bodyChunks.push(Buffer.from(chunk));
  exchange.bodySize += chunk.length;
});

/** Converts undici's headers: an object for an HTTP/2 response, and otherwise alternating names and values. */
function toHeaderRecord(headers: readonly unknown[] | Record<string, string>): Record<string, string> {
  const items = (Array.isArray(headers) ? headers : Object.entries(headers).flat()).map(String);
  const entries = items.flatMap((name, index) => (index % 2 ? [] : [[name.toLowerCase(), items[index + 1]]]));
  return Object.fromEntries(entries);
}

/** Returns an empty string if a compressed body is incomplete or too large. */
function decodeBody(body: Buffer, encoding: string): string {
  try {
    return String(decoders.get(encoding)?.(body, { maxOutputLength: maxBodySize }) ?? body);
  } catch {
    return "";
  }
}
