import {
  ActionBarPrimitive,
  AssistantRuntimeProvider,
  ComposerPrimitive,
  MessagePrimitive,
  QueueItemPrimitive,
  ThreadListItemPrimitive,
  ThreadListPrimitive,
  ThreadPrimitive,
} from "@assistant-ui/react";
import { useMidturnRuntime } from "@midturn/sdk-client/assistant-ui";
import { client, renderPage } from "./ui-page.jsx";

const Text = ({ text }) => text && <p>{text}</p>;
const ToolCall = ({ approval, respondToApproval }) =>
  approval && (
    <button type="button" onClick={() => respondToApproval({ approved: true })}>
      Approve
    </button>
  );
const Parts = () => <MessagePrimitive.Parts components={{ Text, tools: { Fallback: ToolCall } }} />;
const UserMessage = () => (
  <MessagePrimitive.Root>
    <Parts />
  </MessagePrimitive.Root>
);
const AssistantMessage = () => (
  <MessagePrimitive.Root>
    <Parts />
    <ActionBarPrimitive.Reload>Regenerate</ActionBarPrimitive.Reload>
  </MessagePrimitive.Root>
);
const ThreadListItem = () => (
  <ThreadListItemPrimitive.Root>
    <ThreadListItemPrimitive.Trigger>
      <ThreadListItemPrimitive.Title />
    </ThreadListItemPrimitive.Trigger>
  </ThreadListItemPrimitive.Root>
);

function Chat() {
  return (
    <AssistantRuntimeProvider runtime={useMidturnRuntime({ client, initialThreadId: "thread" })}>
      <nav>
        <ThreadListPrimitive.New>New thread</ThreadListPrimitive.New>
        <ThreadListPrimitive.Items components={{ ThreadListItem }} />
      </nav>
      <ThreadPrimitive.Root>
        <div role="log">
          <ThreadPrimitive.Messages components={{ UserMessage, AssistantMessage }} />
        </div>
        <ComposerPrimitive.Root>
          <ul>
            <ComposerPrimitive.Queue>
              {() => (
                <li>
                  <QueueItemPrimitive.Text />
                </li>
              )}
            </ComposerPrimitive.Queue>
          </ul>
          <ComposerPrimitive.Input aria-label="Message" />
        </ComposerPrimitive.Root>
      </ThreadPrimitive.Root>
    </AssistantRuntimeProvider>
  );
}

renderPage(Chat);
