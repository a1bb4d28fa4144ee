import { join } from "node:path";
import { MessageState, Mode, QueuePolicy, Steering, TurnEndReason } from "@midturn/protocol";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { openPostgresStore } from "../postgres/index.js";
import { openSqliteStore } from "../store/sqlite-store.js";
import { createMockHarness, steerableCapabilities } from "../testing/mock-harness.js";
import { startPostgres } from "../testing/postgres.js";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { createFilePart, getRefusal, startHost } from "../testing/test-host.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

const sessionId = "s";
const createOptionsWithoutAgent = () => ({ agents: { other: { harness: createMockHarness() } } });
const createOptionsWithoutCapabilities = () => ({ harness: createMockHarness({}) });

/** Returns a function that starts a new host on the same database at each call. */
async function createHostFactory(storeName) {
  const location =
    storeName === "SQLite" ? join(createTemporaryDirectory(), "host.db") : await postgres.createDatabase();
  const openStore = storeName === "SQLite" ? openSqliteStore : openPostgresStore;
  return async (options) => startHost({ store: await openStore(location, { leaseMs: 3000 }), ...options });
}

/** Starts a turn with an open approval, two waiting steers and a queued message. */
async function openApproval(host) {
  const { turnId } = await host.send("open");
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit({ type: "toolCall", id: "c", name: "work", arguments: "{}" });
  turn.approve("c").catch(() => {});
  const { id: approvalId } = await host.waitForEvent("approvalRequested");
  for (const id of ["steer", "withdrawn"]) await host.send(id);
  await host.send("queued", { mode: Mode.QUEUE });
  return { turnId, approvalId };
}

async function expectResumed(host, turnId) {
  const resumedTurn = await host.harness.next();
  expect(resumedTurn).toMatchObject({ turnId, resumedCalls: [{ id: "c" }] });
  expect(await resumedTurn.approve("c")).toBe(true);
  expect(await host.describeQueue()).toEqual(["steer STEERING", "queued QUEUED"]);
}

describe.each([
  ["lacks the agent", createOptionsWithoutAgent],
  ["has the agent with fewer capabilities", createOptionsWithoutCapabilities],
])("a host that %s", (_, createOptions) => {
  it("does not adopt a handed-over turn that a peer can resume", async () => {
    const startNewHost = await createHostFactory("PostgreSQL");
    const owner = await startNewHost();
    const incapableHost = await startNewHost(createOptions());
    // This host's only turn slot is in use, so `incapableHost` attempts the adoption first.
    const capableHost = await startNewHost({ limits: { maxTurns: 1 } });
    await capableHost.rpc.createSession({ sessionId: "busy" });
    await capableHost.send("busy", { sessionId: "busy" });
    const busyTurn = await capableHost.harness.next();
    const { turnId, approvalId } = await openApproval(owner);

    await owner.close();
    await incapableHost.rpc.withdrawMessage({ sessionId, messageId: "withdrawn" });
    await incapableHost.rpc.answerApproval({ sessionId, approvalId, approved: true });
    expect(await incapableHost.describeQueue()).toEqual(["steer STEERING", "queued QUEUED"]);
    await busyTurn.deliver();
    busyTurn.finish();
    await expectResumed(capableHost, turnId);
  });

  it("validates calls against the capabilities of the host that runs the turn", async () => {
    const startNewHost = await createHostFactory("PostgreSQL");
    const owner = await startNewHost();
    const peer = await startNewHost(createOptions());
    const { turnId } = await openApproval(owner);
    await peer.rpc.withdrawMessage({ sessionId, messageId: "withdrawn" });
    expect(await peer.send("late")).toMatchObject({ state: MessageState.STEERING, turnId });
    expect(await peer.describeQueue()).toEqual(["steer STEERING", "late STEERING", "queued QUEUED"]);
    const { turn } = await peer.rpc.stopTurn({ sessionId, turnId, graceful: true });
    expect(turn.stopping).toMatchObject({ graceful: true });
  });
});

it("accepts calls for an agent that a peer has just added, and the peer runs its turns", async () => {
  const startNewHost = await createHostFactory("PostgreSQL");
  const outdatedHost = await startNewHost();
  const harness = createMockHarness();
  await startNewHost({ agents: { added: { harness } } });

  const { capabilities } = await outdatedHost.rpc.createSession({ sessionId: "new", agentId: "added" });
  expect(capabilities.steering).toBe(Steering.NATIVE);
  const { turnId } = await outdatedHost.send("open", { sessionId: "new" });
  expect(await harness.next()).toMatchObject({ turnId, input: [{ id: "open" }] });
  const unknownAgentCall = outdatedHost.rpc.createSession({ sessionId: "unknown", agentId: "unknown" });
  expect(await getRefusal(unknownAgentCall)).toMatchObject({ reason: "agent_not_found" });
});

it("runs a queued message on a peer whose agent accepts its file's media type", async () => {
  const startNewHost = await createHostFactory("PostgreSQL");
  const textOnlyHost = await startNewHost({
    harness: createMockHarness({ ...steerableCapabilities, mediaTypes: [] }),
  });
  const peer = await startNewHost({ drainDeadlineMs: 60_000 });
  await peer.send("open");
  const firstTurn = await peer.harness.next();
  await firstTurn.deliver();
  const content = [createFilePart({ name: "a.png", mediaType: "image/png", data: Uint8Array.of(1) })];
  await peer.send("picture", { mode: Mode.QUEUE, content });
  await Promise.all([peer.close(), peer.getSnapshot().then(() => firstTurn.emit({ type: "stepStarted" }))]);
  const resumedTurn = await textOnlyHost.harness.next();

  const restartedHost = await startNewHost();
  resumedTurn.finish();
  expect((await restartedHost.harness.next()).input).toMatchObject([{ id: "picture" }]);
});

it("ends a turn as LOST when no host's agent can resume it any longer", async () => {
  const startNewHost = await createHostFactory("PostgreSQL");
  const owner = await startNewHost();
  const peer = await startNewHost(createOptionsWithoutCapabilities());
  await openApproval(owner);
  await owner.close();
  expect(await peer.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.LOST });
});

describe.each(["SQLite", "PostgreSQL"])("on %s, while no host has the agent,", (storeName) => {
  async function restartWithoutAgent() {
    const startNewHost = await createHostFactory(storeName);
    const firstHost = await startNewHost();
    const ids = await openApproval(firstHost);
    await firstHost.close();
    return { ...ids, startNewHost, host: await startNewHost(createOptionsWithoutAgent()) };
  }

  it("a turn keeps its approval and waiting messages, and resumes once a host has the agent", async () => {
    const { startNewHost, host, turnId, approvalId } = await restartWithoutAgent();
    await host.rpc.withdrawMessage({ sessionId, messageId: "withdrawn" });
    await host.rpc.answerApproval({ sessionId, approvalId, approved: true });
    expect(host.logs).toMatchObject([{ agentId: "main" }]);
    await host.close();
    await expectResumed(await startNewHost(), turnId);
  });

  it.each([false, true])("StopTurn ends the turn with graceful: %s", async (graceful) => {
    const { startNewHost, host, turnId } = await restartWithoutAgent();
    await host.rpc.stopTurn({ sessionId, turnId, graceful, queue: QueuePolicy.CONTINUE });
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.STOPPED });
    await host.close();
    const { input } = await (await startNewHost()).harness.next();
    expect(input).toMatchObject([{ id: "steer" }, { id: "withdrawn" }]);
  });

  it("DeleteSession deletes the session", async () => {
    const { host } = await restartWithoutAgent();
    await host.rpc.deleteSession({ sessionId });
    expect(await getRefusal(host.getSnapshot())).toMatchObject({ reason: "session_deleted" });
  });
});
