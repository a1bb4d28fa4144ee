import { Code } from "@connectrpc/connect";
import { Mode, QueueAction, SessionService } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { describe, expect, it, onTestFinished } from "vitest";
import { createGate } from "../packages/sdk-server/src/testing/gate.js";
import {
  collectStream,
  createFilePart,
  createTextPart,
  getRefusal,
  startHost,
} from "../packages/sdk-server/src/testing/test-host.js";
import { openStream } from "./testing/open-stream.js";

const sessionId = "s";
const pollOptions = { timeout: 20_000 };

it("isolates tenants in every call, regardless of authorize", async () => {
  const host = await startHost({ authorize: () => ["read", "send", "approve", "control", "manage"] });
  const otherTenant = host.as("owner@other");
  const summaryStream = otherTenant.rpc.watchSessions({})[Symbol.asyncIterator]();
  expect((await summaryStream.next()).value.sessions).toEqual([]);

  const sentMessage = await host.send("m", {
    content: [createFilePart({ mediaType: "image/png", data: Buffer.from("secret") })],
  });
  const fileId = sentMessage.content[0].part.value.id;
  const turn = await host.harness.next();
  await turn.emit({ type: "stepStarted" }, { type: "toolCall", id: "c", name: "tool", arguments: "{}" });
  turn.approve("c").catch(() => {});
  const { id: approvalId } = await host.waitForEvent("approvalRequested");
  await host.send("waiting", { mode: Mode.QUEUE });
  const initialSnapshot = await host.getSnapshot();

  const { turnId } = turn;
  const messageKey = { sessionId, messageId: "waiting" };
  const content = [createTextPart("crossing")];
  const requests = {
    getSession: { sessionId },
    updateSession: { sessionId, metadata: { a: "b" } },
    deleteSession: { sessionId },
    sendMessage: { sessionId, messageId: "x", content },
    steer: { sessionId, messageId: "x", turnId, content },
    getMessage: messageKey,
    updateMessage: { ...messageKey, requestId: "r", revision: 1, change: { case: "hold", value: {} } },
    withdrawMessage: messageKey,
    updateQueue: { sessionId, requestId: "r", action: QueueAction.CLEAR },
    stopTurn: { sessionId, turnId },
    answerApproval: { sessionId, approvalId, approved: true },
    answerInput: { sessionId, inputId: approvalId, json: "1" },
    getFile: { sessionId, fileId },
    streamTurn: { sessionId, target: { case: "turnId", value: turnId } },
  };
  const testedSeparately = ["createSession", "listSessions", "watchSessions", "streamSessions"];
  expect([...Object.keys(requests), ...testedSeparately].sort()).toEqual(
    Object.keys(SessionService.method).sort(),
  );
  async function getRefusalReason(name, request = requests[name]) {
    const call = otherTenant.rpc[name](request);
    return (await getRefusal(name === "streamTurn" ? collectStream(call) : call)).reason;
  }
  const readFirstFrame = async (cursor) =>
    (await collectStream(otherTenant.rpc.streamSessions({ sessions: [{ sessionId, cursor }] })))[0];

  for (const name of Object.keys(requests))
    expect([name, await getRefusalReason(name)]).toEqual([name, "session_not_found"]);
  expect(await readFirstFrame("")).toMatchObject({ events: [], error: { reason: "session_not_found" } });
  expect((await otherTenant.rpc.listSessions({})).sessions).toEqual([]);

  // A session with the same id in the other tenant grants no access either.
  await otherTenant.rpc.createSession({ sessionId, metadata: { whose: "theirs" } });
  expect((await summaryStream.next()).value.sessions).toMatchObject([{ metadata: { whose: "theirs" } }]);
  const resourceKindsByMethod = {
    steer: "turn",
    stopTurn: "turn",
    streamTurn: "turn",
    getMessage: "message",
    updateMessage: "message",
    answerApproval: "approval",
    getFile: "file",
  };
  for (const [name, kind] of Object.entries(resourceKindsByMethod))
    expect(await getRefusalReason(name)).toBe(`${kind}_not_found`);
  const reusedContent = [createFilePart({ mediaType: "image/png", id: fileId })];
  expect(await getRefusalReason("sendMessage", { ...requests.sendMessage, content: reusedContent })).toBe(
    "file_not_found",
  );
  expect(await readFirstFrame(initialSnapshot.cursor)).toMatchObject({
    events: [],
    error: { reason: "cursor_expired" },
  });
  for (const name of ["withdrawMessage", "updateQueue", "sendMessage", "updateSession", "deleteSession"])
    await otherTenant.rpc[name](requests[name]);
  expect(await host.getSnapshot()).toEqual(initialSnapshot);
});

describe("when a credential expires", () => {
  /** Parses the token as its lifetime in milliseconds, counted from this call. */
  function authenticate(headers) {
    const lifetimeMs = Number(headers.get("authorization").replace("Bearer ", "").replace("owner", "1e12"));
    return { sender: "owner", expiresAt: new Date(Date.now() + lifetimeMs) };
  }

  it("every kind of stream ends with unauthenticated, and one with a long-lived credential continues", async () => {
    const host = await startHost({ authenticate });
    const { turnId } = await host.send("m");
    const longLivedStream = host.waitForEvent("turnEnded");
    const { rpc } = host.as("1000");
    const streams = [
      rpc.streamSessions({ sessions: [{ sessionId }] }),
      rpc.streamTurn({ sessionId, target: { case: "turnId", value: turnId } }),
      rpc.watchSessions({}),
    ];
    for (const { rest } of await Promise.all(streams.map(openStream)))
      expect(await getRefusal(rest)).toMatchObject({ reason: "unauthenticated", code: Code.Unauthenticated });
    expect(await getRefusal(host.as("-1").getSnapshot())).toMatchObject({ reason: "unauthenticated" });
    await host.rpc.stopTurn({ sessionId, turnId });
    await longLivedStream;
  });

  it("a client's views reconnect with a new token, and fail only if that is refused too", async () => {
    const host = await startHost({ authenticate });
    let token = "1000";
    const client = createClient({ url: host.url, token: () => token });
    const views = [client.session(sessionId).view, client.sessionList];
    const connectionHistories = views.map(() => []);
    for (const [index, view] of views.entries())
      onTestFinished(view.subscribe(() => connectionHistories[index].push(view.getSnapshot().connection)));
    await expect
      .poll(
        () => connectionHistories.every((states) => /live.*reconnecting.*live/.test(states.join())),
        pollOptions,
      )
      .toBe(true);
    await host.rpc.updateSession({ sessionId, metadata: { after: "expiry" } });
    await expect
      .poll(() => views[0].getSnapshot().session.metadata, pollOptions)
      .toEqual({ after: "expiry" });
    expect(connectionHistories.flat()).not.toContain("failed");

    token = "-1";
    await expect
      .poll(() => views.map((view) => view.getSnapshot().connection), pollOptions)
      .toEqual(["failed", "failed"]);
  });
});

describe("when the read permission is revoked", () => {
  it("that session's streams end even if it is idle, and the reader's other sessions continue", async () => {
    let permissions = ["read"];
    const host = await startHost({ authorize: () => permissions, reauthorizeMs: 50, heartbeatMs: 3_600_000 });
    const { turnId } = await host.send("m");
    const { rpc } = host.as("guest");
    await rpc.createSession({ sessionId: "own" });
    const turnStream = await openStream(
      rpc.streamTurn({ sessionId, target: { case: "turnId", value: turnId } }),
    );
    const sharedStream = rpc
      .streamSessions({ sessions: [{ sessionId }, { sessionId: "own" }] })
      [Symbol.asyncIterator]();
    await sharedStream.next();
    await sharedStream.next();

    permissions = [];
    expect(await getRefusal(turnStream.rest)).toMatchObject({ reason: "session_not_found" });
    expect((await sharedStream.next()).value).toMatchObject({
      sessionId,
      error: { reason: "session_not_found" },
    });
    await host.send("unseen");
    await rpc.updateSession({ sessionId: "own", metadata: { a: "b" } });
    expect((await sharedStream.next()).value).toMatchObject({ sessionId: "own", events: [{ sequence: 1 }] });
  });

  it("an authorize call that hangs also ends the stream", async () => {
    let permissions = ["read"];
    const host = await startHost({ authorize: () => permissions, reauthorizeMs: 50 });
    const { rest } = await openStream(host.as("guest").rpc.streamSessions({ sessions: [{ sessionId }] }));
    permissions = createGate().opened;
    expect(await getRefusal(rest)).toMatchObject({ reason: "unavailable" });
  });
});
