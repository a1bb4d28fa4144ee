// pi-durable is a library, so a minimal `node:http` server exposes it to the client.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import { createRegistry, Harness } from "@earendil-works/pi-durable";
import { SqliteStorage } from "@earendil-works/pi-durable/storage/sqlite";
import { openNodeSqliteDatabase } from "@earendil-works/pi-durable/storage/sqlite/node";
import { serveParentCalls } from "../../shared/child.js";
import { createCoalescingWriter, createProducers } from "../deltas.js";
import { model, models, waitForAnswerWriter } from "./model.js";

let harness;
const sessions = new Map();

const handlers = {
  async begin({ session }) {
    const ownership = { kind: "ownerless" };
    const conversation = await harness.createConversation({ ownership, agent: { model } }, context);
    await conversation.submit({ type: "input", content: session }, context);
    sessions.set(session, { conversation, appendDelta: await waitForAnswerWriter(session) });
  },

  async send({ session, id, text }) {
    const input = { type: "input", content: text, requestId: id };
    return (await sessions.get(session).conversation.submit(input, context)).id;
  },

  async accepted({ session }) {
    const watch = await sessions.get(session).conversation.watch(context);
    await watch.stop();
    return watch.value.docs["pi.inbox"].items.map(({ content }) => content);
  },
};

async function streamAnswer({ session }, response) {
  const state = sessions.get(session);
  const watch = await state.conversation.watch(context);
  let sentLength = 0;
  watch.start(async ({ value }) => {
    const text = value.docs["pi.live"].generation?.message?.content[0]?.text ?? "";
    if (text.length <= sentLength) return;
    response.write(`${JSON.stringify(text.slice(sentLength))}\n`);
    sentLength = text.length;
    state.onSent();
  });
  response.on("close", () => watch.stop()).flushHeaders();
}

serveParentCalls({
  async start(directory) {
    const database = await openNodeSqliteDatabase(join(directory, "pi.db"));
    await database.exec("PRAGMA synchronous = FULL");
    const settings = { progress: { partialIntervalMs: 0, persistWithinMs: 0 } };
    const storage = await SqliteStorage.open(database);
    harness = await Harness.open(storage, { models, registry: createRegistry(), settings }, context);

    const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
      const fields = await json(request);
      if (request.url === "/follow") await streamAnswer(fields, response);
      else response.end(JSON.stringify(await handlers[request.url.slice(1)](fields)));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  },

  ...createProducers((session) => {
    const state = sessions.get(session);
    const commit = (text) =>
      new Promise((resolve) => {
        state.onSent = resolve;
        state.appendDelta(text);
      });
    return { write: createCoalescingWriter(commit) };
  }),
});
