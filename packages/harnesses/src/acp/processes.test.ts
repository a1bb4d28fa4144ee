import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTemporaryDirectory } from "../stdio/testing/harness-host.js";
import { startMockHost } from "./testing/mock-host.js";

/** Starts a host with a traffic log. `runTurns` runs one turn in each of the given new sessions, concurrently. */
async function startLoggedHost(options) {
  const trafficLog = join(createTemporaryDirectory(), "traffic.jsonl");
  const host = await startMockHost({ ...options, trafficLog });
  async function runTurn(sessionId) {
    await host.rpc.createSession({ sessionId });
    const { turnId } = await host.send(`prompt-${sessionId}`, { sessionId });
    await Array.fromAsync(host.rpc.streamTurn({ sessionId, target: { case: "turnId", value: turnId } }));
  }
  return {
    runTurns: (...sessionIds) => Promise.all(sessionIds.map(runTurn)),
    readTraffic: () =>
      readFileSync(trafficLog, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
  };
}

test.each([
  [undefined, 1],
  [2, 2],
  [1, 3],
])("sessionsPerProcess %s runs three sessions in %d processes", async (sessionsPerProcess, processCount) => {
  const { runTurns, readTraffic } = await startLoggedHost({ sessionsPerProcess });
  await runTurns("a", "b", "c");
  const pids = readTraffic()
    .filter(({ message }) => message.method === "session/update")
    .map(({ message }) => JSON.parse(message.params.update.content.text).pid);
  expect([pids.length, new Set(pids).size]).toEqual([3, processCount]);
});

test("trafficLog attributes requests, notifications and responses to their session", async () => {
  const { runTurns, readTraffic } = await startLoggedHost();
  await runTurns("a", "b");
  const records = readTraffic().filter(({ sessionId }) => sessionId === "b");
  expect(records).toMatchObject([
    { from: "host", message: { method: "session/prompt", params: { prompt: [{ text: "prompt-b" }] } } },
    { from: "agent", message: { method: "session/update" } },
    { from: "agent", message: { id: records[0].message.id, result: { stopReason: "end_turn" } } },
  ]);
});

test.each([
  ["OpenCode", [0, 1, 0]],
  ["other", [0, 1, 1]],
])("the agent %s receives %j MCP servers for the probe and two sessions", async (name, serverCounts) => {
  const agent = { initialize: { agentInfo: { name, version: "1" } } };
  const { runTurns, readTraffic } = await startLoggedHost({
    agent,
    mcpServers: { work: { command: "server" } },
  });
  await runTurns("a", "b");
  const requests = readTraffic().filter(({ message }) => message.method === "session/new");
  expect(requests.map(({ message }) => message.params.mcpServers.length)).toEqual(serverCounts);
});
