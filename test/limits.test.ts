import { once } from "node:events";
import http from "node:http";
import { Code } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { MessageState, Mode, QueueAction, TurnEndReason } from "@midturn/protocol";
import { createMemoryStore } from "@midturn/sdk-server";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import {
  collectStream,
  createFilePart,
  createTextPart,
  getRefusal,
  startHost,
} from "../packages/sdk-server/src/testing/test-host.js";

const sessionId = "s";
const matchLimitError = (expectedText, reason = "rate_limited") => ({
  reason,
  code: Code.ResourceExhausted,
  errorMessage: expect.stringContaining(expectedText),
});
const waitForSuccess = (call) =>
  expect.poll(() => call().then(Boolean, () => false), { timeout: 20_000 }).toBe(true);

it("advertises the client-facing limits, and scales maxQueueBytes to fit the largest message", async () => {
  const { limits } = (await (await startHost({ limits: { maxTextBytes: 2 ** 26 } })).getSnapshot())
    .capabilities;
  expect(limits).toMatchObject({
    maxStreamsPerSender: 2000,
    maxCallsPerSecond: 2000,
    maxTurnsPerSender: 2000,
  });
  expect(limits.maxQueueBytes).toBeGreaterThan(2 ** 26);
});

it("enforces maxQueueBytes exactly for sends and edits, and frees bytes on a withdrawal", async () => {
  const host = await startHost({ limits: { maxQueueBytes: 20 } });
  await host.send("first");
  await host.send("é", { mode: Mode.QUEUE, metadata: { k: "v" } });
  const image = createFilePart({ mediaType: "image/png", name: "a", data: new Uint8Array(1000) });
  await host.send("picture", { mode: Mode.QUEUE, content: [image] });
  expect(await getRefusal(host.send("ab"))).toMatchObject(matchLimitError("21 bytes", "limit_exceeded"));
  const editMessage = (value, revision) =>
    host.rpc.updateMessage({
      sessionId,
      messageId: "é",
      requestId: value,
      revision,
      change: { case: "edit", value: { content: [createTextPart(value)] } },
    });
  await editMessage("abc", 1);
  expect(await getRefusal(editMessage("abcd", 2))).toMatchObject(
    matchLimitError("21 bytes", "limit_exceeded"),
  );
  await host.send("first");
  await host.rpc.withdrawMessage({ sessionId, messageId: "picture" });
  await host.send("ab");
});

it("enforces maxCallsPerSecond per sender, with a separate bucket for control calls, and refills", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  const host = await startHost({ limits: { maxCallsPerSecond: 1 } });
  const { turnId } = await host.send("m");
  for (let count = 2; count < 10; count++) await host.send(`m${count}`, { mode: Mode.QUEUE });
  expect(await getRefusal(host.send("over"))).toMatchObject(matchLimitError("maxCallsPerSecond (1)"));
  expect(await getRefusal(collectStream(host.rpc.watchSessions({})))).toMatchObject(
    matchLimitError("maxCallsPerSecond (1)"),
  );

  await host.rpc.withdrawMessage({ sessionId, messageId: "m2" });
  await host.rpc.stopTurn({ sessionId, turnId });
  for (const otherToken of ["guest", "owner@other"]) await host.as(otherToken).rpc.listSessions({});
  vi.advanceTimersByTime(1000);
  expect(await getRefusal(host.getMessage("over"))).toMatchObject({ reason: "message_not_found" });
  expect(await getRefusal(host.getSnapshot())).toMatchObject(matchLimitError("maxCallsPerSecond (1)"));
});

it.each([
  ["HTTP/1.1", undefined],
  ["HTTP/2", createGrpcTransport],
])(
  "enforces maxStreamsPerSender over %s, and releases ended and disconnected streams",
  async (_, transport) => {
    const host = await startHost({ limits: { maxStreamsPerSender: 2 } });
    const openWatchStream = (token, signal) =>
      host.as(token, transport).rpc.watchSessions({}, { signal })[Symbol.asyncIterator]().next();
    for (let count = 0; count < 3; count++)
      await collectStream(
        host.as("owner", transport).rpc.streamSessions({ sessions: [{ sessionId: "none" }] }),
      );
    const controller = new AbortController();
    await openWatchStream("owner", controller.signal);
    await openWatchStream("owner");
    expect(await getRefusal(openWatchStream("owner"))).toMatchObject(matchLimitError("2 open streams"));
    await openWatchStream("guest");
    await host.send("m");
    controller.abort();
    await waitForSuccess(() => openWatchStream("owner"));
    expect(host.logs).toEqual([]);
  },
);

describe("running turns", () => {
  async function startTurn(client, id) {
    await client.rpc.createSession({ sessionId: id });
    return client.send("m", { sessionId: id });
  }

  it("are limited by maxTurnsPerSender and maxTurns, also when they start concurrently", async () => {
    const host = await startHost({ limits: { maxTurnsPerSender: 2, maxTurns: 3 } });
    const results = await Promise.allSettled(["a", "b", "c", "d"].map((id) => startTurn(host, id)));
    expect(results.filter(({ value }) => value)).toHaveLength(2);
    expect(await getRefusal(host.send("m"))).toMatchObject(
      matchLimitError("maxTurnsPerSender (2) reached: 2 turns"),
    );
    expect((await host.getSnapshot()).sequence).toBe(0);
    await startTurn(host.as("guest"), "e");
    expect(await getRefusal(startTurn(host.as("guest"), "f"))).toMatchObject(
      matchLimitError("maxTurns (3) reached: 3 turns"),
    );
  });

  it("accept steers, sends and stops at maxTurns, and refuse a release until there is capacity", async () => {
    const host = await startHost({ limits: { maxTurns: 1 } });
    await host.send("m");
    expect((await host.send("steer")).state).toBe(MessageState.STEERING);
    await host.send("queued", { mode: Mode.QUEUE });
    await host.rpc.stopTurn({ sessionId, turnId: (await host.harness.next()).turnId });
    await host.waitForEvent("turnEnded");

    await startTurn(host, "other");
    const releaseQueue = () =>
      host.rpc.updateQueue({ sessionId, requestId: "r", action: QueueAction.RELEASE });
    expect(await getRefusal(releaseQueue())).toMatchObject(matchLimitError("1 turns"));
    await host.rpc.deleteSession({ sessionId: "other" });
    await releaseQueue();
  });
});

describe("bytes in transit", () => {
  const uploadFile = (host, token, id) =>
    host.as(token).send(id, {
      sessionId: token,
      content: [createFilePart({ mediaType: "image/png", data: new Uint8Array(600_000) })],
    });

  it("include unfinished uploads, which block the sender's uploads and downloads but not stops", async () => {
    const host = await startHost({ limits: { maxTransitBytesPerSender: 1_000_000 } });
    for (const token of ["owner", "guest"]) await host.as(token).rpc.createSession({ sessionId: token });
    const { turnId, content } = await uploadFile(host, "owner", "m");
    const downloadFile = () => host.rpc.getFile({ sessionId: "owner", fileId: content[0].part.value.id });
    for (let count = 0; count < 3; count++) await downloadFile();

    const stalledUpload = http.request(`${host.url}/midturn.v1.SessionService/SendMessage`, {
      method: "POST",
      headers: { authorization: "Bearer owner", "content-type": "application/json" },
    });
    await new Promise((resolve) => stalledUpload.write(" ".repeat(900_000), resolve));
    await waitForSuccess(() => getRefusal(downloadFile()));
    expect(await getRefusal(downloadFile())).toMatchObject(matchLimitError("in transit"));
    expect(await getRefusal(uploadFile(host, "owner", "second"))).toMatchObject(
      matchLimitError("in transit"),
    );
    await host.rpc.stopTurn({ sessionId: "owner", turnId });
    await uploadFile(host, "guest", "m");
    await once(stalledUpload.destroy(), "error");
    await waitForSuccess(downloadFile);
  });

  it("are bounded for a large transcript, by shorter pages that omit no entry", async () => {
    const host = await startHost({ harness: { run: async () => {} }, store: createMemoryStore() });
    const ids = Array.from({ length: 20 }, (_, index) => `m${index}`);
    for (const id of ids) await host.send(id, { content: [createTextPart("x".repeat(1_000_000))] });
    await expect.poll(host.describeQueue).toEqual([]);
    const pages = [];
    for (let pageToken; pageToken !== ""; pageToken = pages[0].nextPageToken)
      pages.unshift(await host.getSnapshot({ pageToken }));
    expect(pages).toHaveLength(3);
    expect(
      pages.flatMap(({ transcript }) => transcript.flatMap(({ entry }) => entry.value.id ?? [])),
    ).toEqual(ids);
  });
});

describe("a harness's output", () => {
  const limits = { maxStepCharacters: 100_000 };

  it("is limited per step, and not per turn", async () => {
    const host = await startHost({ limits });
    await host.send("m");
    const turn = await host.harness.next();
    for (let count = 0; count < 5; count++)
      await turn.emit(
        { type: "stepStarted" },
        { type: "text", text: "x".repeat(90_000) },
        { type: "stepEnded" },
      );
    for (let count = 0; count < 5; count++) {
      await turn.emit({ type: "stepStarted" });
      await turn.emit({ type: "text", text: "x".repeat(90_000) });
    }
    turn.finish();
    expect((await host.waitForEvent("turnEnded")).reason).toBe(TurnEndReason.COMPLETED);
  });

  it("over maxStepCharacters fails the turn, keeps earlier output with no gap, and holds the queue", async () => {
    const host = await startHost({ limits });
    await host.send("m");
    await host.send("next", { mode: Mode.QUEUE });
    const turn = await host.harness.next();
    await turn.deliver();
    await turn.emit({ type: "stepStarted" });
    await turn.emit({ type: "text", text: "a".repeat(60_000) });
    const rejectedEmits = [
      turn.emit({ type: "reasoning", text: "b".repeat(60_000) }),
      turn.emit({ type: "text", text: "c" }),
    ];
    for (const emitted of rejectedEmits) await expect(emitted).rejects.toThrow("is no longer current");

    expect((await host.waitForEvent("turnEnded")).failure).toMatchObject({
      code: "harness_error",
      message: expect.stringContaining("100000 characters"),
    });
    const { transcript } = await host.getSnapshot();
    expect(transcript[1].entry.value.parts.map(({ part }) => part.value.length)).toEqual([60_000]);
    expect([turn.signal.aborted, await host.describeQueue()]).toEqual([true, ["next HELD"]]);
  });
});
