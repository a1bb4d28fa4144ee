import { type Agent, type Session, SessionStatus } from "@midturn/sdk-client";
import type { StatusLabel } from "@midturn/sdk-client/labels";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { formatTime } from "../ui/format.js";
import { Badge, ErrorAlert } from "../ui/status.js";
import { toggleTheme } from "../ui/theme.js";
import { useAction } from "../ui/use-action.js";
import { getSessionUrl } from "../url-fragment.js";
import type { SessionListState } from "./subscriptions.js";
import { getSessionTitle } from "./titles.js";

interface SidebarProps {
  list: SessionListState;
  agents: readonly Agent[];
  currentId: string | undefined;
  error: Error | undefined;
  /** Whether the sidebar replaces the chat pane, as on a narrow screen. */
  isOnlyPane: boolean;
  onCreate(agentId: string | undefined): void;
  onShowChat(): void;
  onSignOut(): void;
}

const badgesByStatus: Partial<Record<SessionStatus, Pick<StatusLabel, "label" | "tone">>> = {
  [SessionStatus.RUNNING]: { label: "working", tone: "active" },
  [SessionStatus.AWAITING_APPROVAL]: { label: "needs approval", tone: "attention" },
  [SessionStatus.STOPPING]: { label: "stopping", tone: "attention" },
};

/** The session list, with each session's status. */
export function Sidebar({
  list,
  agents,
  currentId,
  error,
  isOnlyPane,
  onCreate,
  onShowChat,
  onSignOut,
}: SidebarProps): ReactNode {
  const [agentId, setAgentId] = useState<string>();
  const [runAction, pagingError] = useAction();
  const [Pane, Title] = isOnlyPane ? (["main", "h1"] as const) : (["nav", "span"] as const);
  return (
    <Pane className="sidebar" aria-label="Sessions">
      <div className="bar">
        <img src="icon.svg" alt="" width="24" height="24" />
        <Title className="brand grow">Midturn</Title>
        <Button
          id="close-sessions"
          className="phone-only"
          icon="close"
          label="Back to the chat"
          onClick={onShowChat}
        />
      </div>
      <div className="new-session">
        <Button icon="plus" variant="outline" onClick={() => onCreate(agentId)}>
          New session
        </Button>
        {agents.length > 1 && (
          <select aria-label="Agent for a new session" onChange={({ target }) => setAgentId(target.value)}>
            {agents.map(({ id }) => (
              <option key={id} value={id}>
                {id}
              </option>
            ))}
          </select>
        )}
        <ErrorAlert error={error ?? pagingError} />
      </div>
      <ul className="sessions">
        {list.sessions.map((session) => (
          <li key={session.id}>
            <a
              href={getSessionUrl(session.id)}
              aria-current={session.id === currentId && "page"}
              onClick={onShowChat}
            >
              <SessionSummary session={session} />
            </a>
          </li>
        ))}
        {list.hasMore && (
          <li>
            <Button onClick={() => runAction(list.loadMore)}>Show older sessions</Button>
          </li>
        )}
      </ul>
      <div className="bar">
        <span className={`connection grow tone-${list.isLive ? "done" : "attention"}`}>
          {list.isLive ? "Connected" : "Connecting…"}
        </span>
        <Button icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
        <Button icon="signOut" label="Sign out" onClick={onSignOut} />
      </div>
    </Pane>
  );
}

function SessionSummary({ session }: { session: Session }) {
  const needsInput = session.awaitingInput && session.status === SessionStatus.RUNNING;
  const badge = needsInput
    ? ({ label: "needs input", tone: "attention" } as const)
    : badgesByStatus[session.status];
  return (
    <>
      <bdi className="clip">{getSessionTitle(session)}</bdi>
      <span className="session-facts">
        {badge ? (
          <Badge status={badge} />
        ) : (
          <span className="clip">{`${session.agentId} · ${formatTime(session.updateTime)}`}</span>
        )}
        {session.waitingCount > 0 && <span>{session.waitingCount} waiting</span>}
      </span>
    </>
  );
}
