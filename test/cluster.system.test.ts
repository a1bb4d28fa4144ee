import { createClient, MessageState, ToolOutcome } from "@midturn/sdk-client";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";
import { runFaults } from "./faults/fault-run.js";
import { computeTotals } from "./faults/report.js";
import { findFreePort } from "./testing/free-port.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

vi.setConfig({ testTimeout: 600_000 });
const longTimeout = { timeoutMs: 120_000 };

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
}, 120_000);
afterAll(() => postgres?.stop());

async function startHosts(count) {
  const provider = await startScriptedProvider();
  const url = await postgres.createDatabase();
  const options = { config: createLoopConfig(provider), args: ["--database-url", url] };
  const hosts = await Promise.all(Array.from({ length: count }, () => startMidturnHost(options)));
  const clients = hosts.map((host) => createClient({ url: host.url, token }));
  return { url, hosts, clients, model: provider.route(() => true) };
}

async function startToolRun(model, client) {
  (await client.createSession({ id: "s" })).send("Summarize the issues");
  const request = await model.nextRequest(longTimeout);
  const call = request.toolCall();
  request.finish();
  return call.started(longTimeout);
}

it("creates the schema once for hosts that start concurrently, and routes a steer between them", async () => {
  const { url, clients, model } = await startHosts(3);
  expect(await postgres.query(url, "SELECT version FROM midturn.format")).toEqual([{ version: 2 }]);

  const run = await startToolRun(model, clients[0]);
  const steer = await clients[1].session("s").send("Skip the closed ones").acknowledged();
  expect(steer.state).toBe(MessageState.STEERING);
  run.release("12 issues");

  const secondRequest = await model.nextRequest(longTimeout);
  expect(secondRequest.items.slice(2)).toMatchObject([
    { text: "12 issues" },
    { text: "Skip the closed ones" },
  ]);
  secondRequest.reply("Seven are open.");
  expect(await clients[2].session("s").message(steer).answer()).toBe("Seven are open.");
});

it("resumes a dead host's turn on another, with no client call, and does not run its tool again", async () => {
  const { hosts, clients, model } = await startHosts(2);
  const { call } = await startToolRun(model, clients[0]);
  const steer = await clients[0].session("s").send("Skip the closed ones").acknowledged();
  await hosts[0].kill();

  const resumedRequest = await model.nextRequest(longTimeout);
  expect(resumedRequest.userTexts).toEqual(["Summarize the issues", "Skip the closed ones"]);
  resumedRequest.reply("Seven are open.");
  const session = clients[1].session("s");
  expect(await session.message(steer).answer()).toBe("Seven are open.");
  expect(await session.message(steer).get()).toMatchObject({ turnId: steer.turnId });
  expect((await session.get()).transcript[1].entry.value.results).toMatchObject([
    { outcome: ToolOutcome.UNKNOWN },
  ]);
  expect(call.executions).toBe(1);
});

it("has no failed turn and no UNKNOWN tool outcome in a rolling restart of three hosts under load", async ({
  signal,
}) => {
  const plan = [{ faults: { "rolling restart": 1 } }];
  const { record, injectedFaults, breaches } = await runFaults({
    store: "postgres",
    plan,
    seed: "rolling",
    signal,
  });
  expect(breaches).toEqual([]);
  expect(injectedFaults.some(({ outcome }) => outcome.midTurn)).toBe(true);
  expect(computeTotals(record)).toMatchObject({ "turns failed": 0, "tool results unknown": 0 });
});

it.each([
  ["another scheme", (url) => url.replace("postgres:", "mysql:"), "begins with postgres://"],
  ["a non-numeric port", (url) => url.replace(/:\d+\//, ":port/"), "Invalid URL"],
  ["a slash in the password", (url) => url.replace("midturn:", "127.0.0.1:1/"), "as %2F"],
  ["a missing database", (url) => `${url}_missing`, "does not exist"],
  ["nothing listening", async (url) => url.replace(/:\d+\//, `:${await findFreePort()}/`), "ECONNREFUSED"],
])("reports a URL with %s in one line, without its password", async (_, makeInvalidUrl, cause) => {
  const url = await makeInvalidUrl((await postgres.createDatabase()).replace("midturn@", "midturn:hunter2@"));
  for (const command of [
    ["serve", "--port", "0"],
    ["export", "out"],
  ]) {
    const options = { cwd: createTemporaryDirectory(), env: { MIDTURN_TOKEN: token } };
    const { code, stdout, stderr } = await runMidturn([...command, "--database-url", url], options).exited;
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/^midturn: .*\n$/);
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain("hunter2");
  }
});
