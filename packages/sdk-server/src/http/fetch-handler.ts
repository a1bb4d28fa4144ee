import { once } from "node:events";
import { RequestContext } from "../rpc/request-context.js";
import type { CallHandler } from "../rpc/router.js";
import type { Reply } from "./reply.js";
import type { RouteTable } from "./route-table.js";
import { serveCall } from "./serve-call.js";

/** A web-standard request handler. */
export type FetchHandler = (request: Request) => Promise<Response>;

/** Creates the handler for servers that use `Request` and `Response`. */
export function createFetchHandler({ routes, checkOrigin }: RouteTable): FetchHandler {
  return async (request) => {
    const { method, headers } = request;
    const url = new URL(request.url);
    const route = routes.get(url.pathname);
    if (typeof route === "function") return toResponse(await route());

    const originResult = checkOrigin({
      method,
      // Some frameworks build the URL from their own address, and not from the `Host` header.
      authority: headers.get("host") ?? url.host,
      origin: headers.get("origin") ?? undefined,
      requestedHeaders: headers.get("access-control-request-headers") ?? undefined,
    });
    if ("status" in originResult) return toResponse(originResult);
    const response = route ? await handleCall(route, request) : new Response(null, { status: 404 });
    for (const [name, value] of Object.entries(originResult.headers)) response.headers.set(name, value);
    return response;
  };
}

/** Ends the call of a response that was garbage-collected without being read or cancelled. */
const unreadBodyRegistry = new FinalizationRegistry((controller: AbortController) => controller.abort());

async function handleCall(handler: CallHandler, request: Request): Promise<Response> {
  const { method, url, headers } = request;
  // Equivalent to a Node response's "close" event: aborts at the end of the response, or at a disconnect.
  const controller = new AbortController();
  const { signal } = controller;
  const closed = once(signal, "abort");
  request.signal.addEventListener("abort", () => controller.abort(), { once: true });
  if (request.signal.aborted) controller.abort();

  const requestContext = new RequestContext(request, {
    chunks: (request.body as AsyncIterable<Uint8Array> | null) ?? [],
    length: Number(headers.get("content-length")),
    encoding: headers.get("content-encoding"),
  });
  const universalRequest = {
    httpVersion: "",
    method,
    url,
    header: new Headers(headers),
    body: requestContext,
    signal,
  };
  const { status, header, body } = await serveCall(handler, universalRequest, requestContext, closed);
  if (!body) controller.abort();
  const stream = body ? toReadableStream(body, controller) : null;
  if (stream) unreadBodyRegistry.register(stream, controller);
  return new Response(stream, { status, headers: header });
}

/** Converts `body` to a pull-based stream. Servers report a disconnect by aborting the signal or by cancelling. */
function toReadableStream(
  body: AsyncIterable<Uint8Array>,
  controller: AbortController,
): ReadableStream<Uint8Array> {
  const frames = body[Symbol.asyncIterator]();
  const { signal } = controller;
  const closeFrames = () =>
    void frames
      .throw?.(signal.reason)
      .catch(() => {})
      .then(() => frames.return?.());
  if (signal.aborted) closeFrames();
  signal.addEventListener("abort", closeFrames, { once: true });
  return new ReadableStream(
    {
      async pull(stream) {
        const { done, value } = await frames.next();
        if (!done) return stream.enqueue(value);
        controller.abort();
        stream.close();
      },
      cancel: () => controller.abort(),
    },
    { highWaterMark: 0 },
  );
}

function toResponse({ status, headers, body }: Reply): Response {
  return new Response(body, { status, headers });
}
