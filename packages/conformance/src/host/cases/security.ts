import { defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import {
  captureConnectError,
  expectCode,
  expectEqual,
  expectIds,
  expectMessage,
  expectRefusal,
  expectThat,
  getIds,
  getRefusalDetail,
} from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { change } from "../kit/session-client.js";
import { getSampleCalls } from "./sample-calls.js";
import { listSessions } from "./session-management.js";

const getSupportedCalls = (host: TestHost, sessionId: string) =>
  getSampleCalls(host, sessionId).filter(({ feature }) => !feature || host.hasFeature(feature));

function defineUnauthenticatedCase(
  id: string,
  corruptCredential: (credential: string) => string | undefined,
): HostCase {
  return defineCase(
    id,
    { covers: ["AUTH-1"], needs: ["credentials"], live: true },
    async ({ host, session }) => {
      const corruptedEntries = Object.entries(host.fixture.credentials).map(([name, value]) => [
        name,
        corruptCredential(value),
      ]);
      const headers = Object.fromEntries(corruptedEntries.filter(([, value]) => value !== undefined));
      const caller = host.withCredentials(headers);
      const sessionId = session.id;
      await session.expectNoChange(async () => {
        // Authentication comes first, even for requests that are invalid or refer to unknown ids.
        for (const { send } of getSupportedCalls(host, sessionId))
          await expectCode(send(caller), "unauthenticated");
        await expectCode(caller.sessions.sendMessage({}), "unauthenticated");
        await expectCode(session.withCaller(caller).openStream().waitForEnd(), "unauthenticated");
        await expectCode(
          session.withCaller(caller).openTurnStream("turnId", { id: "T" }).waitForEnd(),
          "unauthenticated",
        );
        if (host.hasFeature("session_management"))
          await expectCode(
            host.openStream((options) => caller.sessions.watchSessions({}, options)).waitForEnd(),
            "unauthenticated",
          );
        for (const body of ["{", '{"misspelt":1}']) {
          const { status } = await host.postJson("SessionService/SendMessage", body, headers);
          expectEqual(status, 401, `the status for the body ${body}`);
        }
      });
    },
  );
}

/** Authentication, authorization and input screening. */
export const securityCases: HostCase[] = [
  defineUnauthenticatedCase("auth/no-credentials", () => undefined),
  defineUnauthenticatedCase("auth/wrong-credentials", (credential) => `${credential}x`),
  defineUnauthenticatedCase("auth/part-of-the-credentials", (credential) => credential.slice(0, -1)),

  defineCase(
    "auth/sender-comes-from-credentials",
    { covers: ["AUTH-2"], live: true },
    async ({ host, session }) => {
      const metadata = { sender: "spoofed", owner: "spoofed", actor: "spoofed", tenant: "another" };
      const { owner } = session.created;
      const otherSession = await host.openSession({ metadata });
      expectEqual(otherSession.created.owner, owner, "the owner");
      expectMessage((await otherSession.send("A", { metadata })).ack, { sender: owner });
    },
  ),

  defineCase("auth/foreign-origin", { covers: ["AUTH-8"], live: true }, async ({ host }) => {
    const headers = { ...host.fixture.credentials, origin: "https://unexpected.invalid" };
    const { status } = await host.postJson("AgentService/GetCapabilities", {}, headers);
    expectThat(status >= 400, "a call from an unexpected Origin to be refused", `status ${status}`);
  }),

  defineCase(
    "auth/stranger-finds-no-session",
    { covers: ["AUTH-3", "AUTH-2"], needs: ["stranger token"], live: true },
    async ({ host, session }) => {
      const unauthorizedCaller = host.withBearerToken(host.fixture.target.strangerToken);
      await session.runTurn();
      await session.expectNoChange(async () => {
        for (const { path, body, send } of getSupportedCalls(host, session.id))
          if ("sessionId" in body && !path.endsWith("CreateSession"))
            await expectRefusal(send(unauthorizedCaller), "session_not_found");
        expectEqual(
          (await session.withCaller(unauthorizedCaller).openStream().waitForFrame("a first frame")).error
            ?.reason,
          "session_not_found",
          "the stream's error",
        );
        if (host.hasFeature("session_management"))
          expectThat(
            !getIds(await listSessions(unauthorizedCaller, 0)).includes(session.id),
            "ListSessions to omit the session for a sender without access",
          );

        // If the sender is in another tenant, the id is unused there, so CreateSession creates a new session.
        const error = await captureConnectError(
          unauthorizedCaller.sessions.createSession({ sessionId: session.id, agentId: host.agentId }),
        );
        if (error) expectEqual(getRefusalDetail(error)?.reason, "session_conflict", "the refusal reason");
        else
          expectEqual(
            (await unauthorizedCaller.sessions.getSession({ sessionId: session.id })).sequence,
            0,
            "the sequence of the other tenant's session",
          );
      });
    },
  ),

  defineCase(
    "auth/guest-cannot-steer",
    { covers: ["AUTH-4", "ORDER-3"], needs: ["guest token"] },
    async ({ host, session }) => {
      const guest = host.createGuestClient(session);
      const turn = await session.start();
      const queued = await session.send("Q");
      const guestMessages = [
        await guest.steer("S", { turn, fallback: host.hasFeature("interrupt") ? "INTERRUPT" : "QUEUE" }),
      ];
      if (host.hasFeature("interrupt")) guestMessages.push(await guest.interrupt("I"));
      await session.expectStored(guestMessages, {
        state: "QUEUED",
        group: "BACK",
        fallbackReason: "not_permitted",
      });
      await session.expectNoChange(() => expectRefusal(guest.stop(turn), "permission_denied"));
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      session.expectTurns([queued], ...guestMessages.map((message) => [message]));
    },
  ),

  defineCase(
    "auth/guest-cannot-approve",
    { covers: ["AUTH-4"], needs: ["guest token", "approvals", "approval tool"] },
    async ({ host, session }) => {
      const guest = host.createGuestClient(session);
      const { approval } = await session.startTurnHeldAtApproval();
      await session.expectNoChange(() =>
        expectRefusal(guest.answerApproval(approval, true), "permission_denied"),
      );
    },
  ),

  defineCase(
    "auth/guest-changes-only-their-own",
    { covers: ["AUTH-5", "AUTH-3", "ADMIT-3"], needs: ["guest token"] },
    async ({ host, session }) => {
      const caller = host.withBearerToken(host.fixture.target.guestToken);
      const guest = session.withCaller(caller);
      await session.start();
      const [ownerMessage, guestMessage] = [await session.send("A"), await guest.send("B")];
      await session.expectNoChange(async () => {
        const expectDenied = (call: Promise<unknown>) => expectRefusal(call, "permission_denied");
        await expectRefusal(guest.submit(ownerMessage), "message_conflict");
        await expectDenied(guest.withdraw(ownerMessage));
        if (host.hasFeature("session_management"))
          await expectDenied(caller.sessions.deleteSession({ sessionId: session.id }));
        if (host.hasFeature("agent_settings"))
          await expectDenied(caller.agents.updateAgent({ agentId: session.created.agentId }));
        if (!host.hasFeature("queue_editing")) return;
        for (const messageUpdate of [change.edit("new"), change.hold(), change.move(), change.mode("STEER")])
          await expectDenied(guest.updateMessage(ownerMessage, messageUpdate));
        await expectDenied(guest.updateMessage(guestMessage, change.move(ownerMessage)));
        await expectDenied(session.updateMessage(guestMessage, change.edit("new")));
      });
      expectIds(await guest.updateQueue("CLEAR"), [guestMessage], "the messages that the guest cleared");
    },
  ),

  defineCase(
    "auth/model-can-tell-senders-apart",
    { covers: ["AUTH-9"], needs: ["guest token"] },
    async ({ host, session, model }) => {
      await session.runTurn();
      const guestMessage = await host.createGuestClient(session).send("G");
      const exchange = await model.nextRequest();
      const { sender } = guestMessage.latest;
      expectThat(
        exchange.request.includes(sender),
        `a model request that names the sender ${formatValue(sender)}`,
        exchange.describe(),
      );
    },
  ),

  defineCase(
    "auth/screening-has-no-side-door",
    { covers: ["AUTH-6"], needs: ["screening"] },
    async ({ host, session, model }) => {
      const { rejectedText = "" } = host.fixture.target;
      const createContent = (text: string) => [text, rejectedText];
      await expectRefusal(session.send("A", { content: createContent }), "input_rejected");
      const turn = await session.start();
      const queued = await session.send("Q");
      await session.expectNoChange(async () => {
        for (const mode of [
          "QUEUE",
          "STEER",
          ...(host.hasFeature("interrupt") ? (["INTERRUPT"] as const) : []),
        ] as const)
          for (const target of [{}, { turn }])
            await expectRefusal(
              session.send("A", { mode, content: createContent, ...target }),
              "input_rejected",
            );
        if (host.hasFeature("queue_editing"))
          await expectRefusal(
            session.updateMessage(queued, change.edit(...createContent("new"))),
            "input_rejected",
          );
      });
      await session.runUntilIdle();
      expectThat(
        !model.exchanges.some(({ request }) => request.includes(rejectedText)),
        `no model request with ${formatValue(rejectedText)}`,
      );
    },
  ),
];
