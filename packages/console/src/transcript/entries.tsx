import {
  type Approval,
  MessageState,
  Mode,
  type SessionHandle,
  type Step,
  StepOutcome,
  type TranscriptEntry,
  TurnEndReason,
  textOf,
  type UserMessage,
} from "@midturn/sdk-client";
import { describeMessage, describeSource, describeTurnEnd, isTruncated } from "@midturn/sdk-client/labels";
import { memo, type ReactNode } from "react";
import { Disclosure, PreformattedText } from "../ui/disclosure.js";
import { getFileParts, StoredFile } from "../ui/files.js";
import { Icon } from "../ui/icon.js";
import { PlainText } from "../ui/plain-text.js";
import { Status } from "../ui/status.js";
import { Markdown } from "./markdown.js";
import { ApprovalCard, ToolCallCard } from "./tool-call.js";

/** The session props that every transcript entry needs. */
export interface EntryContext {
  session: SessionHandle;
  /** The sender who is labelled "You". */
  owner: string | undefined;
}

interface EntryProps extends EntryContext {
  entry: TranscriptEntry["entry"];
  /** Whether the previous entry, ignoring compactions, belongs to another turn. */
  opensTurn: boolean;
  isImported: boolean;
}

/** Renders one transcript entry. */
export const Entry: (props: EntryProps) => ReactNode = memo(
  ({ entry, opensTurn, isImported, ...context }: EntryProps) => {
    switch (entry.case) {
      case "message": {
        const { mode, fallbackReason, step } = entry.value;
        const isSteer = mode === Mode.STEER && !fallbackReason && step > 1 && !opensTurn;
        return (
          <UserMessageEntry {...context} message={entry.value} isSteer={isSteer} isImported={isImported} />
        );
      }
      case "step":
        return <StepOutput step={entry.value} session={context.session} />;
      case "contextCompacted":
        return (
          <Disclosure className="compaction" summary="Context compacted">
            <p>
              {entry.value.summary
                ? "Later model requests contain this summary instead of the earlier conversation."
                : "The agent summarized the earlier conversation, and does not expose the summary."}
            </p>
            {entry.value.summary && <PreformattedText text={entry.value.summary} />}
          </Disclosure>
        );
      case "turnEnded": {
        const status = describeTurnEnd(entry.value);
        if (entry.value.reason === TurnEndReason.COMPLETED) return null;
        return (
          <p className="turn-end">
            <Status status={{ ...status, label: `Turn ${status.label}` }} />
          </p>
        );
      }
      default:
        return null;
    }
  },
);

/** A user message, at the position where the model received it. */
export function UserMessageEntry({
  message,
  isSteer,
  isImported,
  session,
  owner,
}: EntryContext & { message: UserMessage; isSteer: boolean; isImported?: boolean }): ReactNode {
  const senderName = message.sender === owner ? "You" : message.sender || "User";
  const senderLabel = message.mode === Mode.CONTEXT ? `Context · ${senderName}` : senderName;
  const status = describeMessage(message);
  const isDelivered = !isImported && message.state === MessageState.DELIVERED;
  return (
    <article
      className={`user-message ${isSteer ? "steer tone-active" : ""}`}
      aria-label={isSteer ? `${senderLabel} steered` : senderLabel}
    >
      <div className="bubble">
        {(isSteer || senderLabel !== "You") && (
          <p className="sender">
            {isSteer && <Icon name="steer" />}
            {isSteer ? `${senderLabel} steered` : senderLabel}
          </p>
        )}
        <p className="verbatim" dir="auto">
          <PlainText text={textOf(message)} />
        </p>
        {[...getFileParts(message.content).entries()].map(([index, file]) => (
          <StoredFile key={index} file={file} session={session} />
        ))}
      </div>
      <p className="receipt">
        {isDelivered && <Icon name="check" />}
        {isDelivered
          ? `delivered ${isSteer ? `mid-turn, at step ${message.step}` : ""} ${status.detail}`
          : isImported
            ? "imported"
            : status.text}
      </p>
    </article>
  );
}

/** One step's output parts. `approvals` is set only for the step in progress. */
export function StepOutput(props: {
  step: Step;
  session: SessionHandle;
  approvals?: readonly Approval[];
}): ReactNode {
  const { step, session, approvals } = props;
  return (
    <article className="output" aria-label="Agent">
      {[...step.parts.entries()].map(([index, { part }]) => {
        if (part.case === "text") return <Markdown key={index} text={part.value} isStreaming={!!approvals} />;
        if (part.case === "reasoning") {
          return (
            <Disclosure key={index} className="thinking" summary="Thinking">
              <p className="verbatim">
                <PlainText text={part.value} />
              </p>
            </Disclosure>
          );
        }
        if (part.case === "file") return <StoredFile key={index} file={part.value} session={session} />;
        if (part.case === "source") {
          return (
            <p key={index} className="small verbatim">
              Source: <PlainText text={describeSource(part.value)} />
            </p>
          );
        }
        if (part.case === "data") {
          return (
            <Disclosure key={index} className="thinking" summary={`Data: ${part.value.name}`}>
              <PreformattedText text={part.value.json} />
            </Disclosure>
          );
        }
        if (part.case !== "toolCall") return null;
        const approval = approvals?.find(({ call }) => call?.id === part.value.id);
        if (approval) return <ApprovalCard key={approval.id} approval={approval} session={session} />;
        const result = step.results.find(({ callId }) => callId === part.value.id);
        return <ToolCallCard key={index} call={part.value} result={result} session={session} />;
      })}
      {step.outcome === StepOutcome.CUT && <p className="small">Aborted here.</p>}
      {isTruncated(step) && <p className="small">Truncated here.</p>}
    </article>
  );
}
