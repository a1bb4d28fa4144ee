import { MidturnAgent } from "@midturn/sdk-client/ag-ui";
import { useSyncExternalStore } from "react";
import { client, Form, renderPage } from "./ui-page.jsx";

const agent = new MidturnAgent({ client, threadId: "thread" });
// A run notifies only the subscribers that exist when it starts.
const listeners = new Set();
function notifyListeners() {
  for (const listener of listeners) listener();
}
agent.subscribe({ onMessagesChanged: notifyListeners, onRunFinalized: notifyListeners });
const subscribe = (listener) => {
  listeners.add(listener);
  return () => listeners.delete(listener);
};
const isWaiting = ({ metadata }) => /^(queued|steering)/.test(metadata?.midturn.status);

function runWithMessages(messages) {
  agent.setMessages(messages);
  return agent.runAgent();
}

function Chat() {
  const messages = useSyncExternalStore(subscribe, () => agent.messages);
  const interrupts = useSyncExternalStore(subscribe, () => agent.pendingInterrupts);
  const textMessages = messages.filter(({ role, content }) => role !== "tool" && content);
  const sendMessage = (content) =>
    runWithMessages([...messages, { id: crypto.randomUUID(), role: "user", content }]);
  // AG-UI has no per-message mode, so this sets the agent's `midStreamBehavior` before each send.
  async function sendAs(midStreamBehavior, text) {
    await client.updateAgent("main", { midStreamBehavior });
    await sendMessage(text);
  }
  const approve = (interruptId) =>
    agent.runAgent({ resume: [{ interruptId, status: "resolved", payload: { approved: true } }] });

  return (
    <>
      <div role="log">
        {textMessages.map((message) => !isWaiting(message) && <p key={message.id}>{message.content}</p>)}
      </div>
      <ul>
        {textMessages.filter(isWaiting).map(({ id, content }) => (
          <li key={id}>{content}</li>
        ))}
      </ul>
      {interrupts.map(({ id }) => (
        <button key={id} type="button" onClick={() => approve(id)}>
          Approve
        </button>
      ))}
      <Form onSend={(text) => sendAs("queue", text)} onSteer={(text) => sendAs("steer", text)} />
      <button type="button" onClick={() => runWithMessages(messages.slice(0, -1))}>
        Regenerate
      </button>
    </>
  );
}

renderPage(Chat);
// Connects to each turn that a queued message or another tab starts.
// After a rewind, the view takes a new snapshot and emits no `turnStarted`.
const { view } = client.session("thread");
let activeTurnId;
view.subscribe(() => {
  const { turn, approvals } = view.getSnapshot();
  const turnId = approvals.length === 0 ? turn?.id : undefined;
  if (turnId && turnId !== activeTurnId && !agent.isRunning) void agent.connectAgent();
  activeTurnId = turnId;
});
void agent.connectAgent();
