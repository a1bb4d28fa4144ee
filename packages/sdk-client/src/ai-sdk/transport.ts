import type { ChatTransport, UIMessage, UIMessageChunk } from "ai";
import type { Client } from "../client.js";
import type { MessageHandle } from "../message.js";
import type { SessionHandle } from "../session-handle.js";
import {
  findSession,
  isWaitingForUser,
  openSession,
  resendMessage,
  selectOptions,
  waitForSnapshot,
} from "../updates/index.js";
import { importUIMessages, toContent } from "./import-messages.js";
import { createStream } from "./streams.js";
import { submitAnswers } from "./submit-answers.js";
import { streamTurn } from "./turn-stream.js";

/** Options for `createChatTransport`. */
export interface ChatTransportOptions {
  readonly client: Client;
  /** The agent of a new session. @defaultValue the host's first agent */
  readonly agentId?: string | undefined;
  /**
   * Whether an abort stops the turn. `useChat` aborts on `stop()`, and also when its component unmounts.
   * @defaultValue true
   */
  readonly stopOnAbort?: boolean | undefined;
}

/**
 * Creates a transport for the AI SDK's `useChat`. The chat id is the session id. The first message creates the session,
 * and imports the messages before it.
 *
 * @example
 * ```ts
 * const chat = useChat({ id, transport: createChatTransport({ client }), resume: true });
 * ```
 */
export function createChatTransport<Message extends UIMessage = UIMessage>(
  options: ChatTransportOptions,
): ChatTransport<Message> {
  const { client, agentId, stopOnAbort = true } = options;
  /** The signal of each chat's latest resumed stream. `useChat` aborts one when it starts the next. */
  const resumeSignals = new Map<string, AbortSignal | undefined>();

  function stopOnSignal(signal: AbortSignal | undefined, stop: () => Promise<unknown>): void {
    // `useChat` has no way to report a failed stop. The turn then continues, and a resume shows it.
    if (stopOnAbort) signal?.addEventListener("abort", () => queueMicrotask(() => stop().catch(() => {})));
  }

  return {
    resumeStreamIsReplay: true,

    async sendMessages({ chatId, messages, trigger, messageId, abortSignal, body }) {
      const isContinued = ({ id, role }: UIMessage) =>
        trigger === "submit-message" && role === "assistant" && id === messageId;
      const message = messages.find(isContinued) ?? messages.at(-1);
      if (!message) throw new TypeError("messages must not be empty.");
      const session = await openSession(client, chatId, async () => ({
        agentId,
        history: await importUIMessages(messages.slice(0, -1)),
      }));
      const snapshot = await waitForSnapshot(session);

      if (message.role === "assistant") {
        const turnId = message.id;
        const answeredIds = await submitAnswers(session, snapshot, message);
        stopOnSignal(abortSignal, () => session.stop({ turnId }));
        return createStream((signal) =>
          streamTurn(session, turnId, { signal, continuedMessage: message, answeredIds }),
        );
      }
      const isResend = trigger === "regenerate-message" || messageId !== undefined;
      const content = await toContent(message.parts);
      const messageOptions = selectOptions(snapshot, body);
      // `useChat` sends no approval while a response is pending, so a queued message would wait for ever.
      const mode = isWaitingForUser(snapshot) ? "interrupt" : "queue";
      const handle = isResend
        ? await resendMessage(session, message.id, content, messageOptions)
        : session.send(content, { id: message.id, mode, options: messageOptions });
      const cancel = () =>
        handle.withdraw().catch(async () => session.stop({ turnId: (await handle.get()).turnId }));
      if (stopOnAbort && abortSignal?.aborted) await cancel();
      stopOnSignal(abortSignal, cancel);
      return createStream((signal) => streamAnswer(session, handle, signal));
    },

    async reconnectToStream({ chatId, abortSignal }) {
      resumeSignals.set(chatId, abortSignal);
      const session = client.session(chatId);
      const { turn, sequence = 0 } = (await findSession(session)) ?? {};
      if (!turn) return null;
      stopOnSignal(
        abortSignal,
        async () => resumeSignals.get(chatId) === abortSignal && session.stop({ turnId: turn.id }),
      );
      return createStream((signal) => streamTurn(session, turn.id, { signal, minSequence: sequence }));
    },
  };
}

/** Streams the turn that delivers `message`. If none does, the stream fails with the cause. */
async function* streamAnswer(
  session: SessionHandle,
  message: MessageHandle,
  signal: AbortSignal,
): AsyncGenerator<UIMessageChunk, void> {
  for await (const { turnId, sequence } of message.events({ signal }))
    return yield* streamTurn(session, turnId, { signal, minSequence: sequence });
}
