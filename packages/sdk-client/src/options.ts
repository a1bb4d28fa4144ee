import type { Transport } from "@connectrpc/connect";

/** Options for `createClient`. Either `url` or `transport` is required. */
export interface ClientOptions {
  /** The host's base URL, including any path prefix. In a browser it may be relative to the page. */
  url?: string;
  /**
   * A bearer token, or a function that returns one and is called before every attempt. If the function throws
   * or rejects, the call fails immediately with the reason `token_unavailable`.
   */
  token?: string | (() => string | Promise<string>);
  /** Additional headers for every call. */
  headers?: HeadersInit;
  /** The `fetch` implementation of the default transport. @defaultValue `globalThis.fetch` */
  fetch?: typeof fetch;
  /** A Connect transport to use instead of the default. @defaultValue binary Connect over `fetch` to `url` */
  transport?: Transport;
  /** Timeouts and retry limits. */
  retry?: RetryOptions;
  /** The number of transcript entries or sessions per page of a live view. @defaultValue the host's, 100 */
  pageSize?: number;
  /** Receives exceptions thrown by listeners. @defaultValue `console.error` */
  onListenerError?: (error: unknown) => void;
}

/** Timeouts and retry limits, in milliseconds. */
export interface RetryOptions {
  /** No retry starts later than this after a call's first failure. @defaultValue 30000 */
  giveUpAfterMs?: number;
  /**
   * The timeout of one attempt. One second is added per 32 kB of content, and the timeout doubles after an
   * attempt exceeds it.
   *
   * @defaultValue 10000
   */
  attemptTimeoutMs?: number;
  /** The maximum backoff. Backoff starts at 100 and doubles, with jitter. @defaultValue 5000 */
  maxDelayMs?: number;
}

/** Options for every call. */
export interface CallOptions {
  /** Aborts the wait, which rejects with the signal's reason. It does not undo anything on the host. */
  signal?: AbortSignal;
}

/** Options for fetching one page. */
export interface PageOptions extends CallOptions {
  /** The maximum number of items. @defaultValue the host's, 100 */
  pageSize?: number;
  /** The `nextPageToken` of the previous page. @defaultValue the newest page */
  pageToken?: string;
}
