import type { SessionService } from "@midturn/protocol";
import { checkLimit } from "../rules/content.js";
import { generateSessionFrames } from "../streams/session-frames.js";
import { generateSummaryFrames } from "../streams/summary-frames.js";
import { generateTurnFrames } from "../streams/turn-frames.js";
import type { Backend } from "./backend.js";
import type { ServiceHandlers } from "./call.js";
import { getErrorCode } from "./errors.js";
import { readSessionsPage } from "./paging.js";

type StreamHandlers = Pick<
  ServiceHandlers<typeof SessionService>,
  "streamTurn" | "streamSessions" | "watchSessions"
>;

/** Creates the streaming `SessionService` handlers. */
export function createStreamHandlers({ sessions, limits }: Backend): StreamHandlers {
  return {
    async *streamTurn({ sessionId, target, cursor }, access, stream) {
      const { key, state } = await access.open(sessionId, "read");
      yield* generateTurnFrames(
        sessions,
        { key, state, target, cursor, recheck: access.createRecheck(state.session) },
        stream,
      );
    },

    streamSessions({ sessions: cursors }, access, stream) {
      checkLimit(
        "maxSessionsPerStream",
        limits.maxSessionsPerStream,
        cursors.length,
        "sessions in the stream",
      );
      async function openSession(sessionId: string) {
        const { state } = await access.open(sessionId, "read");
        return { state, recheck: access.createRecheck(state.session) };
      }
      const query = { tenant: access.tenant, cursors, open: openSession, getErrorCode };
      return generateSessionFrames(sessions, query, stream);
    },

    watchSessions(request, access, stream) {
      const readFirstPage = () => readSessionsPage(sessions, access, request);
      return generateSummaryFrames(
        sessions,
        { tenant: access.tenant, readFirstPage, mayRead: (session) => access.mayRead(session) },
        stream,
      );
    },
  };
}
