// The eleven core methods (CALL-1). Connect responds to all others with `unimplemented` (CAP-3).
import { AgentService, Mode, SessionService } from "@midturn/protocol";
import { admitMessage } from "./admit.js";
import { agentId, capabilities, sender } from "./agent.js";
import { updateQueue, withdrawMessage } from "./changes.js";
import { createRefusal, getOrThrow, refuseFeatures } from "./refusal.js";
import { Session } from "./session.js";
import { streamSessions, streamTurn } from "./streams.js";
import { startTurnIfDue, stopTurn } from "./turn.js";

/** Creates the Connect routes of a host that keeps its sessions in memory and calls `model`. */
export function createRoutes(model) {
  const sessions = new Map();
  const getSession = ({ sessionId }) => getOrThrow("session", sessions, sessionId);

  function checkAgent(id) {
    if (id && id !== agentId) throw createRefusal("agent_not_found", `There is no agent "${id}".`);
  }

  /** Applies a mutation to the request's session. It is synchronous, and therefore atomic. */
  function mutateSession(request, apply) {
    const session = getSession(request);
    return session.actAs(sender, () => {
      const result = apply(session, request);
      startTurnIfDue(session); // ORDER-2
      return result;
    });
  }

  // A response has each message's state after the whole mutation, which may have started a turn (ADMIT-1).
  const getMessage = (request, id = request.messageId) =>
    getOrThrow("message", getSession(request).messages, id);

  function sendMessage(request) {
    mutateSession(request, admitMessage);
    return { message: getMessage(request) };
  }

  return (router) => {
    router.service(AgentService, {
      getCapabilities(request) {
        checkAgent(request.agentId);
        return { capabilities };
      },
    });

    router.service(SessionService, {
      createSession(request) {
        const { sessionId, metadata } = request;
        checkAgent(request.agentId);
        const importsHistory = request.history.length > 0 || request.forkFrom;
        refuseFeatures([...request.requiredFeatures, ...(importsHistory ? ["history_import"] : [])]);
        if (!sessions.has(sessionId)) sessions.set(sessionId, new Session(sessionId, metadata, model));
        return { session: { ...getSession(request).state.session }, capabilities };
      },
      getSession: (request) => ({ ...getSession(request).createSnapshot(request), capabilities }),
      sendMessage,
      steer: (request) => sendMessage({ ...request, mode: Mode.STEER }),
      getMessage: (request) => ({ message: getMessage(request) }),
      withdrawMessage(request) {
        mutateSession(request, withdrawMessage);
        return { message: getMessage(request) };
      },
      updateQueue: (request) => ({
        messages: mutateSession(request, updateQueue).map((id) => getMessage(request, id)),
      }),
      stopTurn: (request) => mutateSession(request, stopTurn),
      streamTurn: (request, { signal }) => streamTurn(getSession(request), request, signal),
      streamSessions: (request, { signal }) => streamSessions(getSession, request, signal),
    });
  };
}
