import {
  MessageState,
  Mode,
  type SessionHandle,
  type SessionSnapshot,
  type TranscriptEntry,
} from "@midturn/sdk-client";
import { describeTurn, describeWarning, findPreviousEntry } from "@midturn/sdk-client/labels";
import { usePageVisible } from "@midturn/sdk-client/react";
import { memo, type ReactNode, useEffect, useMemo, useState } from "react";
import { Button } from "../ui/button.js";
import { ErrorAlert, Status } from "../ui/status.js";
import { Entry, type EntryContext, StepOutput, UserMessageEntry } from "./entries.js";
import { InputRequestCard } from "./input-request.js";
import { useScrollback } from "./scrollback.js";

/** Entries that are memoized together, and whose layout the browser skips while they are off screen. */
interface SequenceGroup {
  readonly key: number;
  readonly entries: TranscriptEntry[];
}

const SEQUENCES_PER_GROUP = 256;

/** The conversation, in the order in which the model received it. */
export function Transcript({ session, view }: { session: SessionHandle; view: SessionSnapshot }): ReactNode {
  const { turn, queue, approvals, inputRequests } = view;
  const { entries, scroller, content, hasEarlier, isAtEnd, error, showEarlier, scrollToEnd } = useScrollback(
    session,
    view,
  );
  const context = { session, owner: view.session?.owner };
  const [warning, setWarning] = useState<Error>();
  const isVisible = usePageVisible();
  useEffect(() => {
    // A listener keeps the stream open, and a hidden tab must release its connection.
    if (!isVisible) return;
    return session.view.onEvent((event) => {
      const text = describeWarning(event);
      if (text || event.event.case === "turnStarted") setWarning(text ? new Error(text) : undefined);
    });
  }, [session, isVisible]);

  // A message that started the turn is rendered before the turn's output, even before its receipt arrives.
  const turnStartIndex = entries.findLastIndex(({ turnId }) => turnId !== turn?.id) + 1;
  const groups = useMemo(() => groupEntries(entries.slice(0, turnStartIndex)), [entries, turnStartIndex]);
  const turnEntries = entries.slice(turnStartIndex);
  const firstOutputIndex = turnEntries.findIndex(({ entry }) => entry.case === "step");
  const takenMessages = queue.filter(({ state }) => state === MessageState.PROCESSING);
  const renderTakenMessages = (isSteer: boolean) =>
    takenMessages
      .filter(({ id }) => isSteer !== turn?.messageIds.includes(id))
      .map((message) => (
        <UserMessageEntry
          key={message.id}
          {...context}
          message={message}
          isSteer={isSteer && message.mode !== Mode.CONTEXT}
        />
      ));
  const currentNodes = [...renderEntries(turnEntries, context)];
  currentNodes.splice(
    firstOutputIndex < 0 ? currentNodes.length : firstOutputIndex,
    0,
    ...renderTakenMessages(false),
  );

  return (
    <div className="transcript-frame">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <section ref={scroller} className="transcript" aria-label="Transcript" tabIndex={0}>
        <div ref={content} className="entries">
          {hasEarlier && (
            <Button className="earlier" onClick={showEarlier}>
              Show earlier messages
            </Button>
          )}
          <ErrorAlert error={error} />
          {groups.map(({ key, entries }, index) => (
            <EntryGroup key={key} {...context} entries={entries} isOffscreen={index < groups.length - 2} />
          ))}
          {currentNodes}
          {turn?.step && (
            <StepOutput
              key={`${turn.id} ${turn.step.number}`}
              step={turn.step}
              session={session}
              approvals={approvals}
            />
          )}
          {inputRequests.map((request) => (
            <InputRequestCard key={request.id} request={request} session={session} />
          ))}
          {renderTakenMessages(true)}
          <ErrorAlert error={warning} />
          {turn && approvals.length + inputRequests.length === 0 && (
            <p className="working">
              <Status status={describeTurn(turn)} />
            </p>
          )}
        </div>
      </section>
      {!isAtEnd && (
        <Button className="to-end" variant="outline" icon="down" onClick={scrollToEnd}>
          {approvals.length > 0
            ? "Go to the approval"
            : inputRequests.length > 0
              ? "Go to the input request"
              : "Latest"}
        </Button>
      )}
    </div>
  );
}

function renderEntries(entries: readonly TranscriptEntry[], context: EntryContext): ReactNode[] {
  return entries.map(({ sequence, entry, imported }, index) => {
    const opensTurn = findPreviousEntry(entries, index)?.entry.case === "turnEnded";
    return <Entry key={sequence} {...context} entry={entry} opensTurn={opensTurn} isImported={imported} />;
  });
}

const EntryGroup = memo(
  ({
    entries,
    isOffscreen,
    ...context
  }: EntryContext & { entries: TranscriptEntry[]; isOffscreen: boolean }) => (
    <div className={isOffscreen ? "group offscreen" : "group"}>{renderEntries(entries, context)}</div>
  ),
  (previous, next) =>
    previous.isOffscreen === next.isOffscreen &&
    previous.owner === next.owner &&
    previous.entries.length === next.entries.length &&
    previous.entries.every((entry, index) => entry === next.entries[index]),
);

/** Groups entries by sequence range, so that a group is unchanged when entries are added before or after it. */
function groupEntries(entries: readonly TranscriptEntry[]): SequenceGroup[] {
  const groups: SequenceGroup[] = [];
  for (const entry of entries) {
    const key = Math.floor(entry.sequence / SEQUENCES_PER_GROUP);
    const lastGroup = groups.at(-1);
    if (lastGroup && key <= lastGroup.key) lastGroup.entries.push(entry);
    else groups.push({ key, entries: [entry] });
  }
  return groups;
}
