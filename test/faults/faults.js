import { setTimeout } from "node:timers/promises";
import { restoreFaults } from "./restore-faults.js";
import { waitUntil } from "./wait.js";

// Each fault receives the environment, the `clients`, a `host` that was just working, the current `leaseMs` and
// `startHost`. It returns `midTurn` and other counters, or nothing if its precondition never occurred.

const preconditionTimeout = { timeoutMs: 10_000 };
const isAnyHostWorking = ({ model, hosts }) => hosts.some(({ name }) => model.hasActiveRequestOrTool(name));
const waitForRequestingHost = ({ model, hosts }) =>
  waitUntil(() => hosts.find(({ name }) => model.listOpenSessions(name).length > 0), preconditionTimeout);

/** Sends SIGKILL at a random moment, and sometimes again during the restart. */
async function killHost({ host, hosts, model, random, startHost }) {
  // Measured in model events, not time: otherwise a slow machine would only be killed during recovery.
  const killEventCount = model.countEvents(host.name) + random.drawInteger(0, 36 / hosts.length);
  await waitUntil(() => model.countEvents(host.name) >= killEventCount, { timeoutMs: 5000, intervalMs: 2 });
  await setTimeout(random.drawInteger(0, 30));
  const midTurn = model.hasActiveRequestOrTool(host.name);
  await host.stop("SIGKILL");
  const isKilledAgain = random.drawBoolean(0.1);
  if (isKilledAgain) {
    const starting = startHost(host);
    await setTimeout(random.drawInteger(300, 1200));
    await Promise.all([host.stop("SIGKILL"), starting]);
  }
  void startHost(host);
  return { midTurn, "more during the restart": isKilledAgain };
}

/** Sends SIGKILL with no restart, and measures the time until another host sends each turn's next request. */
async function measureTakeover(run) {
  const host = await waitForRequestingHost(run);
  if (!host) return undefined;
  const [listResumptions, killTime] = [watchResumptions(run.model, host), Date.now()];
  await host.stop("SIGKILL");
  await waitUntil(() => listResumptions().every(Boolean));
  const takeoverMs = listResumptions().map((request) => (request?.time ?? Infinity) - killTime);
  await run.startHost(host);
  return { midTurn: true, takeoverMs };
}

/** Returns a function that lists, for each open request of a host, the session's next request from another host. */
function watchResumptions(model, { name }) {
  const [sessionIds, startIndex] = [model.listOpenSessions(name), model.countRequests()];
  return () =>
    sessionIds.map((id) =>
      model.listRequests(startIndex).find(({ session, host }) => session === id && host !== name),
    );
}

/** Waits for a host to be working, sends SIGTERM and starts it again. Returns whether it was working. */
async function restartHost({ model, startHost }, host, options) {
  const midTurn = Boolean(
    await waitUntil(() => model.hasActiveRequestOrTool(host.name), preconditionTimeout),
  );
  await host.stop("SIGTERM");
  await startHost(host, options);
  return midTurn;
}

async function restartAllHosts(run) {
  let midTurnCount = 0;
  for (const host of run.hosts) midTurnCount += await restartHost(run, host);
  return { midTurn: midTurnCount > 0, "hosts stopped mid-turn": midTurnCount };
}

/** Rolls out a config that removes one agent and changes `maxSteps` and `leaseMs`, then rolls it back. */
async function deployConfigChange(run) {
  const { hosts, clients, leaseMs, postgres } = run;
  const reduced = { config: "reduced", leaseMs: postgres && 4 * leaseMs };
  let midTurnCount = 0;
  for (const host of hosts) {
    if (host === hosts.at(-1)) clients.setAgentAbsent(true);
    midTurnCount += await restartHost(run, host, reduced);
  }
  // Lets calls reach the hosts while none has the agent.
  await setTimeout(1000);
  for (const host of hosts) {
    await host.stop("SIGTERM");
    await run.startHost(host);
    if (host === hosts[0]) clients.setAgentAbsent(false);
  }
  return { midTurn: midTurnCount > 0, "hosts stopped mid-turn": midTurnCount };
}

/** Sends SIGSTOP until the host's lease has expired, and SIGCONT while the model's responses are still unread. */
async function pauseHost(run, selectedHost, whilePaused = async () => {}) {
  const host = selectedHost ?? (await waitForRequestingHost(run)) ?? run.host;
  host.sendSignal("SIGSTOP");
  const [midTurn, listResumptions] = [
    run.model.hasActiveRequestOrTool(host.name),
    watchResumptions(run.model, host),
  ];
  // It resumes while the new host is in the same turn, so only the fencing token distinguishes the two.
  const expectsTakeover = run.hosts.length > 1 && listResumptions().length > 0;
  const pauseEnded = expectsTakeover
    ? waitUntil(() => listResumptions().some(Boolean), preconditionTimeout)
    : setTimeout(run.leaseMs * 1.5);
  await Promise.all([pauseEnded, whilePaused()]);
  const takeoverCount = listResumptions().filter(Boolean).length;
  host.sendSignal("SIGCONT");
  return { midTurn, "turns taken over with a response unread": takeoverCount };
}

/** Pauses a host inside a transaction: between two statements, or with the end of one still unsent. */
async function pauseHostWithLock(run) {
  const unsentBytes = run.random.pickItem([0, 5]);
  return interceptOnce(run, "locked", async (bytes, connection) => {
    const holderSql = `SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND client_port = ${connection.port}`;
    const isLockFree = async () => (await run.query(holderSql)).length === 0;
    let wasLockHeld;
    const outcome = await pauseHost(run, run.host, async () => {
      connection.send(bytes.subarray(0, bytes.length - unsentBytes));
      wasLockHeld = !(await isLockFree());
      if (!(await waitUntil(isLockFree, { intervalMs: 50 })))
        run.stalls.push(`${run.host.name} kept a lock while paused`);
    });
    connection.send(bytes.subarray(bytes.length - unsentBytes));
    return wasLockHeld && { ...outcome, "within a statement": unsentBytes > 0 };
  });
}

async function crashDatabase(run) {
  const { postgres, random, leaseMs } = run;
  const midTurn = isAnyHostWorking(run);
  await postgres.crash();
  await setTimeout(random.drawInteger(0, 1.5 * leaseMs));
  await postgres.start();
  return { midTurn };
}

/** Drops a connection after the host has sent COMMIT: before the server receives it, or before the response returns. */
async function disconnectDuringCommit(run) {
  const reachesServer = run.random.drawBoolean(0.6);
  return interceptOnce(run, "commit", async (bytes, connection) => {
    const midTurn = run.model.hasActiveRequestOrTool(run.host.name);
    const response = reachesServer ? connection.captureResponse() : "";
    if (reachesServer) connection.send(bytes);
    const wasCommitted = (await response).includes("COMMIT");
    connection.disconnect();
    return { midTurn, "committed without the host's knowledge": wasCommitted };
  });
}

async function dropConnections(run) {
  await setTimeout(run.random.drawInteger(0, 100));
  run.host.proxy.disconnectAll();
  return { midTurn: run.model.hasActiveRequestOrTool(run.host.name) };
}

/** Drops every notification until all running turns have made progress without them. */
async function dropNotifications(run) {
  const proxies = run.hosts.map(({ proxy }) => proxy);
  const midTurn = isAnyHostWorking(run);
  for (const proxy of proxies)
    Object.assign(proxy, { dropsNotifications: true, droppedNotificationCount: 0 });
  await setTimeout(2000);
  await run.expectProgress("two seconds with no notification");
  for (const proxy of proxies) proxy.dropsNotifications = false;
  const droppedCount = proxies.reduce((sum, proxy) => sum + proxy.droppedNotificationCount, 0);
  return droppedCount > 0 ? { midTurn, "notifications dropped": droppedCount } : undefined;
}

async function fillDisk(run) {
  const { disk, hosts, postgres, random, listWriterPids } = run;
  const countFailures = () => hosts.reduce((sum, host) => sum + host.failedCommitCount, 0);
  const [initialCount, midTurn] = [countFailures(), isAnyHostWorking(run)];
  disk.fill(listWriterPids());
  // Files have preallocated space, so the first failure is delayed.
  const hasFailed = await waitUntil(() => countFailures() > initialCount);
  await setTimeout(random.drawInteger(500, 2500));
  disk.freeSpace(listWriterPids());
  // PostgreSQL exits if it has no space for recovery, and its service manager would restart it.
  const ensureRunning = () => (postgres.getPid() ? run.query("SELECT") : postgres.start()).catch(() => false);
  if (postgres) await waitUntil(ensureRunning, { intervalMs: 200 });
  return hasFailed && { midTurn, "commits failed": countFailures() - initialCount };
}

/** Calls `handlePacket` for the host's next database packet in `expectedPhase`, and returns its result. */
async function interceptOnce({ host: { proxy } }, expectedPhase, handlePacket) {
  let intercepted;
  proxy.interceptor = (phase, bytes, connection) => {
    if (phase !== expectedPhase || intercepted) return false;
    intercepted = { result: handlePacket(bytes, connection) };
    return true;
  };
  await waitUntil(() => intercepted, preconditionTimeout);
  proxy.interceptor = undefined;
  return intercepted?.result;
}

/** Every fault, by the name that plans and reports use. */
export const faults = {
  "kill -9": killHost,
  "kill -9, no restart": measureTakeover,
  "rolling restart": restartAllHosts,
  "rolling config change": deployConfigChange,
  pause: pauseHost,
  "pause with a row lock": pauseHostWithLock,
  "database crash": crashDatabase,
  "disconnect during commit": disconnectDuringCommit,
  "all connections dropped": dropConnections,
  "notifications lost": dropNotifications,
  "full disk": fillDisk,
  ...restoreFaults,
};
