import { DurableStreamTestServer, FileBackedStreamStore } from "@durable-streams/server";
import { serveParentCalls } from "../../shared/child.js";
import { createCoalescingWriter, createProducers } from "../deltas.js";

// Suppress the server's log line for each slow append.
console.info = () => {};

let server;

serveParentCalls({
  start(dataDir) {
    server = new DurableStreamTestServer({ port: 0, compression: false });
    // Same store as the `dataDir` option, whose limit of 100 file handles makes appends fail in these workloads.
    server.store = new FileBackedStreamStore({ dataDir, maxFileHandles: 2000 });
    return server.start();
  },

  // Producers write to the store in-process, as in Midturn, so writes have no HTTP overhead.
  ...createProducers((session) => {
    const turnId = crypto.randomUUID();
    let sequence = 0;
    function writeEach(texts) {
      const time = Date.now();
      const events = texts.map((text) => ({ sequence: ++sequence, time, turnId, type: "text", text }));
      return server.store.append(`/${session}`, Buffer.from(JSON.stringify(events)));
    }
    return { writeEach, write: createCoalescingWriter((text) => writeEach([text])) };
  }),
});
