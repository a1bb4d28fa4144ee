import {
  isDelta,
  MessageState,
  type SessionEvent,
  StepOutcome,
  ToolOutcome,
  TurnEndReason,
  textOf,
} from "@midturn/sdk-client";
import { toProtocolJson } from "@midturn/sdk-client/json";
import { describeInputRequest, describeMessage, describeProgress } from "@midturn/sdk-client/labels";
import { memo, type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { Disclosure, PreformattedText } from "../ui/disclosure.js";
import { truncateText } from "../ui/format.js";

const PAGE_SIZE = 100;

/** The session's events, newest first. Each expands to show its JSON. */
export function EventList({ events }: { events: readonly SessionEvent[] }): ReactNode {
  const [includesDeltas, setIncludesDeltas] = useState(false);
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  const filteredEvents = includesDeltas ? events : events.filter((event) => !isDelta(event));
  return (
    <>
      <label className="row small">
        <input
          type="checkbox"
          checked={includesDeltas}
          onChange={({ target }) => setIncludesDeltas(target.checked)}
        />
        Include text and reasoning deltas
      </label>
      <ol className="events" aria-label="Events">
        {filteredEvents
          .slice(-visibleCount)
          .reverse()
          .map((event) => (
            <EventRow key={event.sequence} event={event} />
          ))}
      </ol>
      {filteredEvents.length > visibleCount && (
        <Button onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>Show earlier events</Button>
      )}
    </>
  );
}

const EventRow = memo(({ event }: { event: SessionEvent }) => {
  const message = event.event.case === "queueStatus" && event.event.value.message;
  const summary = (
    <>
      <span className="sequence">{event.sequence}</span>
      <b className={message ? `tone-${describeMessage(message).tone}` : undefined}>
        {(event.event.case ?? "unknown").replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}
      </b>
      <span className="clip muted">{truncateText(summarizeEvent(event) ?? "", 80)}</span>
    </>
  );
  return (
    <li>
      <Disclosure className="event" summary={summary}>
        <EventJson event={event} />
      </Disclosure>
    </li>
  );
});

function EventJson({ event }: { event: SessionEvent }) {
  return <PreformattedText text={JSON.stringify(toProtocolJson(event), null, 2)} />;
}

function summarizeEvent({ event }: SessionEvent): string | undefined {
  switch (event.case) {
    case "queueStatus": {
      const { message } = event.value;
      return message && `${MessageState[message.state]} ${textOf(message)}`;
    }
    case "turnStopping":
    case "turnEnded":
      return TurnEndReason[event.value.reason];
    case "stepStarted":
      return `${event.value.number}`;
    case "stepEnded":
      return `${event.value.number} ${StepOutcome[event.value.outcome]} ${event.value.finishReason}`;
    case "contextCompacted":
      return event.value.summary;
    case "textDelta":
    case "reasoningDelta":
      return event.value.text;
    case "toolCall":
    case "custom":
      return event.value.name;
    case "toolResult":
      return ToolOutcome[event.value.outcome];
    case "approvalRequested":
      return event.value.call?.name;
    case "approvalResolved":
      return event.value.cancelled ? "cancelled" : event.value.approved ? "approved" : "denied";
    case "inputRequested":
      return describeInputRequest(event.value);
    case "inputResolved":
      return event.value.cancelled ? "cancelled" : event.value.declined ? "declined" : event.value.json;
    case "toolProgress":
      return describeProgress(event.value);
    default:
      return undefined;
  }
}
