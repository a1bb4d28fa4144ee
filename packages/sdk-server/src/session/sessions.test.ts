import { join } from "node:path";
import { Code } from "@connectrpc/connect";
import { MessageState, Mode, StepOutcome, TurnEndReason, textOf } from "@midturn/protocol";
import { describe, expect, it } from "vitest";
import { createMemoryStore, openSqliteStore } from "../index.js";
import { createGate } from "../testing/gate.js";
import { createMockHarness } from "../testing/mock-harness.js";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { getRefusal, startHost } from "../testing/test-host.js";

/** Creates a store that passes each of its next commit functions to an interceptor added with `intercept`. */
function createInterceptingStore() {
  const store = createMemoryStore();
  const queuedInterceptors = [];
  const transact = async (key, decide) => {
    const changes = await decide(store, 0);
    const commit = () => store.transact(key, async () => changes);
    return changes && queuedInterceptors.length > 0 ? queuedInterceptors.shift()(commit) : commit();
  };
  return { ...store, transact, intercept: (...interceptors) => queuedInterceptors.push(...interceptors) };
}

describe("a commit", () => {
  it("precedes every event, response and harness call, including the response to a duplicate", async () => {
    const host = await startHost({ store: createInterceptingStore() });
    const [commitStarted, commitGate] = [createGate(), createGate()];
    host.store.intercept((commit) => commitStarted.open() ?? commitGate.opened.then(commit));
    const settled = [];
    const operations = [
      host.send("m"),
      host.send("m"),
      host.harness.next(),
      host.waitForEvent("queueStatus"),
    ].map((promise) => promise.then(() => settled.push(1)));

    await commitStarted.opened;
    expect(await host.getSnapshot()).toMatchObject({ queue: [], sequence: 0 });
    expect(await getRefusal(host.getMessage("m"))).toMatchObject({ reason: "message_not_found" });
    expect(settled).toEqual([]);
    commitGate.open();
    await Promise.all(operations);
    expect(await host.describeQueue()).toEqual(["m PROCESSING"]);
  });

  describe.each([
    ["was rolled back", () => Promise.reject(new Error("disk full"))],
    ["was applied", (commit) => commit().then(() => Promise.reject(new Error("connection reset")))],
  ])("that fails but %s", (_, failCommit) => {
    async function startTurn() {
      const host = await startHost({ store: createInterceptingStore() });
      await host.send("open");
      const turn = await host.harness.next();
      await turn.deliver();
      host.store.intercept(failCommit);
      return { host, turn };
    }

    it("is not acknowledged, and a retry stores the message once", async () => {
      const { host, turn } = await startTurn();
      const steerEvent = host.waitForMatchingEvent(({ value }) => value.message?.id === "steer");
      expect(await getRefusal(host.send("steer"))).toMatchObject({
        code: Code.Unavailable,
        reason: "unavailable",
      });
      expect(await host.send("steer")).toMatchObject({ state: MessageState.STEERING });
      expect(await turn.take()).toMatchObject([{ id: "steer" }]);
      expect(await steerEvent).toMatchObject({ position: 0 });
    });

    it("aborts the run whose report it contained, and the turn resumes automatically", async () => {
      const { host, turn } = await startTurn();
      await expect(turn.emit({ type: "stepStarted" })).rejects.toThrow("store failed");
      expect(turn.signal.aborted).toBe(true);
      expect((await host.harness.next()).turnId).toBe(turn.turnId);
    });
  });
});

describe("a host that closes", () => {
  const createSqliteOpener = () => {
    const path = join(createTemporaryDirectory(), "midturn.db");
    return () => openSqliteStore(path);
  };

  it("hands a turn over at its next step boundary, and never counts that as a crash", async () => {
    const openStore = createSqliteOpener();
    let host = await startHost({ store: openStore(), drainDeadlineMs: 60_000 });
    await host.send("open");
    await host.send("queued", { mode: Mode.QUEUE });
    for (let restartIndex = 0; restartIndex < 6; restartIndex++) {
      const turn = await host.harness.next();
      await turn.emit({ type: "stepStarted" }, { type: "text", text: `step ${restartIndex}` });
      await turn.deliver();
      const closed = host.close();
      await turn.emit({ type: "stepEnded", outcome: StepOutcome.CUT });
      expect(turn.signal.aborted).toBe(false);
      await turn.emit({ type: "stepStarted" });
      expect(turn.signal.aborted).toBe(true);
      await closed;
      host = await startHost({ store: openStore(), drainDeadlineMs: restartIndex < 5 ? 60_000 : 0 });
    }
    expect((await host.getSnapshot()).turn).toMatchObject({ stepCount: 6 });
    expect(await host.describeQueue()).toEqual(["queued QUEUED"]);
  });

  it("does not wait for an approval, which stays open", async () => {
    const openStore = createSqliteOpener();
    const firstHost = await startHost({ store: openStore(), drainDeadlineMs: 60_000 });
    await firstHost.send("open");
    const turn = await firstHost.harness.next();
    await turn.emit(
      { type: "text", text: "May I?" },
      { type: "toolCall", id: "c", name: "work", arguments: "{}" },
    );
    const approved = turn.approve("c");
    const { id: approvalId } = await firstHost.waitForEvent("approvalRequested");
    await firstHost.close();
    expect(await approved).toBe(false);

    const secondHost = await startHost({ store: openStore() });
    const resumedTurn = await secondHost.harness.next();
    expect(resumedTurn.resumedCalls).toMatchObject([{ id: "c" }]);
    expect(textOf((await secondHost.getSnapshot()).turn.step)).toBe("May I?");
    await secondHost.rpc.answerApproval({ sessionId: "s", approvalId, approved: true });
    expect(await resumedTurn.approve("c")).toBe(true);
  });

  it("runs no new turn, and leaves the queue for the next host", async () => {
    const openStore = createSqliteOpener();
    const firstHost = await startHost({
      store: openStore(),
      harness: createMockHarness({}),
      drainDeadlineMs: 60_000,
    });
    await firstHost.send("open");
    await firstHost.send("queued");
    const turn = await firstHost.harness.next();
    const closed = firstHost.close();
    turn.finish();
    await closed;

    const secondHost = await startHost({ store: openStore(), harness: createMockHarness({}) });
    expect((await secondHost.harness.next()).input).toMatchObject([{ id: "queued", mayHaveBeenSeen: false }]);
  });

  it("ends a turn that cannot resume as LOST, and holds the queue behind its unconfirmed input", async () => {
    const openStore = createSqliteOpener();
    const firstHost = await startHost({ store: openStore(), harness: createMockHarness({}) });
    const { turnId } = await firstHost.send("open");
    await firstHost.send("queued");
    await firstHost.close();

    const secondHost = await startHost({ store: openStore(), harness: createMockHarness({}) });
    expect(await secondHost.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.LOST });
    await secondHost.send("late", { mode: Mode.STEER, turnId });
    expect(await secondHost.describeQueue()).toEqual(["open UNCONFIRMED", "late HELD", "queued HELD"]);
  });
});
