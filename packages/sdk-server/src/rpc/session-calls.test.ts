import { expect, it } from "vitest";
import { getRefusal, startHost } from "../testing/test-host.js";

it("pages the transcript newest first, with no gaps or duplicates", async () => {
  const host = await startHost();
  await host.send("open");
  const turn = await host.harness.next();
  await turn.deliver();
  for (let step = 0; step < 5; step++)
    await turn.emit({ type: "stepStarted" }, { type: "text", text: "x" }, { type: "stepEnded" });

  const pages = [];
  for (let pageToken = ""; pages.length === 0 || pageToken;) {
    const page = await host.getSnapshot({ pageSize: 2, pageToken });
    pages.push(page.transcript.map(({ entry }) => entry.value.id ?? entry.value.number));
    pageToken = page.nextPageToken;
  }
  expect(pages).toEqual([
    [4, 5],
    [2, 3],
    ["open", 1],
  ]);
  expect(await getRefusal(host.getSnapshot({ pageToken: "other.1.2.3" }))).toMatchObject({
    reason: "invalid_request",
  });
});

it("filters sessions by the read permission before applying pageSize", async () => {
  const host = await startHost({ authorize: (_, session) => (session.metadata.shared ? ["read"] : []) });
  for (let index = 0; index < 12; index++) {
    await host.rpc.createSession({ sessionId: `n${index}`, metadata: index % 4 ? {} : { shared: "yes" } });
  }
  const listPage = (pageToken) => host.as("guest").rpc.listSessions({ pageSize: 2, pageToken });
  const firstPage = await listPage("");
  expect(firstPage.sessions.map(({ id }) => id)).toEqual(["n8", "n4"]);
  expect(await listPage(firstPage.nextPageToken)).toMatchObject({
    sessions: [{ id: "n0" }],
    nextPageToken: "",
  });
});

it("returns an existing session unchanged, unless agentId differs", async () => {
  const host = await startHost();
  await host.rpc.updateSession({ sessionId: "s", metadata: { title: "Kept" } });
  expect((await host.rpc.createSession({ sessionId: "s", agentId: "main" })).session.metadata).toEqual({
    title: "Kept",
  });
  expect(await getRefusal(host.rpc.createSession({ sessionId: "s", agentId: "other" }))).toMatchObject({
    reason: "session_conflict",
  });
  expect(await getRefusal(host.rpc.createSession({ sessionId: "new", agentId: "other" }))).toMatchObject({
    reason: "agent_not_found",
  });
});

it("deletes a session permanently, also across a restart", async () => {
  const firstHost = await startHost();
  const sessionId = "deleted";
  await firstHost.rpc.createSession({ sessionId });
  await firstHost.send("m", { sessionId });
  await firstHost.rpc.deleteSession({ sessionId });
  await firstHost.close();

  const host = await startHost({ store: firstHost.store });
  await host.rpc.deleteSession({ sessionId });
  for (const call of [
    () => host.rpc.createSession({ sessionId }),
    () => host.getSnapshot({ sessionId }),
    () => host.send("m", { sessionId }),
  ]) {
    expect(await getRefusal(call())).toMatchObject({ reason: "session_deleted" });
  }
});
