import { create } from "@bufbuild/protobuf";
import { type Mode, type QueueAction, SendMessageRequestSchema, type Timing } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { expectCode, expectEqual, expectMessage, expectRefusal, expectThat } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";
import { getSampleCalls } from "./sample-calls.js";

async function expectUnknownNameRejected(
  host: TestHost,
  method: string,
  body: object,
  name: string,
): Promise<void> {
  const { body: text } = await host.postJson(method, body);
  const isRejected = text.includes('"invalid_argument"') && text.includes(name);
  expectThat(
    isRejected,
    `${method} to fail with invalid_argument and an error message containing ${name}`,
    formatValue(text),
  );
}

/** Transport, refusals and unknown ids. */
export const callCases: HostCase[] = [
  defineCase("call/connect-json", { covers: ["CALL-1"], live: true }, async ({ host, session }) => {
    for (const { path, body } of getSampleCalls(host, session.id).filter(
      ({ feature }) => !feature || host.hasFeature(feature),
    )) {
      if (/UpdateAgent|CreateSession/.test(path)) continue;
      // An unknown session id still shows whether the method is served, and avoids side effects.
      const { status, body: text } = await host.postJson(
        path,
        "sessionId" in body ? { ...body, sessionId: host.generateSessionId() } : body,
      );
      const isServed = "sessionId" in body ? status === 404 && text.includes('"not_found"') : status === 200;
      expectThat(isServed, `${path} to be served over Connect JSON`, `${status} ${formatValue(text)}`);
    }
  }),

  defineCase("call/read-after-write", { covers: ["CALL-3"], live: true }, async ({ host, session }) => {
    const sessionId = session.id;
    for (const id of ["A", "B", "C", "D"]) {
      await host.sessions.sendMessage(session.createDraft(id).request);
      const [message] = await Promise.all([session.getMessage({ id }), session.takeSnapshot()]);
      expectEqual(message?.id, id, "the id from GetMessage immediately after the acknowledgement");
    }
    await host.sessions.withdrawMessage({ sessionId, messageId: "E" });
    expectMessage(await session.getMessage({ id: "E" }), { state: "WITHDRAWN" });
  }),

  defineCase("call/refusal-leaves-id-unused", { covers: ["CALL-4", "CALL-5"] }, async ({ host, session }) => {
    await session.start();
    await session.expectNoChange(async () => {
      await expectRefusal(session.send("A", { mode: "IF_IDLE" }), "session_busy");
      await expectRefusal(session.send("A", { content: () => [] }), "invalid_request");
      await expectRefusal(session.steer("A", { turn: { id: "no-such-turn" } }), "turn_not_found");
      await expectRefusal(session.getMessage({ id: "A" }), "message_not_found");
      await expectRefusal(session.updateQueue("UNSPECIFIED", "R"), "invalid_request");
    });
    const message = await session.send("A");
    expectMessage(message.ack, { state: "QUEUED", revision: 1 });

    if (host.hasFeature("queue_editing"))
      await expectRefusal(
        session.updateMessage(message, change.hold(), { requestId: "R", revision: 7 }),
        "revision_conflict",
      );
    await session.updateQueue("HOLD", "R");
    await session.expectStored(message, { state: "HELD" });
  }),

  defineCase("call/unknown-field", { covers: ["CALL-6"], live: true }, async ({ host, session }) => {
    await session.expectNoChange(async () => {
      for (const { path, body, feature } of getSampleCalls(host, session.id))
        if (!feature || host.hasFeature(feature))
          await expectUnknownNameRejected(host, path, { ...body, misspelt: true }, "misspelt");
    });
  }),

  defineCase("call/unknown-nested-field", { covers: ["CALL-6"], live: true }, async ({ host, session }) => {
    const sendRequest = { sessionId: session.id, messageId: "A" };
    await expectUnknownNameRejected(
      host,
      "SessionService/SendMessage",
      { ...sendRequest, content: [{ text: "a" }, { text: "b", misspelt: 1 }] },
      "misspelt",
    );
    await expectUnknownNameRejected(
      host,
      "SessionService/SendMessage",
      { ...sendRequest, content: [{ file: { mediaType: "text/plain", misspelt: 1 } }] },
      "misspelt",
    );
    await expectRefusal(session.getMessage({ id: "A" }), "message_not_found");
  }),

  defineCase("call/unknown-enum-name", { covers: ["CALL-6"], live: true }, async ({ host, session }) => {
    const sendRequest = {
      sessionId: session.id,
      messageId: "A",
      content: [{ text: session.createText("A").text }],
    };
    await expectUnknownNameRejected(
      host,
      "SessionService/SendMessage",
      { ...sendRequest, mode: "STEER" },
      "STEER",
    );
    await expectUnknownNameRejected(
      host,
      "SessionService/SendMessage",
      { ...sendRequest, fallback: "FALLBACK_NEVER" },
      "FALLBACK_NEVER",
    );
    await expectUnknownNameRejected(
      host,
      "SessionService/SendMessage",
      { ...sendRequest, timing: "TIMING_LATER" },
      "TIMING_LATER",
    );
    await expectUnknownNameRejected(
      host,
      "SessionService/StopTurn",
      { sessionId: session.id, turnId: "T", queue: "CONTINUE" },
      "CONTINUE",
    );
    await expectRefusal(session.getMessage({ id: "A" }), "message_not_found");
  }),

  defineCase("call/unknown-enum-number", { covers: ["CALL-6"], live: true }, async ({ host, session }) => {
    const { request } = session.createDraft("A");
    for (const call of [
      () => host.sessions.sendMessage({ ...request, mode: 77 as Mode }),
      () => host.sessions.sendMessage({ ...request, timing: 77 as Timing }),
      () => host.sessions.updateQueue({ sessionId: session.id, requestId: "R", action: 77 as QueueAction }),
    ]) {
      const { rawMessage } = await expectCode(call(), "invalid_argument");
      expectThat(
        /77|mode|timing|action/i.test(rawMessage),
        "an error message that names the field or the value",
        formatValue(rawMessage),
      );
    }
    await expectRefusal(session.getMessage({ id: "A" }), "message_not_found");
  }),

  defineCase("call/unknown-binary-field", { covers: ["CALL-6"], live: true }, async ({ host, session }) => {
    if ((host.fixture.target.protocol ?? "connect-json") === "connect-json")
      throw new SkipError("not_applicable", "The case requires a binary protocol (--protocol).");
    const $unknown = [{ no: 77, wireType: 0, data: Uint8Array.of(1) }];
    const { request } = session.createDraft("A");
    const content = request.content.map((part) => ({ ...part, $unknown }));
    for (const fields of [{ $unknown }, { content }]) {
      const { rawMessage } = await expectCode(
        host.sessions.sendMessage(create(SendMessageRequestSchema, { ...request, ...fields })),
        "invalid_argument",
      );
      expectThat(rawMessage.includes("77"), "an error message that names field 77", formatValue(rawMessage));
    }
  }),

  defineCase("call/unknown-agent", { covers: ["CALL-8"], live: true }, async ({ host }) => {
    const [agentId, sessionId] = ["no-such-agent", host.generateSessionId()];
    await expectRefusal(host.agents.getCapabilities({ agentId }), "agent_not_found");
    await expectRefusal(host.sessions.createSession({ sessionId, agentId }), "agent_not_found");
    await expectRefusal(host.sessions.getSession({ sessionId }), "session_not_found");
    if (host.hasFeature("agent_settings"))
      await expectRefusal(host.agents.updateAgent({ agentId }), "agent_not_found");
  }),

  defineCase("call/unknown-session", { covers: ["CALL-8", "CALL-4"], live: true }, async ({ host }) => {
    const sessionId = host.generateSessionId();
    for (const { path, body, feature, send } of getSampleCalls(host, sessionId)) {
      if (!("sessionId" in body) || path.endsWith("CreateSession") || (feature && !host.hasFeature(feature)))
        continue;
      await expectRefusal(send(host), "session_not_found");
    }
    await expectRefusal(host.sessions.getSession({ sessionId }), "session_not_found");
  }),

  defineCase("call/unknown-message", { covers: ["CALL-8"], live: true }, async ({ host, session }) => {
    const unknownMessage = { id: "no-such-message" };
    await expectRefusal(session.getMessage(unknownMessage), "message_not_found");
    await expectRefusal(
      session.openTurnStream("messageId", unknownMessage).waitForEnd(),
      "message_not_found",
    );
    if (host.hasFeature("queue_editing"))
      await expectRefusal(session.updateMessage(unknownMessage, change.hold()), "message_not_found");
  }),

  defineCase("call/unknown-turn", { covers: ["CALL-8", "SESSION-3"] }, async ({ host, session }) => {
    const foreignTurn = await (await host.openSession()).start();
    for (const isBusy of [false, true]) {
      if (isBusy) await session.start();
      // Turn ids may be per-session counters, so another session's id is certain to be unknown only before
      // this session's first turn.
      for (const turn of [{ id: "no-such-turn" }, ...(isBusy ? [] : [foreignTurn])]) {
        await session.expectNoChange(async () => {
          await expectRefusal(session.steer("A", { turn }), "turn_not_found");
          await expectRefusal(session.send("A", { turn }), "turn_not_found");
          await expectRefusal(session.stop(turn), "turn_not_found");
          await expectRefusal(session.openTurnStream("turnId", turn).waitForEnd(), "turn_not_found");
          if (host.hasFeature("interrupt"))
            await expectRefusal(session.interrupt("A", { turn }), "turn_not_found");
        });
      }
    }
    if (host.hasFeature("queue_editing"))
      await expectRefusal(
        session.updateMessage(await session.send("B"), change.mode("STEER", { turnId: "no-such-turn" })),
        "turn_not_found",
      );
  }),

  defineCase(
    "call/unknown-approval",
    { covers: ["CALL-8", "CALL-1"], needs: ["approvals"], live: true },
    async ({ session }) => {
      await expectRefusal(session.answerApproval({ id: "no-such-approval" }, true), "approval_not_found");
    },
  ),
];
