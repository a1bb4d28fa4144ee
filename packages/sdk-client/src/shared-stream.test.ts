import { expect, test } from "vitest";
import { createDeferred } from "./async.js";
import { createFixture, recordSnapshots, waitUntil } from "./testing/fixture.js";

async function watchNewSessions(client, sessionCount) {
  const sessions = await Promise.all(Array.from({ length: sessionCount }, () => client.createSession()));
  const views = sessions.map((session) => recordSnapshots(session.view));
  await Promise.all(views.map((view) => view.waitUntilLive()));
  return { sessions, views };
}

const getShardSizes = (network) =>
  network
    .getOpenCalls("StreamSessions")
    .map(({ request }) => request.sessions.length)
    .sort();

test("watched sessions share one call, which is reopened when the set changes", async () => {
  const { client, network } = await createFixture();
  const { sessions, views } = await watchNewSessions(client, 7);
  expect(getShardSizes(network)).toEqual([7]);
  await sessions[6].update({ n: "1" });
  await views[6].waitForSnapshot(({ sequence }) => sequence === 1);

  for (const view of views.slice(0, 3)) view.stop();
  await waitUntil(() => expect(getShardSizes(network)).toEqual([4]));
  const { cursor } = await sessions[6].get();
  expect(network.getOpenCalls("StreamSessions")[0].request.sessions).toContainEqual(
    expect.objectContaining({ sessionId: sessions[6].id, cursor }),
  );
  await sessions[6].update({ n: "2" });
  await views[6].waitForSnapshot(({ sequence }) => sequence === 2);
  expect(views[6].history.map(({ connection }) => connection)).not.toContain("reconnecting");
});

test("the call is sharded only above maxSessionsPerStream, and merged again below it", async () => {
  const { client, network } = await createFixture({ limits: { maxSessionsPerStream: 3 } });
  const { sessions, views } = await watchNewSessions(client, 7);
  expect(getShardSizes(network)).toEqual([1, 3, 3]);
  const firstSessionIds = network
    .getOpenCalls("StreamSessions")
    .map(({ request }) => request.sessions[0].sessionId);
  const isStillWatched = (index) => firstSessionIds.includes(sessions[index].id);
  for (const [index, view] of views.entries()) if (!isStillWatched(index)) view.stop();
  await waitUntil(() => expect(getShardSizes(network)).toEqual([3]));
  for (const [index, view] of views.entries()) {
    await sessions[index].update({ n: "1" });
    if (isStillWatched(index)) await view.waitForSnapshot(({ sequence }) => sequence === 1);
  }
});

test("a deleted session fails without affecting the others", async () => {
  const { client } = await createFixture();
  const { sessions, views } = await watchNewSessions(client, 2);
  await sessions[0].delete();
  expect((await views[0].waitForSnapshot(({ connection }) => connection === "failed")).error.reason).toBe(
    "session_deleted",
  );
  await sessions[1].update({ n: "1" });
  expect((await views[1].waitForSnapshot(({ sequence }) => sequence === 1)).connection).toBe("live");
});

test("snapshot loads use at most three connections, and do not block a stop", async () => {
  const { client, session, network, startHeldTurn } = await createFixture();
  const { turn } = await startHeldTurn();
  const sessions = await Promise.all(Array.from({ length: 10 }, () => client.createSession()));
  const gate = createDeferred();
  network.intercept("GetSession", (forward) => gate.promise.then(forward));
  const views = sessions.map(({ view }) => recordSnapshots(view));
  expect((await session.stop({ turnId: turn.turnId })).turn.id).toBe(turn.turnId);
  expect(network.getCalls("GetSession")).toHaveLength(3);
  gate.resolve();
  await Promise.all(views.map((view) => view.waitUntilLive()));
});
