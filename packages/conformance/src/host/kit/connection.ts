import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import type { Transport } from "@connectrpc/connect";
import {
  createConnectTransport,
  createGrpcTransport,
  createGrpcWebTransport,
  Http2SessionManager,
} from "@connectrpc/connect-node";

/** The RPC protocols that the suite supports. */
export type Protocol = "connect-json" | "connect" | "grpc" | "grpc-web";

/** HTTP headers, such as a caller's credentials. */
export type HeaderMap = Readonly<Record<string, string>>;

/** An HTTP response with its body fully buffered. */
export interface BufferedResponse {
  readonly status: number;
  readonly body: string;
}

/** The transport and sockets for one host process. A restart creates a new connection. */
export interface Connection {
  readonly transport: Transport;
  /** Posts a raw body, for requests that a generated client cannot encode. */
  post(path: string, body: string, headers: HeaderMap, signal: AbortSignal): Promise<BufferedResponse>;
  close(): void;
}

/** Creates a connection to the host at `url`. Sockets open lazily, on the first call. */
export function createConnection(url: string, protocol: Protocol): Connection {
  const baseUrl = url.replace(/\/$/, "");
  const httpModule = baseUrl.startsWith("https:") ? https : http;
  // Close idle sockets before the server's keep-alive timeout, which could race with a new request.
  const agent = new httpModule.Agent({ keepAlive: true, timeout: 1000 });
  const sessionManager = new Http2SessionManager(baseUrl);
  const commonOptions = { baseUrl, readMaxBytes: 256 * 1024 * 1024, acceptCompression: [] };
  const http1Options = { ...commonOptions, httpVersion: "1.1", nodeOptions: { agent } } as const;
  const transports = {
    "connect-json": () => createConnectTransport({ ...http1Options, useBinaryFormat: false }),
    connect: () => createConnectTransport({ ...http1Options, useBinaryFormat: true }),
    grpc: () => createGrpcTransport({ ...commonOptions, sessionManager }),
    "grpc-web": () => createGrpcWebTransport(http1Options),
  };

  return {
    transport: transports[protocol](),
    async post(path, body, headers, signal) {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        const options = {
          method: "POST",
          agent,
          signal,
          headers: { "content-type": "application/json", ...headers },
        };
        httpModule
          .request(baseUrl + path, options, resolve)
          .on("error", reject)
          .end(body);
      });
      return { status: response.statusCode ?? 0, body: await text(response) };
    },
    close() {
      agent.destroy();
      sessionManager.abort();
    },
  };
}
