import { once } from "node:events";
import http from "node:http";
import { text as readText } from "node:stream/consumers";
import { expect, it } from "vitest";
import { createMemoryStore } from "../index.js";
import { createGate } from "../testing/gate.js";
import { startHost } from "../testing/test-host.js";

/** Requests both probes like a load balancer: with no token, on a new connection, and with an unlisted `Host`. */
function requestProbes({ url }) {
  return Promise.all(
    ["/healthz", "/readyz"].map(async (path) => {
      const request = http.get(url + path, { agent: false, headers: { host: "pod-7.cluster.example" } });
      const [response] = await once(request, "response");
      return `${response.statusCode} ${(await readText(response)).trim()}`;
    }),
  );
}

it("is live and not ready while draining, and still serves calls", async () => {
  const host = await startHost({ drainDeadlineMs: 60_000 });
  await host.send("m");
  const turn = await host.harness.next();
  expect(await requestProbes(host)).toEqual(["200 ok", "200 ok"]);
  const closed = host.close();
  expect(await requestProbes(host)).toEqual(["200 ok", "503 unavailable"]);
  await host.rpc.stopTurn({ sessionId: "s", turnId: turn.turnId });
  await closed;
});

it("is not ready while the store fails or hangs, and runs one store query at a time", async () => {
  const store = createMemoryStore();
  const host = await startHost({ store });
  const { getAgentSettings } = store;
  store.getAgentSettings = () => Promise.reject(new Error("secret"));
  expect(await requestProbes(host)).toEqual(["200 ok", "503 unavailable"]);

  const queryGate = createGate();
  let queryCount = 0;
  store.getAgentSettings = () => ++queryCount && queryGate.opened;
  for (let count = 0; count < 2; count++)
    expect(await requestProbes(host)).toEqual(["200 ok", "503 unavailable"]);
  expect(queryCount).toBe(1);
  store.getAgentSettings = getAgentSettings;
  queryGate.open(new Map());
  expect(await requestProbes(host)).toEqual(["200 ok", "200 ok"]);
});
