import { type Session, SessionSchema, SessionStatus } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectProtosEqual } from "../invariants/reads.js";
import { expectEqual, expectIds, expectRefusal, expectThat, getIds } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { getSampleCalls } from "./sample-calls.js";

const needs = ["session_management"] as const;

/** Lists sessions, newest first, until `shouldStop` returns true or the last page is reached. */
export async function listSessions(
  caller: Pick<TestHost, "sessions">,
  pageSize: number,
  shouldStop: (sessions: Session[]) => boolean = () => false,
): Promise<Session[]> {
  const sessions: Session[] = [];
  let pageToken = "";
  do {
    const page = await caller.sessions.listSessions({ pageSize, pageToken });
    expectThat(
      page.sessions.length <= (pageSize || 100),
      `at most ${pageSize || 100} sessions in a page`,
      `${page.sessions.length}`,
    );
    sessions.push(...page.sessions);
    expectThat(
      new Set(getIds(sessions)).size === sessions.length,
      "each session once across the pages",
      "a duplicate session",
    );
    expectThat(
      page.sessions.length > 0 || !page.nextPageToken,
      "sessions in every page but the last",
      "an empty page",
    );
    pageToken = page.nextPageToken;
  } while (pageToken && !shouldStop(sessions));
  return sessions;
}

/** Listing, watching, updating and deleting sessions. */
export const sessionManagementCases: HostCase[] = [
  defineCase(
    "manage/list-newest-first",
    { covers: ["SESSION-4"], needs, exclusive: true, live: true },
    async ({ host, session }) => {
      const [secondSession, deletedSession, thirdSession] = [
        await host.openSession(),
        await host.openSession(),
        await host.openSession(),
      ];
      deletedSession.log.unsubscribe();
      await host.sessions.deleteSession({ sessionId: deletedSession.id });
      await host.sessions.updateSession({ sessionId: session.id, metadata: { changed: "last" } });
      const createdIds = getIds([session, secondSession, deletedSession, thirdSession]);

      // Sessions created during pagination must not cause another session to appear in two pages.
      const includesOldestSession = (sessions: Session[]) => getIds(sessions).includes(session.id);
      const [listedSessions] = await Promise.all([
        listSessions(host, 1, includesOldestSession),
        host.openSession(),
        host.openSession(),
      ]);
      expectIds(
        listedSessions.filter(({ id }) => createdIds.includes(id)),
        [thirdSession, secondSession, session],
        "the sessions",
      );
      const allSessions = await listSessions(host, 0);
      const currentSession = (await session.takeSnapshot()).session;
      expectProtosEqual(
        SessionSchema,
        allSessions.filter(({ id }) => id === session.id),
        [currentSession],
        "the current session",
      );
    },
  ),

  defineCase(
    "manage/watch-begins-with-a-page",
    { covers: ["SESSION-4"], needs, exclusive: true, live: true },
    async ({ host }) => {
      await host.openSession();
      await host.openSession();
      const firstFrame = await host
        .openStream((options) => host.sessions.watchSessions({ pageSize: 2 }, options))
        .waitForFrame("a first frame");
      const listedSessions = await listSessions(host, 1, (sessions) => sessions.length > 2);
      expectThat(
        firstFrame.sessions.length > 0 && firstFrame.sessions.length <= 2,
        "1 or 2 sessions",
        `${firstFrame.sessions.length}`,
      );
      expectIds(firstFrame.sessions, listedSessions.slice(0, firstFrame.sessions.length), "the first page");
      const nextPage = await host.sessions.listSessions({ pageSize: 1, pageToken: firstFrame.nextPageToken });
      expectIds(
        nextPage.sessions,
        listedSessions.slice(firstFrame.sessions.length).slice(0, 1),
        "the page for its next_page_token",
      );
    },
  ),

  defineCase(
    "manage/watch-tells-of-changes",
    { covers: ["SESSION-4"], needs, exclusive: true },
    async ({ host, session }) => {
      await host.openSession();
      const watchStream = host.openStream((options) => host.sessions.watchSessions({ pageSize: 1 }, options));
      await watchStream.waitForFrame("a first frame");
      const waitForSessionUpdate = (label: string, id: string, predicate: (session: Session) => boolean) => {
        const getLatestSession = () =>
          watchStream.frames.flatMap(({ sessions }) => sessions).findLast((other) => other.id === id);
        return host.scope.waitUntil(`WatchSessions to report ${label}`, () =>
          [getLatestSession()].some((info) => info && predicate(info)),
        );
      };

      const createdSession = await host.openSession();
      await waitForSessionUpdate("a new session", createdSession.id, () => true);
      await session.start();
      await waitForSessionUpdate(
        "a running turn",
        session.id,
        ({ status }) => status === SessionStatus.RUNNING,
      );
      await session.send("A");
      await waitForSessionUpdate("a waiting message", session.id, ({ waitingCount }) => waitingCount === 1);
      await session.runUntilIdle();
      await waitForSessionUpdate(
        "the idle session",
        session.id,
        ({ status, waitingCount }) => status === SessionStatus.IDLE && waitingCount === 0,
      );
      await host.sessions.updateSession({ sessionId: session.id, metadata: { title: "new" } });
      await waitForSessionUpdate("new metadata", session.id, ({ metadata }) => metadata.title === "new");
      createdSession.log.unsubscribe();
      await host.sessions.deleteSession({ sessionId: createdSession.id });
      await watchStream.waitForFrame("the deleted session's id", ({ deletedSessionIds }) =>
        deletedSessionIds.includes(createdSession.id),
      );
    },
  ),

  defineCase("manage/update-replaces-metadata", { covers: ["SESSION-5"], needs }, async ({ host }) => {
    const session = await host.openSession({ metadata: { old: "gone", title: "old" } });
    const updates: Record<string, string>[] = [{ title: "idle" }, { title: "busy", more: "yes" }, {}];
    for (const metadata of updates) {
      const { session: updated } = await host.sessions.updateSession({ sessionId: session.id, metadata });
      expectEqual({ ...updated?.metadata }, metadata, "the metadata");
      if (!(await session.takeSnapshot()).turn) await session.start();
    }
    expectEqual(
      session.log.getEvents("sessionUpdated").map(({ value }) => ({ ...value.metadata })),
      updates,
      "a session_updated for each call",
    );
  }),

  defineCase(
    "manage/delete-aborts-the-work",
    { covers: ["SESSION-6"], needs },
    async ({ host, session, model }) => {
      const turn = await session.start();
      const queued = await session.send("Q");
      session.log.unsubscribe();
      await host.sessions.deleteSession({ sessionId: session.id });
      await turn.answer.aborted();

      await (await host.openSession()).runTurn();
      model.expectNeverSent(queued);
    },
  ),

  defineCase(
    "manage/delete-aborts-the-tool",
    { covers: ["SESSION-6"], needs: [...needs, "tools"] },
    async ({ host, session, model }) => {
      const { tool } = await session.startTurnHeldInTool();
      session.log.unsubscribe();
      await host.sessions.deleteSession({ sessionId: session.id });
      await host.scope.waitUntil("the tool to be aborted", () => tool.run?.isCancelled);
      await tool.release();

      await (await host.openSession()).runTurn();
      model.expectNeverSent(tool);
    },
  ),

  defineCase(
    "manage/delete-ends-streams",
    { covers: ["SESSION-6", "STREAM-5"], needs },
    async ({ host, session }) => {
      const [turn, otherSession] = [await session.start(), await host.openSession()];
      const sessionsReader = await host
        .openSessionsStream({ sessionId: session.id }, { sessionId: otherSession.id })
        .waitUntilCaughtUp();
      const turnReader = await session
        .openTurnStream("messageId", await session.send("Q"))
        .waitUntilCaughtUp();
      session.log.unsubscribe();
      await host.sessions.deleteSession({ sessionId: session.id });

      const { sessionId, error } = await sessionsReader.waitForFrame(
        "a frame with an error",
        ({ error }) => error,
      );
      expectEqual([sessionId, error?.reason], [session.id, "session_deleted"], "the error");
      await expectRefusal(turnReader.waitForEnd(), "session_deleted");
      await expectRefusal(session.openTurnStream("turnId", turn).waitForEnd(), "session_deleted");
      await otherSession.runTurn();
      await sessionsReader.waitForFrame(
        "more events for the other session",
        ({ sessionId, events }) => sessionId === otherSession.id && events.length > 0,
      );
    },
  ),

  defineCase(
    "manage/deleted-id-is-never-reused",
    { covers: ["SESSION-6", "SESSION-3"], needs, live: true },
    async ({ host, session }) => {
      const otherSession = await host.openSession();
      const [, otherTurn] = await Promise.all([session.runTurn(), otherSession.runTurn()]);
      session.log.unsubscribe();
      await host.sessions.deleteSession({ sessionId: session.id });

      for (const { path, body, feature, send } of getSampleCalls(host, session.id)) {
        if (path.endsWith("DeleteSession")) await send(host);
        else if ("sessionId" in body && (!feature || host.hasFeature(feature)))
          await expectRefusal(send(host), "session_deleted");
      }
      const { error } = await session.openStream().waitForFrame("a frame with an error");
      expectEqual(error?.reason, "session_deleted", "the stream's error");
      await otherSession.expectStored(otherTurn.openingMessage, { state: "DELIVERED" });
    },
  ),
];
