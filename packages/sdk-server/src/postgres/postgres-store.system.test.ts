import { MessageState, MidStreamBehavior, Mode, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { defineStoreTests } from "../store/testing/contract.js";
import { defineTransferTests } from "../store/testing/transfer.js";
import {
  completeExchange,
  createConversationHarness,
  describeEntries,
} from "../testing/conversation-host.js";
import { createMockHarness } from "../testing/mock-harness.js";
import { startPostgres } from "../testing/postgres.js";
import { collectStream, getRefusal, startHost } from "../testing/test-host.js";
import { exportPostgres, importPostgres, openPostgresStore } from "./index.js";

const sessionId = "s";
let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

describe("the PostgreSQL store", () =>
  defineStoreTests(async () => openPostgresStore(await postgres.createDatabase())));

describe("export and import", () =>
  defineTransferTests({
    createLocation: () => postgres.createDatabase(),
    open: openPostgresStore,
    exportFrom: exportPostgres,
    importTo: importPostgres,
  }));

it("creates the schema once when hosts start concurrently", async () => {
  const url = await postgres.createDatabase();
  const stores = await Promise.all(Array.from({ length: 6 }, () => openPostgresStore(url)));
  expect(await postgres.query(url, "SELECT version FROM midturn.format")).toEqual([{ version: 2 }]);
  await Promise.all(stores.map((store) => store.close()));
});

it("writes nothing to a newer format, even if the upgrade happens while the host is running", async () => {
  const url = await postgres.createDatabase();
  const host = await startHost({ store: await openPostgresStore(url) });
  await postgres.query(url, "UPDATE midturn.format SET version = version + 1");
  await expect(openPostgresStore(url)).rejects.toMatchObject({ code: "newer_format" });
  await expect(exportPostgres(url, async () => {})).rejects.toMatchObject({ code: "newer_format" });
  expect(await getRefusal(host.send("m"))).toMatchObject({ reason: "unavailable" });
  expect(await postgres.query(url, "SELECT * FROM midturn.events")).toEqual([]);
});

it("reports the cause of a connection failure without the password", async () => {
  const url = (await postgres.createDatabase()).replace("midturn@", "midturn:hunter2@");
  const error = await openPostgresStore(`${url}_missing`).catch((cause) => cause);
  expect(error).toMatchObject({ code: "unreadable", message: expect.stringContaining("does not exist") });
  expect(error.message).not.toContain("hunter2");
});

describe.each(["arrive", "are lost"])("two hosts, whose notifications %s,", (notifications) => {
  async function startTwoHosts(firstOptions = {}, secondOptions = {}) {
    const url = await postgres.createDatabase();
    const startWithOptions = async (options) =>
      startHost({ store: await openPostgresStore(url, { leaseMs: 3000 }), ...options });
    const hostPair = [await startWithOptions(firstOptions), await startWithOptions(secondOptions)];
    if (notifications === "are lost") {
      const disableNotifySql =
        "CREATE OR REPLACE FUNCTION pg_catalog.pg_notify(text, text) RETURNS void LANGUAGE sql AS ''";
      await postgres.query(url, disableNotifySql);
    }
    return [...hostPair, url];
  }

  it("route steers, approvals and stops to the turn's host, and its output to the other", async () => {
    const [firstHost, secondHost] = await startTwoHosts();
    const textDelta = secondHost.waitForEvent("textDelta");
    const { turnId } = await firstHost.send("open");
    const turn = await firstHost.harness.next();
    await turn.deliver();
    await turn.emit({ type: "text", text: "hello" });
    expect(await textDelta).toMatchObject({ text: "hello" });

    expect(await secondHost.send("steer")).toMatchObject({ state: MessageState.STEERING, turnId });
    expect(await turn.waitForSteer()).toBe(true);
    await turn.deliver(await turn.take());
    await turn.emit({ type: "toolCall", id: "c", name: "work", arguments: "{}" });
    const approved = turn.approve("c");
    await secondHost.rpc.answerApproval({
      sessionId,
      approvalId: (await secondHost.waitForEvent("approvalRequested")).id,
      approved: true,
    });
    expect(await approved).toBe(true);

    await secondHost.rpc.stopTurn({ sessionId, turnId });
    expect(await secondHost.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.STOPPED });
    expect(await secondHost.getSnapshot()).toEqual(await firstHost.getSnapshot());
  });

  it("agree on one order for concurrent sends, and store a concurrent duplicate once", async () => {
    const hosts = (await startTwoHosts()).slice(0, 2);
    const ids = Array.from({ length: 20 }, (_, index) => `m${index}`);
    await Promise.all(ids.flatMap((id) => hosts.map((host) => host.send(id, { mode: Mode.QUEUE }))));
    const queue = await hosts[0].describeQueue();
    expect(queue.map((line) => line.split(" ")[0]).sort()).toEqual(ids.sort());
    expect(queue.filter((line) => line.endsWith("PROCESSING"))).toHaveLength(1);
    expect(await hosts[1].describeQueue()).toEqual(queue);
  });

  it("share settings, and stream each other's new and deleted sessions", async () => {
    const [firstHost, secondHost] = await startTwoHosts();
    await firstHost.agents.updateAgent({ agentId: "main", midStreamBehavior: MidStreamBehavior.QUEUE });
    expect(await secondHost.send("m")).toMatchObject({ mode: Mode.QUEUE });
    const turn = await secondHost.harness.next();

    const frames = secondHost.rpc.watchSessions({})[Symbol.asyncIterator]();
    const readFramesUntil = async (predicate) =>
      predicate((await frames.next()).value) || readFramesUntil(predicate);
    await frames.next();
    await firstHost.rpc.createSession({ sessionId: "new" });
    await readFramesUntil((frame) => frame.sessions.some(({ id }) => id === "new"));
    await firstHost.rpc.deleteSession({ sessionId });
    await readFramesUntil((frame) => frame.deletedSessionIds.includes(sessionId));
    expect(await turn.waitForSteer()).toBe(false);
  });

  it("run every turn on one host if the other has runTurns: false", async () => {
    const [frontendHost, runnerHost] = await startTwoHosts(
      { runTurns: false, harness: createMockHarness({}) },
      { harness: createMockHarness({}) },
    );
    const { turnId } = await frontendHost.send("open");
    const turn = await runnerHost.harness.next();
    expect(turn).toMatchObject({ turnId, input: [{ id: "open" }] });
    turn.finish();
    expect(await frontendHost.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  });

  it("expire one host's open streams and page tokens when the other rewinds an imported history", async () => {
    const [firstHost, secondHost] = await startTwoHosts(
      { harness: createConversationHarness() },
      { harness: createConversationHarness() },
    );
    for (const id of ["a", "b"]) await completeExchange(firstHost, id);
    const fork = { sessionId: "fork" };
    await secondHost.rpc.createSession({ ...fork, forkFrom: { sessionId } });
    const { cursor, nextPageToken: pageToken } = await secondHost.getSnapshot({ ...fork, pageSize: 1 });
    const frames = secondHost.rpc.streamSessions({ sessions: [{ ...fork, cursor }] })[Symbol.asyncIterator]();
    await frames.next();
    await firstHost.send("c", { ...fork, replacesMessageId: "b" });

    const laterFrames = await collectStream({ [Symbol.asyncIterator]: () => frames });
    expect(laterFrames.flatMap(({ events }) => events)).toEqual([]);
    expect(laterFrames.at(-1).error.reason).toBe("cursor_expired");
    expect((await getRefusal(secondHost.getSnapshot({ ...fork, pageToken }))).reason).toBe("cursor_expired");
    expect(describeEntries((await secondHost.getSnapshot(fork)).transcript)).toEqual([
      "a",
      "re a",
      "turnEnded",
    ]);
  });

  it("start a debounced turn on the host that runs turns", async () => {
    const agent = { collectDebounceMs: 100 };
    const [frontendHost, runnerHost] = await startTwoHosts({ agent, runTurns: false }, { agent });
    await frontendHost.send("a", { mode: Mode.COLLECT });
    expect((await runnerHost.harness.next()).input).toMatchObject([{ id: "a" }]);
  });

  it("hand off a running turn when its host closes", async () => {
    const [firstHost, secondHost] = await startTwoHosts({ drainDeadlineMs: 60_000 });
    await firstHost.send("open");
    const turn = await firstHost.harness.next();
    const closed = firstHost.close();
    await turn.emit({ type: "stepStarted" });
    await closed;
    expect(await secondHost.harness.next()).toMatchObject({ turnId: turn.turnId, input: [{ id: "open" }] });
  });

  it("take over when a lease expires, and reject the fenced host's reports", async () => {
    const [firstHost, secondHost, url] = await startTwoHosts();
    await firstHost.send("open");
    const staleTurn = await firstHost.harness.next();
    await staleTurn.deliver();
    await staleTurn.emit({ type: "toolCall", id: "c", name: "work", arguments: "{}" });

    // From now on the host's renewals fail, as if it were paused.
    const [{ runner }] = await postgres.query(url, "SELECT runner FROM midturn.sessions");
    await postgres.query(
      url,
      `
      CREATE FUNCTION lapse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'paused'; END $$;
      CREATE TRIGGER lapse BEFORE INSERT ON midturn.hosts FOR EACH ROW WHEN (NEW.id = '${runner}') EXECUTE FUNCTION lapse()`,
    );
    expect((await secondHost.harness.next()).turnId).toBe(staleTurn.turnId);
    await expect(
      staleTurn.emit({ type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "stale" }),
    ).rejects.toThrow("is no longer current");
    expect(await secondHost.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.UNKNOWN });
  });
});
