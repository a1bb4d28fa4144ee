import { createConnectTransport } from "@connectrpc/connect-node";
import { Mode } from "@midturn/protocol";
import { expect, it, vi } from "vitest";
import { completeExchange, describeEntries, startConversationHost } from "../testing/conversation-host.js";
import { createGate } from "../testing/gate.js";
import { collectStream, getRefusal } from "../testing/test-host.js";

const sessionId = "s";
const cursorExpiredError = { reason: "cursor_expired" };
const openFrameIterator = (client, cursor) =>
  client.rpc.streamSessions({ sessions: [{ sessionId, cursor }] })[Symbol.asyncIterator]();
const getEventKinds = (frames) => frames.flatMap(({ events }) => events.map(({ event }) => event.case));

async function startWithTwoTurns(options) {
  const host = await startConversationHost(options);
  for (const id of ["a", "b"]) await completeExchange(host, id);
  return host;
}

it("removes the replaced message and later entries, also after a restart, and a retry removes nothing", async () => {
  const host = await startWithTwoTurns();
  await completeExchange(host, "c", { replacesMessageId: "b" });
  const restartedHost = await host.restart();
  await restartedHost.send("c", { replacesMessageId: "b" });
  expect(await getRefusal(restartedHost.send("c"))).toMatchObject({ reason: "message_conflict" });
  expect(await getRefusal(restartedHost.send("d", { replacesMessageId: "b" }))).toMatchObject({
    reason: "message_not_found",
  });

  const expected = ["a", "re a", "turnEnded", "c", "re c", "turnEnded"];
  expect(describeEntries((await restartedHost.getSnapshot()).transcript)).toEqual(expected);
  await restartedHost.send("e");
  expect(describeEntries(await Array.fromAsync((await restartedHost.harness.next()).history()))).toEqual(
    expected,
  );
});

it("fences a running turn, and holds waiting messages", async () => {
  const host = await startWithTwoTurns();
  await host.send("c");
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit({ type: "stepStarted" }, { type: "text", text: "partial" });
  await host.send("waiting", { mode: Mode.QUEUE });
  await host.send("d", { replacesMessageId: "c" });

  await expect(turn.emit({ type: "stepEnded" })).rejects.toThrow("no longer current");
  expect(await host.describeQueue()).toEqual(["d PROCESSING", "waiting HELD"]);
  expect(describeEntries((await host.getSnapshot()).transcript).slice(3)).toEqual(["b", "re b", "turnEnded"]);
});

it("refuses to replace a message that an earlier rewind in the same commit removed", async () => {
  const bothAdmitted = createGate();
  let admittedCount = 0;
  // Releases both sends in one tick, so that they share a batch.
  const onInput = ({ messageId }) => {
    if (messageId < "c") return undefined;
    if (++admittedCount === 2) bothAdmitted.open();
    return bothAdmitted.opened;
  };
  const host = await startWithTwoTurns({ onInput });
  const transact = vi.spyOn(host.store, "transact");
  const outcomes = await Promise.allSettled(
    ["c", "d"].map((id) => host.send(id, { replacesMessageId: "a" })),
  );
  expect(transact).toHaveBeenCalledOnce();
  const errors = outcomes.flatMap(({ reason }) => reason?.rawMessage ?? []);
  expect(errors).toEqual([expect.stringContaining('"a" is not in the transcript')]);
  expect((await host.getSnapshot()).transcript).toEqual([]);
});

it("expires earlier cursors and page tokens, also after a restart, but not the empty cursor", async () => {
  const host = await startWithTwoTurns();
  const { cursor, nextPageToken: pageToken } = await host.getSnapshot({ pageSize: 1 });
  await completeExchange(host, "c", { replacesMessageId: "b" });
  const laterSnapshot = await host.getSnapshot({ pageSize: 1 });

  const restartedHost = await host.restart();
  expect((await openFrameIterator(restartedHost, cursor).next()).value.error).toMatchObject(
    cursorExpiredError,
  );
  expect(await getRefusal(restartedHost.getSnapshot({ pageToken }))).toMatchObject(cursorExpiredError);
  expect((await openFrameIterator(restartedHost, laterSnapshot.cursor).next()).value.caughtUp).toBe(true);
  await restartedHost.getSnapshot({ pageToken: laterSnapshot.nextPageToken });
  expect(getEventKinds([(await openFrameIterator(restartedHost, "").next()).value])).toContain("rewound");
});

it.each([true, false])(
  "ends an open stream before the rewound event (binary: %s)",
  async (useBinaryFormat) => {
    const host = await startWithTwoTurns();
    const client = host.as("owner", (options) =>
      createConnectTransport({ ...options, httpVersion: "1.1", useBinaryFormat }),
    );
    const frames = openFrameIterator(client, (await host.getSnapshot()).cursor);
    await frames.next();
    await host.send("c", { replacesMessageId: "b" });
    const laterFrames = await collectStream({ [Symbol.asyncIterator]: () => frames });
    expect(getEventKinds(laterFrames)).not.toContain("rewound");
    expect(laterFrames.at(-1).error).toMatchObject(cursorExpiredError);
  },
);

it("reads a snapshot again if a rewind removes entries during the read", async () => {
  const host = await startWithTwoTurns();
  const { listEntries } = host.store;
  host.store.listEntries = async (...args) => {
    host.store.listEntries = listEntries;
    await completeExchange(host, "c", { replacesMessageId: "b" });
    return listEntries(...args);
  };
  expect(describeEntries((await host.getSnapshot()).transcript).slice(3)).toEqual(["c", "re c", "turnEnded"]);
});
