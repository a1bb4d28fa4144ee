import type { ServerResponse } from "node:http";
import type { connectNodeAdapter } from "@connectrpc/connect-node";
import {
  type UniversalServerResponse,
  universalRequestFromNodeRequest,
  universalResponseToNodeResponse,
} from "../connect-internals.js";
import { describeError } from "../logger.js";
import { type RequestBody, RequestContext } from "../rpc/request-context.js";
import type { CallHandler } from "../rpc/router.js";
import type { Reply } from "./reply.js";
import type { RouteTable } from "./route-table.js";
import { serveCall } from "./serve-call.js";

/** A request from Node's HTTP/1.1 or HTTP/2 server. */
export type NodeRequest = Parameters<NodeHandler>[0];
/** The response to a `NodeRequest`. */
export type NodeResponse = Parameters<NodeHandler>[1];
/** A listener for Node's HTTP/1.1 and HTTP/2 servers. */
export type NodeHandler = ReturnType<typeof connectNodeAdapter>;
/** A `NodeHandler` that is also middleware: it calls `next` for a path that it does not serve. */
export type NodeMiddleware = (request: NodeRequest, response: NodeResponse, next?: () => void) => void;

/** A request with the properties that Express and its body parsers add. */
type MountedRequest = NodeRequest & { originalUrl?: string; body?: unknown };

/** Creates the handler for Node's servers and for Express. */
export function createNodeHandler(routeTable: RouteTable, fallback: NodeHandler | undefined): NodeMiddleware {
  const findRoute = (url = "") => routeTable.routes.get(url.split("?", 1)[0] ?? "");

  async function handleRequest(
    request: MountedRequest,
    response: ServerResponse,
    next?: () => void,
  ): Promise<void> {
    // Express strips the mount path from `url`.
    const route = findRoute(request.url) ?? findRoute(request.originalUrl);
    if (typeof route === "function") return writeReply(response, await route());
    if (!route && !fallback && next) return next();

    const { origin, host = "", ":authority": authority = host } = request.headers;
    const requestedHeaders = request.headers["access-control-request-headers"];
    const originResult = routeTable.checkOrigin({
      method: request.method,
      authority: `${authority}`,
      origin,
      requestedHeaders,
    });
    if ("status" in originResult) return writeReply(response, originResult);
    for (const [name, value] of Object.entries(originResult.headers)) response.setHeader(name, value);

    if (route) return handleCall(route, request, response);
    // An absolute-form request target contains its own authority, which the origin check has not validated.
    const isPath = /^\/(?![/\\])/.test(request.url ?? "");
    return fallback && isPath
      ? fallback(request, response)
      : writeReply(response, { status: 404, headers: {} });
  }

  return (request, nodeResponse, next) => {
    const response = nodeResponse as ServerResponse;
    handleRequest(request, response, next).catch((error) => {
      routeTable.logger.error({ error: describeError(error) }, "A request failed.");
      if (response.headersSent) response.destroy();
      else writeReply(response, { status: 500, headers: {} });
    });
  };
}

async function handleCall(
  handler: CallHandler,
  request: MountedRequest,
  response: ServerResponse,
): Promise<void> {
  // The client disconnected during earlier middleware, so the "close" event has already been emitted.
  if (response.destroyed) return;
  const universalRequest = universalRequestFromNodeRequest(request, response, undefined, undefined);
  const requestContext = new RequestContext(
    request,
    getRequestBody(request, universalRequest.body as RequestBody["chunks"]),
  );
  const closed = new Promise((resolve) => response.once("close", resolve));
  const reply = await serveCall(handler, universalRequest, requestContext, closed);
  // Disable keep-alive. Otherwise Connect would wait for the rest of the body, to reuse the connection.
  if (requestContext.isTimedOut && request.httpVersionMajor === 1) response.shouldKeepAlive = false;
  // Writing fails only if the client has disconnected.
  writeCallResponse(reply, request, response).catch(() => response.destroy());
}

async function writeCallResponse(
  reply: UniversalServerResponse,
  request: NodeRequest,
  response: ServerResponse,
): Promise<void> {
  const { status, header, body = [] } = reply;
  // Fast path. Connect's writer is needed only for streams and for incomplete requests.
  const isComplete = header?.has("content-length") && request.httpVersionMajor === 1 && request.complete;
  if (!isComplete) return universalResponseToNodeResponse(reply, response);
  response.writeHead(status, Object.fromEntries(header ?? []));
  for await (const chunk of body) response.write(chunk);
  response.end();
}

function getRequestBody(request: MountedRequest, chunks: RequestBody["chunks"]): RequestBody {
  const { readableEnded, headers, body, method } = request;
  if (!readableEnded || method === "GET")
    return {
      // Fast path. A small body is usually fully buffered by the time that it is read.
      get chunks() {
        const isComplete = request.httpVersionMajor === 1 && request.complete && request.readableLength > 0;
        return isComplete ? [request.read() as Buffer] : chunks;
      },
      length: Number(headers["content-length"] ?? 0),
      encoding: headers["content-encoding"] ?? null,
    };
  if (body === undefined)
    throw new Error(
      "Earlier middleware consumed the request body without setting request.body. Mount the host before that.",
    );
  // A body parser has read and decompressed the body. Serialize JSON again, so that the same checks apply.
  const bytes =
    body instanceof Uint8Array ? body : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
  return { chunks: [bytes], length: bytes.length, encoding: null };
}

function writeReply(response: ServerResponse, { status, headers, body = "" }: Reply): void {
  response.writeHead(status, headers).end(body);
}
