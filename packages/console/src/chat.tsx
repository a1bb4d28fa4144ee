import type { SessionHandle, SessionSnapshot } from "@midturn/sdk-client";
import { describeTurn } from "@midturn/sdk-client/labels";
import { useSession } from "@midturn/sdk-client/react";
import { type ReactNode, useState } from "react";
import { AgentDialog } from "./agent-dialog.js";
import type { AgentListState } from "./agents.js";
import { Announcer } from "./announcer.js";
import { ComposerPanel } from "./dock.js";
import { SessionDialog } from "./sessions/session-dialog.js";
import { getSessionTitle, useAutomaticTitle } from "./sessions/titles.js";
import { Transcript } from "./transcript/transcript.js";
import { Button } from "./ui/button.js";
import { Icon } from "./ui/icon.js";
import type { Panes } from "./ui/panes.js";
import { Badge } from "./ui/status.js";
import { Welcome } from "./welcome.js";

interface ChatProps {
  session: SessionHandle;
  agents: AgentListState;
  panes: Panes;
  onDeleted(id: string): void;
}

/** One session's transcript, queue and composer. */
export function Chat({ session, agents, panes, onDeleted }: ChatProps): ReactNode {
  const view = useSession(session);
  const [dialog, setDialog] = useState<"agent" | "session">();
  const closeDialog = () => setDialog(undefined);
  const agent = agents.list.find(({ id }) => id === view.session?.agentId);
  useAutomaticTitle(session, view);

  return (
    <main className="chat">
      <div className="bar">
        <Button
          id="open-sessions"
          className="phone-only"
          icon="menu"
          label="Sessions"
          onClick={panes.showSessions}
        />
        <h1 className="clip">
          <bdi>{view.session ? getSessionTitle(view.session) : "Session"}</bdi>
        </h1>
        {view.session && <Button icon="edit" label="Rename or delete" onClick={() => setDialog("session")} />}
        <span className="grow">{view.turn && <Badge status={describeTurn(view.turn)} />}</span>
        {agent && (
          <Button icon="settings" label={`Agent settings: ${agent.id}`} onClick={() => setDialog("agent")}>
            <span className="clip wide-only">{agent.id}</span>
          </Button>
        )}
        <Button
          id="open-inspector"
          icon="inspector"
          label="Inspector"
          aria-pressed={panes.isInspecting}
          onClick={panes.toggleInspector}
        >
          <span className="wide-only">Inspector</span>
        </Button>
      </div>
      <ConnectionAlert view={view} session={session} />
      {view.session && view.transcript.length === 0 && !view.turn ? (
        <Welcome session={session} agent={agent} />
      ) : (
        <Transcript session={session} view={view} />
      )}
      <ComposerPanel session={session} view={view} agent={agent} />
      <Announcer view={view} />
      {dialog === "agent" && agent && <AgentDialog agent={agent} agents={agents} onClose={closeDialog} />}
      {dialog === "session" && view.session && (
        <SessionDialog handle={session} session={view.session} onClose={closeDialog} onDeleted={onDeleted} />
      )}
    </main>
  );
}

function ConnectionAlert({ view, session }: { view: SessionSnapshot; session: SessionHandle }) {
  const { connection, error } = view;
  if (connection !== "reconnecting" && connection !== "failed") return null;
  const hasFailed = connection === "failed";
  return (
    <div className={`notice tone-${hasFailed ? "error" : "attention"}`} role="alert">
      <Icon name="alert" />
      <span>
        {hasFailed
          ? error?.message
          : "The host can't be reached. Your messages are sent after it reconnects."}
      </span>
      <Button onClick={session.view.reconnect}>Try now</Button>
    </div>
  );
}
