// Baseline for a durable steer: one Connect call, one commit with fsync and one HTTP request.
import { once } from "node:events";
import { createServer } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { SessionService, textOf } from "@midturn/protocol";
import { serveParentCalls } from "../shared/child.js";

serveParentCalls({
  async start({ path, modelUrl }) {
    const database = new DatabaseSync(path);
    database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE steers (id, text)");
    const insert = database.prepare("INSERT INTO steers VALUES (?, ?)");

    function steer(request) {
      const text = textOf(request);
      insert.run(request.messageId, text);
      void fetch(`${modelUrl}/responses`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ model: "scripted", stream: true, input: [{ role: "user", content: text }] }),
      }).then((response) => response.text());
      return { message: { id: request.messageId } };
    }

    const routes = (router) => router.rpc(SessionService.method.steer, steer);
    const server = createServer({ noDelay: true }, connectNodeAdapter({ routes })).listen(0, "127.0.0.1");
    await once(server, "listening");
    return `http://127.0.0.1:${server.address().port}`;
  },
});
