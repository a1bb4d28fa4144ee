import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { setTimeout } from "node:timers/promises";
import type { Host } from "./host.js";
import type { NodeHandler } from "./http/node-handler.js";

/** The address to listen on. */
export interface ListenOptions {
  /** @defaultValue `127.0.0.1` */
  readonly host?: string | undefined;
  /** 0 selects a free port. @defaultValue 7420 */
  readonly port?: number | undefined;
}

/** A listening host. */
export interface Server {
  /** The base URL, such as `http://127.0.0.1:7420`. */
  readonly url: string;
  /** Closes the host, which serves calls and probes while it drains, and then the port and the connections. */
  close(): Promise<void>;
}

/** Timeout for the first bytes of a new connection. */
const firstBytesTimeoutMs = 30_000;
/** Timeout for the last responses to flush before their connections are destroyed. */
const flushTimeoutMs = 1000;
/**
 * The HTTP/2 flow-control window. The default of 64 KiB limits many streams to a twentieth of their
 * throughput.
 */
const windowBytes = 4 * 1024 * 1024;

/**
 * Serves a host over HTTP/1.1 and cleartext HTTP/2 on one port. `source` can be a factory, which is called
 * after the port is bound, so that no turn is resumed if the port is in use.
 *
 * @throws If the address cannot be bound, for example with `EADDRINUSE`.
 * @example
 * const server = await listen(host, { port: 0 });
 * console.log(server.url);
 */
export async function listen(
  source: Host | ((url: string) => Promise<Host>),
  options: ListenOptions = {},
): Promise<Server> {
  const sockets = new Set<net.Socket>();
  const server = net.createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket)).on("error", () => socket.destroy());
  });
  const stopListening = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  await once(server.listen(options.port ?? 7420, options.host ?? "127.0.0.1"), "listening");
  const { address, family, port } = server.address() as net.AddressInfo;
  const url = `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;

  let host: Host;
  try {
    host = typeof source === "function" ? await source(url) : source;
  } catch (error) {
    stopListening();
    throw error;
  }

  const pendingResponses = new Set<Promise<unknown>>();
  const httpServers = createHttpServers((request, response) => {
    const responseClosed: Promise<unknown> = new Promise((resolve) => response.once("close", resolve)).then(
      () => pendingResponses.delete(responseClosed),
    );
    pendingResponses.add(responseClosed);
    host.handler(request, response);
  });
  for (const socket of sockets) httpServers.accept(socket);
  server.on("connection", httpServers.accept);

  return {
    url,
    async close() {
      try {
        await host.close();
        server.close();
        await Promise.race([
          Promise.all(pendingResponses),
          setTimeout(flushTimeoutMs, undefined, { ref: false }),
        ]);
      } finally {
        stopListening();
        httpServers.close();
      }
    },
  };
}

function createHttpServers(handler: NodeHandler): { accept(socket: net.Socket): void; close(): void } {
  // Longer than the idle timeout of common proxies, so that the proxy closes the connection first.
  const http1Server = http.createServer({ keepAliveTimeout: 65_000 }, handler);
  // The server starts enforcing its header and request timeouts at this event.
  http1Server.emit("listening");
  const http2Server = http2.createServer(
    { settings: { initialWindowSize: windowBytes }, maxSessionMemory: 128 },
    handler,
  );
  http2Server.on("session", (session) => session.setLocalWindowSize(windowBytes));

  function acceptSocket(socket: net.Socket): void {
    const destroySocket = () => socket.destroy();
    socket.setTimeout(firstBytesTimeoutMs, destroySocket).once("end", destroySocket);
    socket.on("readable", function detectProtocol() {
      const firstBytes: Buffer | null = socket.read(3);
      if (!firstBytes) return;
      socket
        .off("readable", detectProtocol)
        .off("end", destroySocket)
        .setTimeout(0, destroySocket)
        .unshift(firstBytes);
      (firstBytes.toString() === "PRI" ? http2Server : http1Server).emit("connection", socket);
    });
  }
  return { accept: acceptSocket, close: () => http1Server.close() };
}
