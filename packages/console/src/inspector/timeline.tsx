import { MessageState, type SessionEvent, StepOutcome, textOf } from "@midturn/sdk-client";
import { describeMessage, describeTurnEnd, describeUsage } from "@midturn/sdk-client/labels";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { Button } from "../ui/button.js";
import { getFileParts } from "../ui/files.js";
import { formatDuration, formatTime, truncateText } from "../ui/format.js";
import { Badge } from "../ui/status.js";
import { buildTurnTraces, type Span, type StateHistory, type StepTrace, type TurnTrace } from "./trace.js";

const PAGE_SIZE = 5;
const MAX_HISTORIES = 30;
const REFRESH_INTERVAL_MS = 250;

/** Returns the CSS position of a span within its turn's time axis. */
type GetSpanStyle = (span: Span) => { left: string; width: string };

/** Draws each turn on a time axis, newest first, with its steps and each message's state history. */
export function Timeline({ events }: { events: readonly SessionEvent[] }): ReactNode {
  const turns = useMemo(() => buildTurnTraces(events).reverse(), [events]);
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  const [now, setNow] = useState(Date.now);
  const isRunning = turns[0] !== undefined && !turns[0].ended;
  useEffect(() => {
    if (!isRunning) return;
    const timer = setInterval(() => setNow(Date.now()), REFRESH_INTERVAL_MS);
    return () => clearInterval(timer);
  }, [isRunning]);

  if (turns.length === 0)
    return (
      <p className="empty">
        Each turn appears here as it runs, with its steps and the path of every message.
      </p>
    );
  const currentTime = Math.max(now, events.at(-1)?.time ?? 0);
  return (
    <>
      {turns.slice(0, visibleCount).map((turn) => (
        <TurnCard key={turn.id} turn={turn} end={turn.end ?? currentTime} />
      ))}
      <p className="legend row" aria-hidden="true">
        <span className="model">model</span>
        <span className="tools">tools and approvals</span>
      </p>
      {turns.length > visibleCount && (
        <Button onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>Show earlier turns</Button>
      )}
    </>
  );
}

function TurnCard({ turn, end }: { turn: TurnTrace; end: number }) {
  const toPercent = (time: number) =>
    100 * Math.min(1, Math.max(0, (time - turn.start) / (end - turn.start || 1)));
  const getSpanStyle: GetSpanStyle = (span) => ({
    left: `${toPercent(span.start)}%`,
    width: `${toPercent(span.end ?? end) - toPercent(span.start)}%`,
  });
  const histories = [...turn.histories];
  return (
    <article className="turn">
      <div className="row">
        <h2 title={turn.id}>Turn at {formatTime(turn.start)}</h2>
        <span className="grow">
          <Badge status={turn.ended ? describeTurnEnd(turn.ended) : { label: "running", tone: "active" }} />
        </span>
        <span className="small">{formatDuration(end - turn.start)}</span>
      </div>
      {turn.usage && <p className="usage small">{describeUsage(turn.usage)}</p>}
      {turn.steps.length > 0 && (
        <ol aria-label="Steps">
          {turn.steps.map((step) => (
            <StepTrack key={step.number} step={step} end={step.end ?? end} getSpanStyle={getSpanStyle} />
          ))}
        </ol>
      )}
      <ol aria-label="Messages">
        {histories.slice(0, MAX_HISTORIES).map(([id, history]) => (
          <MessageTrack key={id} history={history} turn={turn} getSpanStyle={getSpanStyle} />
        ))}
        {histories.length > MAX_HISTORIES && (
          <li className="small">and {histories.length - MAX_HISTORIES} more</li>
        )}
      </ol>
    </article>
  );
}

function StepTrack({
  step,
  end,
  getSpanStyle,
}: {
  step: StepTrace;
  end: number;
  getSpanStyle: GetSpanStyle;
}) {
  const { number, start, toolsStart, tools, outcome } = step;
  const outcomeLabel =
    outcome && outcome !== StepOutcome.FINISHED ? `${StepOutcome[outcome]?.toLowerCase()} · ` : "";
  return (
    <li className="lane">
      <div className="row">
        <b>Step {number}</b>
        <code className="clip grow muted">{tools.join(", ")}</code>
        <span className="small">{outcomeLabel + formatDuration(end - start)}</span>
      </div>
      <div className="track">
        <i className="model" style={getSpanStyle({ start, end: toolsStart ?? end })} />
        {toolsStart && <i className="tools" style={getSpanStyle({ start: toolsStart, end })} />}
      </div>
    </li>
  );
}

function MessageTrack({
  history,
  turn,
  getSpanStyle,
}: {
  history: StateHistory;
  turn: TurnTrace;
  getSpanStyle: GetSpanStyle;
}) {
  const { message } = history.at(-1) as StateHistory[number];
  const stateSpans = [...history.entries()];
  const isInThisTurn = message.turnId === turn.id;
  const deliveryLabel = isInThisTurn ? `at step ${message.step}` : "in a later turn";
  return (
    <li className="lane">
      <bdi className="clip" title={message.id}>
        {truncateText(textOf(message) || (getFileParts(message.content)[0]?.name ?? message.id), 80)}
      </bdi>
      <div className="track">
        {stateSpans
          .filter(([, { start, end = Infinity }]) => end >= turn.start && start <= (turn.end ?? Infinity))
          .map(([index, stateSpan]) => (
            <i
              key={index}
              className={`tone-${describeMessage(stateSpan.message).tone} ${stateSpan.message.state === MessageState.DELIVERED ? "dot" : ""}`}
              style={getSpanStyle(stateSpan)}
            />
          ))}
      </div>
      <p className="path">
        {stateSpans.slice(-8).map(([index, { message: messageVersion }]) => (
          <span key={index} className={`tone-${describeMessage(messageVersion).tone}`}>
            {MessageState[messageVersion.state]?.toLowerCase()}
            {messageVersion.state === MessageState.QUEUED &&
              messageVersion.fallbackReason &&
              ` (${messageVersion.fallbackReason})`}
            {messageVersion.reason && ` (${messageVersion.reason})`}
            {messageVersion.state === MessageState.DELIVERED && ` ${deliveryLabel}`}
          </span>
        ))}
      </p>
    </li>
  );
}
