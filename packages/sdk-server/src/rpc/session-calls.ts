import type { SessionService } from "@midturn/protocol";
import { estimateEntryBytes, estimateMessageBytes, estimateStepBytes } from "../size-estimates.js";
import { deleteCorruptSession } from "../store/delete-corrupt-session.js";
import { isCorruptionError } from "../store/errors.js";
import { formatCursor } from "../streams/cursor.js";
import type { Backend } from "./backend.js";
import type { ServiceHandlers } from "./call.js";
import { createSession } from "./create-session.js";
import { readSessionsPage, readTranscriptPage } from "./paging.js";

type SessionHandlers = Pick<
  ServiceHandlers<typeof SessionService>,
  "createSession" | "getSession" | "listSessions" | "updateSession" | "deleteSession"
>;

/** Creates the `SessionService` handlers that create, read, update and delete sessions. */
export function createSessionHandlers(backend: Backend): SessionHandlers {
  const { sessions } = backend;
  const { agents, store } = sessions;
  return {
    createSession: (request, access) => createSession(backend, request, access),

    async getSession(request, access) {
      const { state, page } = await access.readTranscript(request.sessionId, async (state) => ({
        state,
        page: await readTranscriptPage(store, state, request),
      }));
      const { session, turn, queue, lastEvent, sequence } = state;
      const { capabilities } = agents.getOrPlaceholder(session.agentId);
      const sizes = [...queue.map(estimateMessageBytes), ...page.transcript.map(estimateEntryBytes)];
      access.reserveBytes(sizes.reduce((sum, size) => sum + size, estimateStepBytes(turn?.step)));
      return {
        session,
        capabilities,
        turn,
        queue,
        ...page,
        cursor: formatCursor(state, lastEvent),
        sequence,
      };
    },

    listSessions: (request, access) => readSessionsPage(sessions, access, request),

    async updateSession({ sessionId, metadata }, access) {
      const { caller, submit } = await access.open(sessionId, "manage");
      const { state } = await submit((batch) => batch.apply({ type: "setMetadata", caller, metadata }));
      return { session: state.session };
    },

    async deleteSession({ sessionId }, access) {
      const { key, submit } = await access.open(sessionId, "manage").catch(async (error) => {
        // `open` reports corruption only to the session's owner.
        if (!isCorruptionError(error)) throw error;
        await deleteCorruptSession(store, { tenant: access.tenant, sessionId }, access.principal.sender);
        return access.open(sessionId, "manage");
      });
      await submit(async (batch) => batch.deleteSession());
      await sessions.eraser.erase(key);
      return {};
    },
  };
}
