// Baseline for Connect overhead: no authentication, protocol rules or disk I/O.
import { once } from "node:events";
import { createServer } from "node:http";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { SessionService } from "@midturn/protocol";
import { serveParentCalls } from "../../shared/child.js";

const queues = new Map();

const handlers = {
  createSession({ sessionId }) {
    queues.set(sessionId, []);
    return {};
  },
  sendMessage({ sessionId, messageId, content }) {
    const message = { id: messageId, content };
    queues.get(sessionId).push(message);
    return { message };
  },
  getSession: ({ sessionId }) => ({ queue: queues.get(sessionId) }),
};

serveParentCalls({
  async start() {
    const handler = connectNodeAdapter({ routes: (router) => router.service(SessionService, handlers) });
    const server = createServer({ keepAliveTimeout: 600_000 }, handler);
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  },
});
