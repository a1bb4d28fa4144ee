import { type Client, Code, SessionStatus } from "@midturn/sdk-client";
import { resumeUnsent } from "@midturn/sdk-client/react";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { useAgents } from "./agents.js";
import { Chat } from "./chat.js";
import { Inspector } from "./inspector/inspector.js";
import { Sidebar } from "./sessions/sidebar.js";
import { useRecentSessions, useSessions } from "./sessions/subscriptions.js";
import { createSession, getSessionTitle } from "./sessions/titles.js";
import { usePanes } from "./ui/panes.js";
import { ErrorAlert } from "./ui/status.js";
import { useAction } from "./ui/use-action.js";
import { getSessionUrl, replaceSessionUrl, useUrlFragment } from "./url-fragment.js";

interface AppProps {
  client: Client;
  onSignOut(reason?: Error): void;
}

/** The console's layout: the session list, the chat and the inspector. */
export function App({ client, onSignOut }: AppProps): ReactNode {
  const list = useSessions(client);
  const agents = useAgents(client, list.isLive);
  const panes = usePanes();
  const [runAction, error] = useAction();
  const id = useUrlFragment("session");
  const session = useMemo(() => (id ? client.session(id) : undefined), [client, id]);
  useRecentSessions(session);

  useEffect(() => void resumeUnsent(client), [client]);

  const isUnauthenticated = list.error?.code === Code.Unauthenticated;
  useEffect(() => {
    if (isUnauthenticated) onSignOut(new Error("The host no longer accepts the stored token."));
  }, [isUnauthenticated, onSignOut]);

  // Without a session in the URL, open the newest one, or create one.
  const isCreating = useRef(false);
  const newestSessionId = list.sessions[0]?.id;
  useEffect(() => {
    if (id || !list.isLive || isCreating.current) return;
    if (newestSessionId) return replaceSessionUrl(newestSessionId);
    isCreating.current = true;
    runAction(() =>
      createSession(client)
        .then(({ id }) => replaceSessionUrl(id))
        .finally(() => (isCreating.current = false)),
    );
  }, [client, runAction, id, list.isLive, newestSessionId]);

  // Navigate away only once the list excludes the deleted session, or it could be selected again.
  const [deletedId, setDeletedId] = useState<string>();
  const isDeleted = id !== undefined && id === deletedId && !list.sessions.some((other) => other.id === id);
  useEffect(() => {
    if (isDeleted) replaceSessionUrl();
  }, [isDeleted]);

  const currentSession = list.sessions.find((other) => other.id === id);
  const isAwaitingUser = list.sessions.some(
    ({ status, awaitingInput }) => awaitingInput || status === SessionStatus.AWAITING_APPROVAL,
  );

  function startSession(agentId: string | undefined) {
    runAction(async () => {
      location.hash = getSessionUrl((await createSession(client, agentId)).id);
      panes.showChat();
    });
  }

  return (
    <div className="app" data-active-pane={panes.activePane} data-inspecting={panes.isInspecting}>
      <title>{`${isAwaitingUser ? "● " : ""}${currentSession ? `${getSessionTitle(currentSession)} · ` : ""}Midturn`}</title>
      <button type="button" className="skip" onClick={() => document.getElementById("message-box")?.focus()}>
        Skip to the message box
      </button>
      <Sidebar
        list={list}
        agents={agents.list}
        currentId={id}
        error={error}
        isOnlyPane={panes.activePane === "sessions"}
        onCreate={startSession}
        onShowChat={panes.showChat}
        onSignOut={() => onSignOut()}
      />
      {session ? (
        <Chat key={session.id} session={session} agents={agents} panes={panes} onDeleted={setDeletedId} />
      ) : (
        <main className="chat loading">
          <h1 className="muted">Connecting…</h1>
          <ErrorAlert error={list.error ?? error} />
        </main>
      )}
      {session && panes.isInspecting && (
        <Inspector
          key={`inspector ${session.id}`}
          client={client}
          session={session}
          isOnlyPane={panes.activePane === "inspector"}
          onClose={panes.toggleInspector}
        />
      )}
    </div>
  );
}
