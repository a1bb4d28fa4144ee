import { Fallback, MessageState, Mode, QueueAction, QueueGroup } from "@midturn/protocol";
import { describe, expect, it } from "vitest";
import { bearerToken } from "../index.js";
import { collectStream, createTextPart, getRefusal, startHost } from "../testing/test-host.js";

const sessionId = "s";

it("accepts only the exact bearer token", () => {
  const getSender = (authorization) =>
    bearerToken("s3cret")(new Headers(authorization && { authorization }))?.sender;
  expect(["Bearer s3cret", "bearer  s3cret"].map(getSender)).toEqual(["owner", "owner"]);
  for (const invalidHeader of [
    undefined,
    "Bearer",
    "Bearer s3cre",
    "Bearer s3cret2",
    "s3cret",
    "Basic s3cret",
  ])
    expect(getSender(invalidHeader)).toBeUndefined();
  expect(() => bearerToken("")).toThrow("empty");
});

it("refuses calls and streams with no credentials", async () => {
  const anonymousClient = (await startHost()).as("");
  for (const call of [
    anonymousClient.getSnapshot(),
    anonymousClient.agents.listAgents({}),
    collectStream(anonymousClient.rpc.watchSessions({})),
  ]) {
    expect(await getRefusal(call)).toMatchObject({ reason: "unauthenticated" });
  }
});

it.each(["guest", "owner@elsewhere"])("hides a session from %s", async (token) => {
  const host = await startHost();
  await host.send("m");
  const otherClient = host.as(token);
  const calls = [
    () => otherClient.getSnapshot(),
    () => otherClient.send("x"),
    () => otherClient.getMessage("m"),
    () => otherClient.rpc.getFile({ sessionId, fileId: "f" }),
    () => otherClient.rpc.deleteSession({ sessionId }),
    () => otherClient.rpc.updateQueue({ sessionId, requestId: "r", action: QueueAction.CLEAR }),
    () => collectStream(otherClient.rpc.streamTurn({ sessionId, target: { case: "messageId", value: "m" } })),
  ];
  for (const call of calls) expect(await getRefusal(call())).toMatchObject({ reason: "session_not_found" });
  expect(await collectStream(otherClient.rpc.streamSessions({ sessions: [{ sessionId }] }))).toMatchObject([
    { error: { reason: "session_not_found" }, events: [] },
  ]);
  expect((await otherClient.rpc.listSessions({})).sessions).toEqual([]);
});

it("scopes session ids to the tenant", async () => {
  const host = await startHost();
  await host.send("m");
  const otherTenantClient = host.as("owner@elsewhere");
  await otherTenantClient.rpc.createSession({ sessionId });
  expect(await otherTenantClient.describeQueue()).toEqual([]);
  expect(await getRefusal(host.as("guest").rpc.createSession({ sessionId }))).toMatchObject({
    reason: "session_conflict",
  });
});

it("requires mayUpdateAgents for UpdateAgent", async () => {
  const guest = (await startHost()).as("guest");
  expect(await getRefusal(guest.agents.updateAgent({ agentId: "main" }))).toMatchObject({
    reason: "permission_denied",
  });
});

describe("in a shared session", () => {
  async function startSharedSession(permissions) {
    const host = await startHost({ authorize: () => permissions });
    const { turnId } = await host.send("open");
    const turn = await host.harness.next();
    await turn.deliver();
    await host.send("owners", { mode: Mode.QUEUE });
    return { host, turn, turnId, guest: host.as("guest") };
  }

  it("the read permission allows no changes", async () => {
    const { guest } = await startSharedSession(["read"]);
    expect((await guest.rpc.listSessions({})).sessions).toHaveLength(1);
    for (const call of [
      () => guest.send("x"),
      () => guest.rpc.deleteSession({ sessionId }),
      () => guest.rpc.answerApproval({ sessionId, approvalId: "a", approved: true }),
    ]) {
      expect(await getRefusal(call())).toMatchObject({ reason: "permission_denied" });
    }
  });

  it("a guest's steer or interrupt is queued in the back group, and does not affect the owner's work", async () => {
    const { host, turn, turnId, guest } = await startSharedSession(["read", "send"]);
    const queuedInBackGroup = {
      state: MessageState.QUEUED,
      group: QueueGroup.BACK,
      fallbackReason: "not_permitted",
      sender: "guest",
    };
    expect(await guest.send("steer", { fallback: Fallback.INTERRUPT })).toMatchObject(queuedInBackGroup);
    expect(await guest.send("interrupt", { mode: Mode.INTERRUPT })).toMatchObject(queuedInBackGroup);
    expect(await getRefusal(guest.rpc.stopTurn({ sessionId, turnId }))).toMatchObject({
      reason: "permission_denied",
    });
    expect(await getRefusal(guest.rpc.withdrawMessage({ sessionId, messageId: "owners" }))).toMatchObject({
      reason: "permission_denied",
    });
    expect(await getRefusal(guest.send("owners", { mode: Mode.QUEUE }))).toMatchObject({
      reason: "message_conflict",
    });
    await guest.rpc.updateQueue({ sessionId, requestId: "r", action: QueueAction.CLEAR });
    expect(turn.signal.aborted).toBe(false);
    expect(await host.describeQueue()).toEqual(["owners QUEUED"]);
  });

  it("the control permission allows steering, but not editing another sender's message", async () => {
    const { guest } = await startSharedSession(["read", "send", "control"]);
    expect(await guest.send("steer")).toMatchObject({ state: MessageState.STEERING });
    const change = { case: "edit", value: { content: [createTextPart("forged")] } };
    const edit = guest.rpc.updateMessage({
      sessionId,
      messageId: "owners",
      requestId: "r",
      revision: 1,
      change,
    });
    expect(await getRefusal(edit)).toMatchObject({ reason: "permission_denied" });
  });
});
