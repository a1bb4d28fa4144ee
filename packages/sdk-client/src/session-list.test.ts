import { expect, onTestFinished, test, vi } from "vitest";
import { createDeferred } from "./async.js";
import { SessionStatus } from "./index.js";
import { createFixture, getIds, recordSnapshots, waitUntil } from "./testing/fixture.js";
import { failConnection } from "./testing/network.js";

async function createListFixture(options) {
  const fixture = await createFixture({ client: { pageSize: 2 }, ...options });
  for (const id of "abcde") await fixture.otherClient.createSession({ id });
  const list = fixture.client.sessionList;
  const view = recordSnapshots(list);
  await view.waitUntilLive();
  const expectSessionIds = (expected) =>
    waitUntil(() => expect(getIds(list.getSnapshot().sessions).join("")).toBe(expected));
  return { ...fixture, list, view, expectSessionIds };
}

test("tracks created, updated and deleted sessions, and loads pages in order", async () => {
  const { otherClient, list, view, expectSessionIds, startHeldTurn, network } = await createListFixture();
  await expectSessionIds("ed");
  await startHeldTurn();
  await otherClient.createSession({ id: "f" });
  await otherClient.session("e").delete();
  await expectSessionIds("fd");
  await Promise.all([list.loadMore(), list.loadMore()]);
  await expectSessionIds("fdcb");
  await list.loadMore();
  await expectSessionIds("fdcbas");
  await view.waitForSnapshot(
    ({ sessions, hasMore }) => !hasMore && sessions.at(-1).status === SessionStatus.RUNNING,
  );
  expect(network.getCalls("WatchSessions")).toHaveLength(1);
});

test("an update to one session preserves the other sessions and earlier snapshots", async () => {
  const { otherClient, list, view, expectSessionIds } = await createListFixture();
  await expectSessionIds("ed");
  const sessionsBefore = list.getSnapshot().sessions;
  await otherClient.session("d").update({ title: "new" });
  await view.waitForSnapshot(({ sessions }) => sessions[1].metadata.title === "new");
  expect(list.getSnapshot().sessions[0]).toBe(sessionsBefore[0]);
  expect(sessionsBefore[1].metadata).toEqual({});
});

test("an in-flight page does not overwrite later updates", async () => {
  const { otherClient, list, expectSessionIds, network } = await createListFixture();
  const [pageRead, gate] = [createDeferred(), createDeferred()];
  network.once("ListSessions", (forward) =>
    forward()
      .finally(pageRead.resolve)
      .finally(() => gate.promise),
  );
  const loading = list.loadMore();
  await pageRead.promise;
  await otherClient.session("c").delete();
  await otherClient.session("b").update({ title: "new" });
  await otherClient.createSession({ id: "f" });
  await expectSessionIds("fed");
  gate.resolve();
  await loading;
  await expectSessionIds("fedb");
  expect(list.getSnapshot().sessions[3].metadata).toEqual({ title: "new" });
});

test.for(["differ", "are all the same"])(
  "reconnecting reloads every loaded page when creation times %s",
  async (creationTimes) => {
    let now = Date.now();
    const dateNowSpy = vi
      .spyOn(Date, "now")
      .mockImplementation(() => (creationTimes === "differ" ? now++ : now));
    onTestFinished(() => dateNowSpy.mockRestore());
    const { otherClient, list, view, expectSessionIds, network } = await createListFixture();
    await list.loadMore();
    network.intercept("WatchSessions", failConnection);
    network.getOpenCalls("WatchSessions")[0].disconnect();
    await view.waitForSnapshot(({ connection }) => connection === "reconnecting");
    await otherClient.session("c").delete();
    await otherClient.session("b").update({ title: "new" });
    for (const id of "fg") await otherClient.createSession({ id });
    await expectSessionIds("edcb");
    const startIndex = view.history.length;
    network.intercept("WatchSessions", undefined);
    const { sessions } = await view.waitUntilLive();
    await expectSessionIds("gfedba");
    expect(sessions[4].metadata).toEqual({ title: "new" });
    for (const snapshot of view.history.slice(startIndex)) expect(getIds(snapshot.sessions)).toContain("b");
  },
);

test("reconnects an idle stream", async () => {
  const { otherClient, expectSessionIds, network } = await createListFixture({ heartbeatMs: 20 });
  const [firstCall] = network.getCalls("WatchSessions");
  network.rewrite("WatchSessions", (_, call) => (call === firstCall ? [] : undefined));
  await otherClient.createSession({ id: "f" });
  await expectSessionIds("fe");
});
