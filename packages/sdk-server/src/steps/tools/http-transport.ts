import { AsyncLocalStorage } from "node:async_hooks";
import {
  type FetchLike,
  isJSONRPCRequest,
  type JSONRPCMessage,
  ProtocolError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { HttpObserver } from "../http-observer.js";

/** The URL of an HTTP server, and the headers of each request. */
interface Endpoint {
  readonly url: string;
  readonly headers?: Record<string, string> | undefined;
}

const droppedStreamError = { code: -32000, message: "the response stream closed before the result" };
const responseSignalStorage = new AsyncLocalStorage<AbortSignal>();

/** Node's `fetch` would otherwise fail after 300 s without data, whatever the call's timeout is. */
const fetchWithoutTimeouts: FetchLike = (url, init) => new HttpObserver().run(() => fetch(url, init));

/** A Streamable HTTP transport on which a request fails as soon as its response stream ends and cannot be resumed. */
export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: Endpoint) {
    super(new URL(url), { requestInit: { headers }, fetch: fetchWithoutTimeouts });
  }

  override send(
    message: JSONRPCMessage | JSONRPCMessage[],
    options?: Parameters<StreamableHTTPClientTransport["send"]>[1],
  ): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    return super.send(message, {
      ...options,
      requestSignal: options?.requestSignal ?? responseSignalStorage.getStore(),
      // The client ignores this response if the request already has one.
      onRequestStreamEnd: () =>
        this.onmessage?.({ jsonrpc: "2.0", id: message.id, error: droppedStreamError }),
    });
  }
}

/** Creates a transport for the HTTP+SSE protocol of revision 2024-11-05. */
export function createSseTransport({ url, headers }: Endpoint): Transport {
  return new SSEClientTransport(new URL(url), { requestInit: { headers }, fetch: fetchWithoutTimeouts });
}

/**
 * Calls `sendRequests`, and closes their HTTP responses if it rejects. Before revision 2026-07-28, a server need not
 * end the response to a cancelled request, so its socket would stay open.
 */
export async function closeResponsesOnError<Result>(sendRequests: () => Promise<Result>): Promise<Result> {
  const controller = new AbortController();
  try {
    return await responseSignalStorage.run(controller.signal, sendRequests);
  } catch (error) {
    controller.abort();
    throw error;
  }
}

/** Whether a request failed with `error` because its response stream ended early. */
export function isDroppedStreamError(error: unknown): boolean {
  return error instanceof ProtocolError && error.message.endsWith(droppedStreamError.message);
}
