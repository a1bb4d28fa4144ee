import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";

export const createTextResult = (text) => ({ content: [{ type: "text", text }] });

/**
 * Starts an MCP server on a loopback port. It lists `tools`, a mutable record of `{ run, outputSchema }`, one per page.
 *
 * @param protocol - `sessions` (2025-11-25, with session ids), `modern` (only 2026-07-28) or `sse` (2024-11-05).
 */
export async function startMcpServer(tools, { protocol = "sessions", enableJsonResponse = false } = {}) {
  function createProtocolServer() {
    const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", ({ params }) => {
      const index = Number(params?.cursor ?? 0);
      const entries = Object.entries(tools);
      const [name, { outputSchema }] = entries[index];
      const nextCursor = index + 1 < entries.length ? String(index + 1) : undefined;
      return { tools: [{ name, inputSchema: { type: "object" }, outputSchema }], nextCursor };
    });
    server.setRequestHandler("tools/call", ({ params }, context) => {
      fixture.calls.push(params.name);
      return tools[params.name].run(params.arguments, context);
    });
    return server;
  }

  const sessions = new Map();
  const modernHandler = createMcpHandler(createProtocolServer, { legacy: "reject" });
  const handlers = {
    modern: toNodeHandler(modernHandler),
    async sessions(request, response, body) {
      const sessionId = request.headers["mcp-session-id"];
      if (sessionId && !sessions.has(sessionId)) return response.writeHead(404).end("Session not found");
      let transport = sessions.get(sessionId);
      if (!transport) {
        transport = new NodeStreamableHTTPServerTransport({
          enableJsonResponse,
          sessionIdGenerator: randomUUID,
          onsessioninitialized: (id) => void sessions.set(id, transport),
        });
        await createProtocolServer().connect(transport);
      }
      await transport.handleRequest(request, response, body);
    },
    // The library has no server transport for this revision.
    async sse(request, response, body) {
      if (request.method === "POST") {
        const transport = sessions.get(request.url);
        response.writeHead(transport ? 202 : 405).end();
        return transport?.onmessage(body);
      }
      const path = `/${randomUUID()}`;
      const send = async (message) => void response.write(`data: ${JSON.stringify(message)}\n\n`);
      sessions.set(path, { send, async start() {}, async close() {} });
      await createProtocolServer().connect(sessions.get(path));
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .write(`event: endpoint\ndata: ${path}\n\n`);
    },
  };

  const httpServer = createServer(async (request, response) => {
    const body = request.method === "POST" ? await json(request) : undefined;
    if (!fixture.intercept?.(body?.method, response, request))
      await handlers[protocol](request, response, body);
  });
  const listen = (port) => once(httpServer.listen(port, "127.0.0.1"), "listening");
  await listen(0);
  const { port } = httpServer.address();
  const fixture = {
    url: `http://127.0.0.1:${port}/mcp`,
    /** The names of the tools that ran. */
    calls: [],
    sessions,
    /** Receives each request's JSON-RPC method, response and request. A truthy result skips the server. */
    intercept: undefined,
    start: () => listen(port),
    async stop() {
      sessions.clear();
      const closed = once(httpServer.close(), "close");
      httpServer.closeAllConnections();
      await closed;
    },
  };
  onTestFinished(() => fixture.stop());
  return fixture;
}
