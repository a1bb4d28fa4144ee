import type { DescMethod } from "@bufbuild/protobuf";
import { createConnectRouter, createContextValues } from "@connectrpc/connect";
import { compressionGzip } from "@connectrpc/connect-node";
import { AgentService, SessionService } from "@midturn/protocol";
import { context } from "@opentelemetry/api";
import type { UniversalServerRequest, UniversalServerResponse } from "../connect-internals.js";
import { getMaxRequestBytes } from "../limits.js";
import { CallTrace } from "../telemetry/call-trace.js";
import { createAgentHandlers } from "./agent-calls.js";
import type { Backend } from "./backend.js";
import { registerService } from "./call.js";
import { createControlHandlers } from "./control-calls.js";
import { createMessageHandlers } from "./message-calls.js";
import { type RequestContext, requestContextKey } from "./request-context.js";
import { createSessionHandlers } from "./session-calls.js";
import { createStreamHandlers } from "./stream-calls.js";

/** Serves one method over Connect, gRPC and gRPC-Web, on any web server. It may mutate the request's headers. */
export interface CallHandler {
  readonly method: DescMethod;
  serve(request: UniversalServerRequest, requestContext: RequestContext): Promise<UniversalServerResponse>;
}

/** Creates the handler of every method, keyed by path. */
export function createCallHandlers(backend: Backend): Map<string, CallHandler> {
  const { telemetry } = backend.sessions;
  const router = createConnectRouter({
    readMaxBytes: Math.max(
      getMaxRequestBytes(backend.limits, "message"),
      getMaxRequestBytes(backend.limits, "history"),
    ),
    jsonOptions: { ignoreUnknownFields: false },
    // Compressed requests are accepted, but compressing responses halves a stream's throughput.
    acceptCompression: [compressionGzip],
    compressMinBytes: Number.MAX_SAFE_INTEGER,
  });
  registerService(router, backend, AgentService, createAgentHandlers(backend));
  registerService(router, backend, SessionService, {
    ...createSessionHandlers(backend),
    ...createMessageHandlers(backend),
    ...createControlHandlers(backend),
    ...createStreamHandlers(backend),
  });

  return new Map(
    router.handlers.map((connectHandler) => {
      const { method, requestPath } = connectHandler;
      const handler: CallHandler = {
        method,
        serve(rawRequest, requestContext) {
          // These headers describe the body as sent, but Connect reads the decompressed body.
          rawRequest.header.delete("content-encoding");
          rawRequest.header.delete("content-length");
          const contextValues = createContextValues().set(requestContextKey, requestContext);
          const request = { ...rawRequest, body: requestContext, contextValues };
          if (!telemetry) return connectHandler(request);
          requestContext.trace = new CallTrace(telemetry, method, request.header);
          return context.with(requestContext.trace.context, () => connectHandler(request));
        },
      };
      return [requestPath, handler];
    }),
  );
}
