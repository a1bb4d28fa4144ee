import { useMidturnChat } from "@midturn/sdk-client/ai-sdk";
import { isToolUIPart } from "ai";
import { client, Form, renderPage } from "./ui-page.jsx";

function Chat() {
  const chat = useMidturnChat({ client, id: "thread" });

  function renderPart(part, key) {
    if (part.type === "steering-message") return part.parts.map(renderPart);
    if (part.type === "text") return <p key={key}>{part.text}</p>;
    if (!isToolUIPart(part) || part.state !== "approval-requested") return null;
    const approve = () => chat.addToolApprovalResponse({ id: part.approval.id, approved: true });
    return (
      <button key={key} type="button" onClick={approve}>
        Approve
      </button>
    );
  }

  return (
    <>
      <div role="log">
        {chat.messages.map(({ id, parts }) => (
          <div key={id}>{parts.map(renderPart)}</div>
        ))}
      </div>
      <ul>
        {chat.queue.map(({ id, text }) => (
          <li key={id}>{text}</li>
        ))}
      </ul>
      <Form onSend={(text) => chat.sendMessage({ text })} onSteer={(text) => chat.steer({ text })} />
      <button type="button" onClick={() => chat.regenerate()}>
        Regenerate
      </button>
    </>
  );
}

renderPage(Chat);
