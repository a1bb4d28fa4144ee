import { SessionSchema, SessionStatus, type TranscriptEntry, TranscriptEntrySchema } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectProtosEqual } from "../invariants/reads.js";
import { expectEqual, expectMessage, expectRefusal, expectThat } from "../kit/expect.js";
import type { TestSession } from "../kit/session.js";
import { SkipError } from "../kit/skip.js";

async function readTranscriptPages(
  session: TestSession,
  pageSize: number,
  afterFirstPage?: () => Promise<unknown>,
): Promise<TranscriptEntry[]> {
  const entries: TranscriptEntry[] = [];
  let pageToken = "";
  do {
    const page = await session.caller.sessions.getSession({ sessionId: session.id, pageSize, pageToken });
    const { length } = page.transcript;
    expectThat(
      length > 0 && length <= (pageSize || 100),
      `1 to ${pageSize || 100} entries in a page`,
      `${length}`,
    );
    expectThat(entries.length < 500, "pagination to end", "more than 500 entries");
    if (entries.length === 0) await afterFirstPage?.();
    entries.unshift(...page.transcript);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return entries;
}

/** Session creation, transcript pagination and isolation between sessions. */
export const sessionCases: HostCase[] = [
  defineCase("session/create", { covers: ["SESSION-1", "AUTH-2"], live: true }, async ({ host }) => {
    const metadata = { title: "Tidy <the> tickets", "ключ 🗝": "" };
    const session = await host.openSession({ metadata });
    const { status, waitingCount, owner, agentId, createTime, updateTime } = session.created;
    expectEqual({ ...session.created.metadata }, metadata, "the metadata");
    expectEqual(
      [status, waitingCount, updateTime],
      [SessionStatus.IDLE, 0, createTime],
      "status, waiting_count and update_time",
    );
    expectThat(
      owner && agentId && createTime > 0,
      "an owner, an agent_id and a create_time",
      "an unset field",
    );
    expectEqual(agentId, host.agentId || agentId, "the agent");
    expectEqual((await session.takeSnapshot()).sequence, 0, "the number of events");
    expectMessage((await session.send("A")).ack, { sender: owner });
  }),

  defineCase("session/create-again-changes-nothing", { covers: ["SESSION-1"] }, async ({ host, session }) => {
    await session.start();
    await session.send("A");
    const { session: currentSession } = await session.takeSnapshot();
    for (const agentId of ["", session.created.agentId]) {
      const retryResponse = await session.expectNoChange(() =>
        host.sessions.createSession({ sessionId: session.id, agentId, metadata: { late: "yes" } }),
      );
      const normalizedSessions = [retryResponse.session, currentSession].map(
        (info) => info && { ...info, updateTime: 0 },
      );
      expectProtosEqual(
        SessionSchema,
        normalizedSessions.slice(0, 1),
        normalizedSessions.slice(1),
        "the existing session",
      );
    }
  }),

  defineCase("session/create-race", { covers: ["SESSION-1"], live: true }, async ({ host }) => {
    const request = { sessionId: host.generateSessionId(), agentId: host.agentId };
    const responses = await Promise.all(
      ["a", "b", "c", "d"].map((by) => host.sessions.createSession({ ...request, metadata: { by } })),
    );
    const sessions = responses.map(({ session }) => session);
    expectProtosEqual(
      SessionSchema,
      sessions,
      sessions.map(() => sessions[0]),
      "the same session in every response",
    );
  }),

  defineCase(
    "session/another-agent-conflicts",
    { covers: ["SESSION-1"], needs: ["agent_settings"], live: true },
    async ({ host, session }) => {
      const otherAgent = (await host.agents.listAgents({})).agents.find(
        ({ id }) => id !== session.created.agentId,
      );
      if (!otherAgent) throw new SkipError("not_applicable", "The host has only one agent.");
      await expectRefusal(
        host.sessions.createSession({ sessionId: session.id, agentId: otherAgent.id }),
        "session_conflict",
      );
      const { session: created } = await host.sessions.createSession({
        sessionId: host.generateSessionId(),
        agentId: otherAgent.id,
      });
      expectEqual(created?.agentId, otherAgent.id, "the agent_id of the new session");
    },
  ),

  defineCase("session/transcript-pages", { covers: ["SESSION-2"], live: true }, async ({ session }) => {
    await session.runTurn();
    await session.runTurn();
    const { transcript } = session.log.state;
    for (const pageSize of [1, 2, 4, transcript.length])
      expectProtosEqual(
        TranscriptEntrySchema,
        await readTranscriptPages(session, pageSize),
        transcript,
        `the transcript entry, with page_size ${pageSize}`,
      );
  }),

  defineCase("session/pages-hold-still", { covers: ["SESSION-2"] }, async ({ session }) => {
    await session.runTurn();
    const { transcript } = session.log.state;
    expectProtosEqual(
      TranscriptEntrySchema,
      await readTranscriptPages(session, 1, () => session.runTurn()),
      transcript,
      "the transcript entry, unaffected by a turn added during pagination",
    );
  }),

  defineCase(
    "session/default-page-size",
    { covers: ["SESSION-2"], slow: true },
    async ({ host, session }) => {
      const endedTurn = await session.runTurn();
      const batchSize = Math.min((host.capabilities.limits?.maxQueueDepth || 100) - 2, 34);
      for (let round = 1; session.log.state.transcript.length <= 100; round++) {
        await session.start();
        // Steers that fall back open the next turn together, which is the fastest way to add many entries.
        await Promise.all(
          Array.from({ length: batchSize }, (_, index) =>
            session.steer(`S${round}x${index}`, { turn: endedTurn }),
          ),
        );
        await session.runUntilIdle();
      }
      expectProtosEqual(
        TranscriptEntrySchema,
        await readTranscriptPages(session, 0),
        session.log.state.transcript,
        "the transcript entry, with the default page_size",
      );
    },
  ),

  defineCase("session/ids-are-per-session", { covers: ["SESSION-3"] }, async ({ host, session }) => {
    const otherSession = await host.openSession();
    await Promise.all([session.start(), otherSession.start()]);
    const [message, otherMessage] = [await session.send("A"), await otherSession.send("A")];
    await session.updateQueue("HOLD", "R");
    await otherSession.expectStored(otherMessage, { state: "QUEUED" });
    await otherSession.updateQueue("CLEAR", "R");
    await otherSession.expectStored(otherMessage, { state: "WITHDRAWN" });
    await session.expectStored(message, { state: "HELD" });

    await otherSession.withdraw({ id: "B" });
    expectMessage((await session.send("B")).ack, { state: "QUEUED" });
  }),

  defineCase("session/turns-run-side-by-side", { covers: ["SESSION-3"] }, async ({ host, session }) => {
    const [turn, otherSession] = [await session.start(), await host.openSession()];
    const [queued, steer] = [await session.send("Q"), await session.steer("S")];
    await otherSession.runTurn();
    await otherSession.stop(await otherSession.start());
    await otherSession.runUntilIdle();

    expectThat(
      !session.log.state.turn?.stopping && session.log.state.turn?.id === turn.id,
      "a stop in another session not to affect this turn",
    );
    await session.runUntilIdle();
    session.expectDelivered(steer, queued);
  }),
];
