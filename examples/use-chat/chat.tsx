import type { Client } from "@midturn/sdk-client";
import { useMidturnChat } from "@midturn/sdk-client/ai-sdk";
import type { UIMessage } from "ai";
import { type ReactElement, type SubmitEvent, useState } from "react";

function renderPart(part: UIMessage["parts"][number], index: number): ReactElement | null {
  if (part.type === "text") return <p key={index}>{part.text}</p>;
  if (part.type === "steering-message")
    return <blockquote key={index}>{part.parts.map(renderPart)}</blockquote>;
  return null;
}

/** A chat. If the session `id` does not exist, it starts from `history`. */
export function Chat({
  client,
  id,
  history,
}: {
  client: Client;
  id: string;
  history?: UIMessage[];
}): ReactElement {
  const { messages, sendMessage, stop, regenerate, status, error, queue, snapshot } = useMidturnChat({
    client,
    id,
    messages: history,
  });
  const [text, setText] = useState("");
  const [model, setModel] = useState<string>();
  const body = model ? { model } : {};

  function handleSubmit(event: SubmitEvent) {
    event.preventDefault();
    void sendMessage({ text }, { body });
    setText("");
  }

  return (
    <main>
      <div role="log">
        {messages.map(({ id, role, parts }) => (
          <article key={id}>
            <b>{role}</b>
            {parts.map(renderPart)}
          </article>
        ))}
      </div>
      <ul>
        {queue.map((message) => (
          <li key={message.id}>
            {message.text} ({message.status.text})
            <button type="button" onClick={() => message.handle.withdraw()}>
              Remove
            </button>
          </li>
        ))}
      </ul>
      {error && <p role="alert">{error.message}</p>}
      <form onSubmit={handleSubmit}>
        <select aria-label="Model" value={model} onChange={(event) => setModel(event.target.value)}>
          {snapshot.capabilities?.options
            .find(({ name }) => name === "model")
            ?.choices.map((choice) => (
              <option key={choice}>{choice}</option>
            ))}
        </select>
        <input aria-label="Message" required value={text} onChange={(event) => setText(event.target.value)} />
        <button type="submit">Send</button>
        {status === "streaming" || status === "submitted" ? (
          <button type="button" onClick={stop}>
            Stop
          </button>
        ) : (
          <button type="button" onClick={() => regenerate({ body })}>
            Regenerate
          </button>
        )}
      </form>
    </main>
  );
}
