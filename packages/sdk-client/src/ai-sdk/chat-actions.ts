import type { UserMessage } from "@midturn/protocol";
import { type AbstractChat, type ChatRequestOptions, convertFileListToFileUIParts, type UIMessage } from "ai";
import type { ModeName } from "../routing.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import { findInputRequest, resendMessage, selectOptions, waitForSnapshot } from "../updates/index.js";
import { toContent } from "./import-messages.js";

type Chat = AbstractChat<UIMessage>;
type MessageInit = Parameters<Chat["sendMessage"]>[0];

/** The actions of `useMidturnChat`. Each resolves once the host has stored it. */
export interface ChatActions
  extends Pick<Chat, "sendMessage" | "regenerate" | "stop" | "addToolApprovalResponse" | "addToolOutput"> {
  steer: Chat["sendMessage"];
}

/** Creates actions that call the host directly. `synchronizeChat` then updates the chat's messages. */
export function createChatActions(
  messages: readonly UIMessage[],
  runAction: (action: (session: SessionHandle) => Promise<unknown>) => Promise<void>,
): ChatActions {
  const sendMessage = (init: MessageInit, requestOptions?: ChatRequestOptions, mode?: ModeName) =>
    runAction(async (session) => {
      if (!init) return;
      const content = await toContent(await getParts(init));
      // During an outage the view is not live, and the send must still enter the outbox.
      if (requestOptions?.body && !session.view.getSnapshot().capabilities)
        await waitForSnapshot(session).catch(() => {});
      const options = selectOptions(session.view.getSnapshot(), requestOptions?.body);
      const message = init.messageId
        ? await resendMessage(session, init.messageId, content, options)
        : session.send(content, { mode, options });
      await message.acknowledged();
    });

  return {
    sendMessage: (init, requestOptions) => sendMessage(init, requestOptions),
    steer: (init, requestOptions) => sendMessage(init, requestOptions, "steer"),
    stop: () => runAction((session) => session.stop()),
    regenerate: ({ messageId, ...requestOptions } = {}) =>
      runAction(async (session) => {
        const endIndex = messageId ? messages.findIndex(({ id }) => id === messageId) + 1 : messages.length;
        const retriedMessage = messageId ? undefined : findFailedInput(session.view.getSnapshot());
        if (retriedMessage) return session.message(retriedMessage).release();
        const message = messages.slice(0, endIndex).flatMap(getUserMessages).at(-1);
        if (!message)
          throw new Error(`There is no user message to regenerate${messageId ? ` at "${messageId}"` : ""}.`);
        const options = selectOptions(session.view.getSnapshot(), requestOptions.body);
        return (
          await resendMessage(session, message.id, await toContent(message.parts), options)
        ).acknowledged();
      }),
    addToolApprovalResponse: ({ id, approved, reason: note }) =>
      runAction((session) => session.answerApproval(id, approved, { note })),
    addToolOutput: ({ toolCallId, state, output, errorText }) =>
      runAction((session) => {
        const request = findInputRequest(session.view.getSnapshot(), toolCallId);
        // The input request is already resolved, for example by another tab.
        if (!request) return Promise.resolve();
        return state === "output-error"
          ? session.declineInput(request.id, errorText)
          : session.answerInput(request.id, output ?? null);
      }),
  };
}

/** Returns a user message, or the steers in an assistant message. */
function getUserMessages(message: UIMessage): Pick<UIMessage, "id" | "parts">[] {
  return message.role === "user"
    ? [message]
    : message.parts.filter((part) => part.type === "steering-message");
}

/** Returns the opening message of the last turn, if that turn failed before it delivered any message. */
function findFailedInput({ transcript, turn, queue }: SessionSnapshot): UserMessage | undefined {
  const lastTurnId = transcript.at(-1)?.turnId;
  const hasDelivery = transcript.some(
    ({ turnId, entry }) => turnId === lastTurnId && entry.case === "message",
  );
  return turn || hasDelivery ? undefined : queue.find(({ failure }) => failure);
}

async function getParts(init: NonNullable<MessageInit>): Promise<UIMessage["parts"]> {
  if (init.parts) return init.parts;
  const files = Array.isArray(init.files) ? init.files : await convertFileListToFileUIParts(init.files);
  return "text" in init && init.text ? [...files, { type: "text", text: init.text }] : files;
}
