import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Socket } from "node:net";
import { HarnessError } from "@midturn/sdk-server";
import { createParser } from "eventsource-parser";

/** A `POST` request whose response is a stream of server-sent events. */
export interface EventStreamRequest {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>> | undefined;
  readonly body: string;
  /** Half-closes the connection. A server treats that as a client disconnect, and closes its own side. */
  readonly disconnectSignal: AbortSignal;
}

/** How long a container has to close its side, before the socket is destroyed. */
const closeTimeoutMs = 2000;
const connectTimeoutMs = 10_000;

/**
 * Yields the data of each event, up to the last one that the container wrote before the connection closed.
 * `fetch` is unsuitable: an abort discards data in transit, and does not show when the peer has closed its side.
 */
export async function* streamEvents({
  url,
  headers,
  body,
  disconnectSignal,
}: EventStreamRequest): AsyncIterable<string> {
  const isSecure = new URL(url).protocol === "https:";
  const request = (isSecure ? httpsRequest : httpRequest)(url, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json", accept: "text/event-stream" },
    // On a reused connection, an error would not show whether the container had received the request.
    agent: false,
    timeout: connectTimeoutMs,
  });
  let connection: Socket | undefined;
  request.once("socket", (socket) =>
    socket.once(isSecure ? "secureConnect" : "connect", () => {
      connection = socket.setTimeout(0);
    }),
  );
  request.once("timeout", () => request.destroy(new Error(`no connection within ${connectTimeoutMs} ms`)));
  // Later errors surface through the response stream.
  request.on("error", () => {});
  disconnectSignal.addEventListener("abort", () => {
    if (!connection) return void request.destroy();
    connection.end();
    setTimeout(() => request.destroy(), closeTimeoutMs).unref();
  });

  try {
    const [response] = await once(request.end(body), "response").catch((error) => {
      throw connection ? error : createConnectionError(error);
    });
    if (response.statusCode >= 300) throw createStatusError(response.statusCode);
    const events: string[] = [];
    const parser = createParser({ onEvent: ({ data }) => events.push(data) });
    for await (const text of readResponseText(response)) {
      parser.feed(text);
      yield* events.splice(0);
    }
  } finally {
    request.destroy();
  }
}

async function* readResponseText(response: IncomingMessage): AsyncIterable<string> {
  try {
    yield* response.setEncoding("utf8");
  } catch (error) {
    // The iterator of a failed stream skips the data that is still buffered.
    yield response.read() ?? "";
    throw error;
  }
}

// Only a failure to connect proves that the container has not started the turn.
function createConnectionError(cause: NodeJS.ErrnoException): Error {
  const message = `The container is unreachable (${cause.code ?? cause.message}).`;
  return new HarnessError("provider_unavailable", message, { cause });
}

// Any other 5xx can be a gateway timeout while the container is still running the turn.
function createStatusError(status: number): Error {
  const message = `The container responded with HTTP ${status}.`;
  if (status === 429 || status === 503) return new HarnessError("provider_unavailable", message);
  return status >= 400 && status < 500
    ? new HarnessError("harness_start_failed", message)
    : new Error(message);
}
