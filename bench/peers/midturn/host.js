import { join } from "node:path";
import { bearerToken, createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { serveParentCalls } from "../../shared/child.js";
import { createProducers } from "../deltas.js";
import { token } from "./client.js";

const turns = new Map();
const getTurnResolvers = (session) => turns.getOrInsertComputed(session, () => Promise.withResolvers());

const harness = {
  run(turn) {
    getTurnResolvers(turn.sessionId).resolve(turn);
    return new Promise((resolve) => turn.signal.addEventListener("abort", resolve));
  },
};

serveParentCalls({
  async start(directory) {
    const host = await createHost({
      agents: { agent: { harness } },
      store: openSqliteStore(join(directory, "midturn.db")),
      authenticate: bearerToken(token),
      // The per-sender limits of `midturn serve`, because all calls use one sender.
      limits: { maxCallsPerSecond: 50_000, maxStreamsPerSender: 20_000, maxTurnsPerSender: 10_000 },
    });
    return (await listen(host, { port: 0 })).url;
  },

  ...createProducers(async (session) => {
    const turn = await getTurnResolvers(session).promise;
    return {
      write: (text) => turn.emit({ type: "text", text }),
      writeEach: (texts) => turn.emit(...texts.map((text) => ({ type: "text", text }))),
    };
  }),
});
