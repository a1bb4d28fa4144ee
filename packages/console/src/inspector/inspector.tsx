import type { Client, SessionHandle } from "@midturn/sdk-client";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { EventList } from "./event-list.js";
import { Timeline } from "./timeline.js";
import { MAX_EVENTS, useEvents } from "./use-events.js";

interface InspectorProps {
  client: Client;
  session: SessionHandle;
  /** Whether the inspector replaces the chat pane, as on a narrow screen. */
  isOnlyPane: boolean;
  onClose(): void;
}

/** A developer view of a session's protocol events. */
export function Inspector({ client, session, isOnlyPane, onClose }: InspectorProps): ReactNode {
  const events = useEvents(client, session);
  const [tab, setTab] = useState<"Timeline" | "Events">("Timeline");
  const [Pane, Title] = isOnlyPane ? (["main", "h1"] as const) : (["aside", "h2"] as const);
  return (
    <Pane className="inspector" aria-labelledby="inspector-title">
      <div className="bar">
        <Title id="inspector-title" className="grow">
          Inspector
        </Title>
        <div className="switch">
          {(["Timeline", "Events"] as const).map((name) => (
            <Button key={name} aria-pressed={tab === name} onClick={() => setTab(name)}>
              {name}
            </Button>
          ))}
        </div>
        <Button id="close-inspector" icon="close" label="Close the inspector" onClick={onClose} />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <section className="inspector-body" aria-label={tab} tabIndex={0}>
        {tab === "Timeline" ? <Timeline events={events} /> : <EventList events={events} />}
        {events.length === MAX_EVENTS && (
          <p className="small">It keeps the latest {MAX_EVENTS.toLocaleString("en")} events.</p>
        )}
      </section>
    </Pane>
  );
}
