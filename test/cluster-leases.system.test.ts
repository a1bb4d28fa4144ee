import { ToolOutcome } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";
import { createFakeClock } from "./faults/clock.js";
import { startDatabaseProxy } from "./faults/database-proxy.js";
import { createLoopConfig, startMidturnHost, startScriptedProvider, token } from "./testing/serve.js";

vi.setConfig({ testTimeout: 240_000 });
const timeoutMs = 60_000;
const waitUntil = (condition) => vi.waitUntil(condition, { timeout: timeoutMs, interval: 20 });

let postgres;
let databaseClock;
beforeAll(async () => {
  databaseClock = createFakeClock();
  postgres = await startPostgres({ env: databaseClock.env });
}, 120_000);
afterAll(async () => {
  await postgres?.stop();
  databaseClock?.close();
});

/** Starts two hosts. The first, which will run the session "s", reaches the database through `proxy`. */
async function startCluster({ approval, leaseMs = [3000, 3000], env = [] } = {}) {
  databaseClock.setOffset(0);
  const provider = await startScriptedProvider();
  const url = await postgres.createDatabase();
  const proxy = await startDatabaseProxy(url);
  onTestFinished(proxy.close);
  const config = createLoopConfig(provider, { approval });
  const hosts = await Promise.all(
    [proxy.url, url].map((databaseUrl, index) => {
      const args = ["--database-url", databaseUrl, "--lease-ms", `${leaseMs[index]}`];
      return startMidturnHost({ config, args, env: env[index] });
    }),
  );
  const [client, peerClient] = hosts.map((host) => createClient({ url: host.url, token }));
  const session = await client.createSession({ id: "s" });
  const query = (sql) => postgres.query(url, sql);

  /** Resolves once every host has renewed its lease `count` more times. Each renewal is followed by a sweep. */
  async function waitForRenewals(count) {
    const renewals = new Map();
    await waitUntil(async () => {
      for (const { id, xmin } of await query("SELECT id, xmin::text FROM midturn.hosts"))
        renewals.getOrInsert(id, new Set()).add(xmin);
      return renewals.size === 2 && renewals.values().every(({ size }) => size > count);
    });
  }

  const model = provider.route(() => true);
  const peerSession = peerClient.session("s");
  return { owner: hosts[0], proxy, model, session, peerSession, query, waitForRenewals };
}

async function startToolRun({ model, session }) {
  session.send("Summarize the issues");
  const request = await model.nextRequest({ timeoutMs });
  const call = request.toolCall();
  request.finish();
  return call.started({ timeoutMs });
}

async function expectToolResultStored({ model, peerSession }, toolRun) {
  toolRun.release("12 issues");
  await model.nextRequest({ timeoutMs });
  const { transcript } = await peerSession.get();
  expect(transcript[1].entry.value.results).toMatchObject([{ outcome: ToolOutcome.OK, output: "12 issues" }]);
}

describe("a host that is renewing its lease", () => {
  it("keeps its turn when the database's clock jumps", async () => {
    const cluster = await startCluster();
    const toolRun = await startToolRun(cluster);
    // In at least one clock jump, the peer must sweep expired leases before the owner's next renewal.
    for (const seconds of [10, 20, 30, 40, 50, 60, 200_000, -200_000, 0]) {
      databaseClock.setOffset(seconds);
      await cluster.waitForRenewals(1);
    }
    await cluster.waitForRenewals(7);
    await expectToolResultStored(cluster, toolRun);
  });

  it("keeps its open transaction when the database's clock jumps", async () => {
    const cluster = await startCluster({ leaseMs: [30_000, 30_000] });
    const toolRun = await startToolRun(cluster);
    const { promise: intercepted, resolve } = Promise.withResolvers();
    cluster.proxy.interceptor = (phase, bytes, connection) => {
      if (phase !== "commit") return false;
      cluster.proxy.interceptor = undefined;
      resolve(() => connection.send(bytes));
      return true;
    };
    const stored = expectToolResultStored(cluster, toolRun);
    const sendCommit = await intercepted;
    databaseClock.setOffset(3600);
    await cluster.waitForRenewals(2);
    sendCommit();
    await stored;
  });

  it("keeps its turn when the hosts' clocks jump", async () => {
    const clocks = [createFakeClock(), createFakeClock()];
    for (const clock of clocks) onTestFinished(clock.close);
    const cluster = await startCluster({ env: clocks.map(({ env }) => env) });
    const toolRun = await startToolRun(cluster);
    for (const seconds of [3600, -3600]) {
      clocks[0].setOffset(seconds);
      clocks[1].setOffset(-seconds);
      await cluster.waitForRenewals(2);
    }
    await expectToolResultStored(cluster, toolRun);
  });

  it("keeps its turn when a peer's leaseMs is shorter than this host's renewal interval", async () => {
    const cluster = await startCluster({ leaseMs: [12_000, 600] });
    const toolRun = await startToolRun(cluster);
    await cluster.waitForRenewals(2);
    await expectToolResultStored(cluster, toolRun);
  });
});

it("takes over a dead host's turn although the database's clock has jumped backward", async () => {
  const cluster = await startCluster();
  await startToolRun(cluster);
  await cluster.owner.kill();
  databaseClock.setOffset(-3600);
  expect((await cluster.model.nextRequest({ timeoutMs })).userTexts).toEqual(["Summarize the issues"]);
});

describe("a host that is paused during a commit, and resumes after a peer has finished the turn,", () => {
  /** Suspends the owner at its `commitNumber`th commit after `trigger`, until the peer has finished the turn. */
  async function pauseAtCommit({ owner, proxy, model, peerSession, query }, commitNumber, trigger) {
    let commitCount = 0;
    proxy.dropsNotifications = true;
    proxy.interceptor = (phase) => {
      if (phase === "commit" && ++commitCount === commitNumber) owner.child.kill("SIGSTOP");
      return false;
    };
    await trigger();
    (await model.nextRequest({ timeoutMs })).reply("Done.");
    await waitUntil(async () => !(await peerSession.get()).turn);
    expect(commitCount).toBe(commitNumber);

    const [{ now }] = await query("SELECT now()::text");
    owner.child.kill("SIGCONT");
    const renewedSql = `SELECT FROM midturn.hosts WHERE lease_end > '${now}'::timestamptz + interval '4 s'`;
    await waitUntil(async () => (await query(renewedSql)).length === 2);
    expect((await owner.kill("SIGTERM")).code).toBe(0);
  }

  it("does not run the tool that it stored", async () => {
    const cluster = await startCluster();
    cluster.session.send("Summarize the issues");
    const request = await cluster.model.nextRequest({ timeoutMs });
    request.text("Checking.");
    await waitUntil(async () => (await cluster.peerSession.get()).turn.step.parts.length > 0);
    await pauseAtCommit(cluster, 1, () => {
      request.toolCall();
      request.finish();
    });
    expect(cluster.model.toolRuns).toHaveLength(0);
  });

  it("does not run the tool that was approved", async () => {
    const cluster = await startCluster({ approval: "always" });
    cluster.session.send("Summarize the issues");
    const request = await cluster.model.nextRequest({ timeoutMs });
    request.toolCall();
    request.finish();
    const { id } = await waitUntil(async () => (await cluster.peerSession.get()).turn.approvals[0]);
    await pauseAtCommit(cluster, 1, () => cluster.peerSession.answerApproval(id, true));
    expect(cluster.model.toolRuns).toHaveLength(0);
  });

  it("does not send the request of the step that it started", async () => {
    const cluster = await startCluster();
    const toolRun = await startToolRun(cluster);
    await pauseAtCommit(cluster, 2, () => toolRun.release("12 issues"));
    expect(cluster.model.requests).toHaveLength(2);
  });
});
