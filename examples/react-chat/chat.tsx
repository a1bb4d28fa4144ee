import { isChangeable, MessageState, type SessionHandle, textOf } from "@midturn/sdk-client";
import { useComposer, useSession } from "@midturn/sdk-client/react";

export function Chat({ session }: { session: SessionHandle }) {
  const { transcript, turn, approvals, queue, outbox, error } = useSession(session);
  const composer = useComposer(session);
  const renderButton = (label: string, action: () => unknown) => (
    <button type="button" onClick={() => Promise.resolve(action()).catch(alert)}>
      {label}
    </button>
  );

  return (
    <main>
      {transcript.map(({ sequence, entry }) => (
        <p key={sequence}>
          {entry.case === "message" && <b>{textOf(entry.value)}</b>}
          {entry.case === "step" && textOf(entry.value)}
        </p>
      ))}
      {turn?.step && <p>{textOf(turn.step)}</p>}
      {approvals.map(({ id, call }) => (
        <p key={id}>
          Run {call?.name} with {call?.arguments}?{" "}
          {renderButton("Yes", () => session.answerApproval(id, true))}
          {renderButton("No", () => session.answerApproval(id, false))}
        </p>
      ))}
      <ol>
        {queue.map((message) => (
          <li key={message.id}>
            {textOf(message)} <i>{MessageState[message.state]}</i> {message.reason || message.fallbackReason}
            {message.reason && renderButton("Release", () => session.message(message).release())}
            {isChangeable(message) && renderButton("Remove", () => session.message(message).withdraw())}
          </li>
        ))}
        {outbox.map((entry) => (
          <li key={entry.id}>
            {entry.parts.filter((part) => typeof part === "string")} <i>{entry.status}</i>
          </li>
        ))}
        {composer.refused.map(({ id, text, refusal }) => (
          <li key={id}>
            {text} <i>{refusal}</i> {renderButton("Edit", () => composer.restore(id))}
          </li>
        ))}
      </ol>
      <textarea aria-label="Message" {...composer.inputProps} />
      {renderButton("Send", () => composer.send())}
      {turn && renderButton("Stop", () => composer.stop())}
      <p role="alert">{(composer.error ?? error)?.message}</p>
    </main>
  );
}
