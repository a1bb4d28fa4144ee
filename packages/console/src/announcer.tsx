import { type SessionSnapshot, type TranscriptEntry, textOf } from "@midturn/sdk-client";
import { describeInputRequest, describeMessage, describeTurnEnd } from "@midturn/sdk-client/labels";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { truncateText } from "./ui/format.js";

const MAX_ANNOUNCEMENTS = 10;

/** A live region for screen readers. It announces finished steps, not individual deltas. */
export function Announcer({ view }: { view: SessionSnapshot }): ReactNode {
  const [announcements, setAnnouncements] = useState<readonly { key: number; text: string }[]>([]);
  const previousView = useRef(view);

  useEffect(() => {
    const text = previousView.current.session ? describeChanges(previousView.current, view).join(" ") : "";
    previousView.current = view;
    if (text)
      setAnnouncements((previousAnnouncements) => [
        ...previousAnnouncements.slice(-MAX_ANNOUNCEMENTS),
        { key: (previousAnnouncements.at(-1)?.key ?? 0) + 1, text },
      ]);
  }, [view]);

  return (
    <div className="visually-hidden" role="log" aria-label="Announcements">
      {announcements.map(({ key, text }) => (
        <p key={key}>{text}</p>
      ))}
    </div>
  );
}

function describeChanges(previous: SessionSnapshot, current: SessionSnapshot): string[] {
  const entries = current.transcript === previous.transcript ? [] : current.transcript;
  const previousStatesById = new Map(
    current.queue === previous.queue ? [] : previous.queue.map(({ id, state }) => [id, state]),
  );
  const messages = current.queue === previous.queue ? [] : current.queue;
  return [
    ...entries
      .filter(({ sequence }) => sequence > previous.sequence)
      .slice(-MAX_ANNOUNCEMENTS)
      .map(describeEntry),
    ...messages
      .filter(({ id, state }) => previousStatesById.get(id) !== state)
      .slice(-MAX_ANNOUNCEMENTS)
      .map(
        (message) =>
          `“${truncateText(textOf(message), 40)}”: ${describeMessage(message, current.turn).text}.`,
      ),
    ...current.approvals
      .filter(({ id }) => !previous.approvals.some((other) => other.id === id))
      .map(({ call }) => `${call?.name} needs your approval.`),
    ...current.inputRequests
      .filter(({ id }) => !previous.inputRequests.some((other) => other.id === id))
      .map((request) => `The agent needs input: ${truncateText(describeInputRequest(request), 1000)}`),
  ].filter(Boolean);
}

function describeEntry({ entry }: TranscriptEntry): string {
  if (entry.case === "message") return `“${truncateText(textOf(entry.value), 40)}”: delivered.`;
  if (entry.case === "step") return truncateText(textOf(entry.value), 1000);
  if (entry.case === "contextCompacted") return "Context compacted.";
  return entry.case === "turnEnded" ? `Turn ${describeTurnEnd(entry.value).text}.` : "";
}
