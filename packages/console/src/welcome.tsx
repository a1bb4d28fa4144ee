import { type Agent, Feature, hasFeature, type SessionHandle, Steering } from "@midturn/sdk-client";
import type { ReactNode } from "react";
import { KeyboardShortcut, sendModes } from "./modes.js";
import { Button } from "./ui/button.js";
import { focusComposer } from "./ui/focus.js";
import { Icon } from "./ui/icon.js";

/** Whether `agent` is the scripted demo that `midturn serve` runs without a config. */
export function isDemoAgent(agent: Agent | undefined): boolean {
  return agent?.description.startsWith("A scripted demo") ?? false;
}

/** The empty state of a session, which explains the send modes. */
export function Welcome({ session, agent }: { session: SessionHandle; agent: Agent | undefined }): ReactNode {
  const capabilities = agent?.capabilities;
  const unsupportedNotes = {
    steer:
      capabilities?.steering === Steering.NONE &&
      "This agent can't be steered, so a steer goes to the front of the queue.",
    queue: false,
    interrupt:
      capabilities && !hasFeature(capabilities, Feature.INTERRUPT) && "This agent can't be interrupted.",
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls on a small screen
    <section className="welcome" aria-labelledby="welcome" tabIndex={0}>
      <h2 id="welcome">Keep typing while the agent works</h2>
      <p className="muted">Every message is stored, reaches the model once, and tells you where it is.</p>
      <ul>
        {sendModes.map(({ mode, title, help, icon, tone, keys }) => (
          <li key={mode} className={`tone-${tone}`}>
            <Icon name={icon} />
            <b>{title}</b>
            <span className="small">{unsupportedNotes[mode] || help}</span>
            <KeyboardShortcut keys={keys} />
          </li>
        ))}
      </ul>
      {isDemoAgent(agent) && (
        <Button
          variant="solid"
          icon="release"
          onClick={() => {
            session.send("Summarize this week's issues");
            focusComposer();
          }}
        >
          Run the demo
        </Button>
      )}
      {agent?.description && <p className="small">{agent.description}</p>}
    </section>
  );
}
