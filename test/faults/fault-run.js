import { once } from "node:events";
import { findBreaches } from "./check.js";
import { startClients } from "./clients.js";
import { createEnvironment } from "./environment.js";
import { faults } from "./faults.js";
import { createRandom } from "./random.js";
import { waitUntil } from "./wait.js";

const defaultLeaseMs = 6000;
const clientCount = 6;

/**
 * Runs one plan on one store. Returns its `record`, the `injectedFaults` and the checker's `breaches`. No fault
 * starts after `minutes`, and `signal` aborts the run. Every process is stopped before this returns.
 */
export async function runFaults({ store, plan, seed, diskKind, minutes = Infinity, log = () => {}, signal }) {
  await using disposables = new AsyncDisposableStack();
  const random = createRandom(seed);
  const deadlineMs = performance.now() + minutes * 60_000;
  const environment = await createEnvironment({ store, diskKind, random, log, disposables });
  const aborted = once(signal, "abort").then(() => Promise.reject(signal.reason));
  const context = { ...environment, random, deadlineMs, log, disposables, signal };
  return await Promise.race([aborted, runPlan(context, plan)]);
}

async function runPlan(context, plan) {
  const { hosts, model, balancer, random, signal } = context;
  const [injectedFaults, stalls] = [[], []];
  let clients;

  for (const [index, { faults: counts, leaseMs }] of plan.entries()) {
    const startHost = async (host, options) => signal.aborted || host.start({ leaseMs, ...options });
    await Promise.all(hosts.map((host) => host.stop("SIGTERM").then(() => startHost(host))));
    await waitForHosts(context, hosts.length);
    if (!clients) {
      clients = startClients({ url: balancer.url, count: clientCount, random: random.fork("clients") });
      context.disposables.defer(clients.abort);
      await waitUntil(() => model.countRequests() > clientCount);
    }

    async function expectProgress(cause) {
      await waitForHosts(context, hosts.length);
      for (const id of await clients.findStalledSessions()) stalls.push(`${id}: no progress after ${cause}`);
    }
    const phaseRandom = random.fork(index);
    const run = {
      ...context,
      clients,
      leaseMs: leaseMs ?? defaultLeaseMs,
      startHost,
      stalls,
      expectProgress,
    };
    const names = Object.entries(counts).flatMap(([name, count]) => Array(count).fill(name));
    for (const name of phaseRandom.shuffle(names)) {
      const faultRun = { ...run, random: phaseRandom.fork(injectedFaults.length) };
      const outcome = performance.now() < context.deadlineMs && (await injectFault(name, faultRun));
      injectedFaults.push({ name, outcome });
    }
    await expectProgress("the last fault");
  }

  const { sessions, failures } = await clients.finish();
  const hostErrors = hosts.flatMap((host) => [...host.unexpectedExits, ...host.unexpectedErrors]);
  const record = { ...model.getRecordedActivity(), sessions, stalls, failures: [...failures, ...hostErrors] };
  return { record, injectedFaults, disk: context.disk.description, breaches: findBreaches(record) };
}

async function injectFault(name, run) {
  const { hosts, model, random, log } = run;
  // A kill does not wait for the previously killed host to restart, unless no host would remain to take over.
  const isKill = name === "kill -9";
  await waitForHosts(run, Math.min(hosts.length, isKill ? 2 : Infinity));
  const candidates = random.shuffle(hosts).filter(({ url }) => url);
  const findWorkingHost = () => candidates.find((host) => model.hasActiveRequestOrTool(host.name));
  const host = (await waitUntil(findWorkingHost, { timeoutMs: 3000 })) ?? candidates[0];

  const outcome = await faults[name]({ ...run, host });
  log(`${name} ${JSON.stringify(outcome)}`);
  // The next kill would trigger a recovery, and hide any turn that this fault left stalled.
  if (!isKill) await run.expectProgress(name);
  return outcome;
}

async function waitForHosts({ hosts, signal }, count) {
  function areListening() {
    signal.throwIfAborted();
    const [exit] = hosts.flatMap(({ unexpectedExits }) => unexpectedExits);
    if (exit) throw new Error(exit);
    return hosts.filter(({ url }) => url).length >= count;
  }
  if (!(await waitUntil(areListening, { timeoutMs: 120_000 })))
    throw new Error(`Fewer than ${count} hosts were listening after 120 s.`);
}
