import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import type { AddressInfo, Server, Socket } from "node:net";
import {
  type ConnectRouter,
  createContextKey,
  createContextValues,
  type HandlerContext,
} from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";

/** Transport-level faults for one call, which a Connect handler cannot produce. */
export interface CallConnection {
  /** Destroys the connection. */
  disconnect(): void;
  /** Sends a partial frame, and then destroys the connection. */
  disconnectMidFrame(): void;
  /** Responds with an HTML 502 page instead of a Connect error, like a proxy whose upstream is down. */
  sendProxyError(): void;
}

/** An HTTP/1.1 and an HTTP/2 server on loopback, with the same routes. */
export interface Servers {
  /** HTTP/1.1, for Connect and gRPC-Web. */
  readonly url: string;
  /** HTTP/2 without TLS, which gRPC needs. */
  readonly http2Url: string;
  close(): void;
}

const connectionKey = createContextKey<CallConnection | undefined>(undefined);
// An envelope header that declares a 200-byte payload, followed by only its first byte.
const partialFrame = Uint8Array.of(0, 0, 0, 0, 200, 10);

/** Returns the transport-level controls of the call that `context` belongs to. */
export function getConnection(context: HandlerContext): CallConnection {
  return context.values.get(connectionKey) as CallConnection;
}

/** Serves `routes` over Connect, gRPC-Web and gRPC. */
export async function startServers(routes: (router: ConnectRouter) => void): Promise<Servers> {
  const sockets = new Map<string, Socket>();
  const getSocketKey = ({ localPort, remotePort }: Socket) => `${localPort} ${remotePort}`;
  const connections = new WeakMap<object, CallConnection>();
  const handleRequest = connectNodeAdapter({
    routes,
    readMaxBytes: 1 << 20,
    jsonOptions: { ignoreUnknownFields: false },
    contextValues: (request) => createContextValues().set(connectionKey, connections.get(request)),
  });

  async function startServer(server: Server): Promise<string> {
    server.on("connection", (socket) => sockets.set(getSocketKey(socket), socket));
    server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
      // In HTTP/2, `request.socket` is a proxy object, so look up the underlying socket.
      const socket = sockets.get(getSocketKey(request.socket));
      const destroySocket = () => void socket?.destroy();
      connections.set(request, {
        disconnect: destroySocket,
        disconnectMidFrame: () => void response.write(partialFrame, destroySocket),
        sendProxyError: () =>
          void response.writeHead(502, { "content-type": "text/html" }).end("<h1>Bad Gateway</h1>"),
      });
      handleRequest(request, response);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  const servers = [http.createServer({ keepAliveTimeout: 0 }), http2.createServer()] as const;
  return {
    url: await startServer(servers[0]),
    http2Url: await startServer(servers[1]),
    close() {
      for (const server of servers) server.close();
      for (const socket of sockets.values()) socket.destroy();
    },
  };
}
