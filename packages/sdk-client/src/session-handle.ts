import type {
  ApprovalAnswer,
  GetSessionResponse,
  InputAnswer,
  Session,
  StopTurnResponse,
  StreamTurnResponse,
  UserMessage,
} from "@midturn/protocol";
import type { Content } from "./content.js";
import type { MessageHandle } from "./message.js";
import type { CallOptions, PageOptions } from "./options.js";
import type { SendOptions } from "./outbox.js";
import type { SessionView } from "./session-view.js";

/** Options for `stop`. */
export interface StopOptions extends CallOptions {
  /** The turn to stop. @defaultValue the turn in the view, or else the running turn fetched from the host */
  turnId?: string;
  /** What happens to waiting messages. @defaultValue `"hold"` */
  queue?: "hold" | "continue";
  /** Lets the current step finish. @defaultValue false */
  graceful?: boolean;
}

/** Options for `updateQueue`. */
export interface QueueOptions extends CallOptions {
  /** The idempotency key, for retrying the change from another process. @defaultValue a random id */
  requestId?: string;
}

/** Options for `regenerate`. `options` and `metadata` are merged into those of the replaced message. */
export interface RegenerateOptions extends CallOptions, Pick<SendOptions, "id" | "metadata" | "options"> {}

/** A handle for one session. It makes no call until it is used. Its methods do not use `this`. */
export interface SessionHandle {
  readonly id: string;
  /** The live view. It is updated only while it has a subscriber. */
  readonly view: SessionView;
  /**
   * Sends a message after this session's earlier sends, and returns its handle immediately. A failure rejects
   * the handle's promises and appears in the view's `outbox`.
   *
   * @example
   * ```ts
   * await session.send("Skip the closed ones", { mode: "steer" }).delivered();
   * ```
   */
  send(content: Content, options?: SendOptions): MessageHandle;
  /** Like `send`, but steers the turn `turnId` with the `Steer` call. */
  steer(
    turnId: string,
    content: Content,
    options?: Omit<SendOptions, "mode" | "turnId" | "replaces">,
  ): MessageHandle;
  /**
   * Sends a delivered message again with `replaces`, so that the agent answers it again. Resolves to the new
   * message's handle before the host acknowledges it. Requires the `rewind` feature.
   *
   * @param messageId - By default, the latest delivered message that is not a context message.
   * @throws {@link MidturnError} with `message_not_found`, or, without `messageId`, with `session_busy` if the
   *   running turn has taken a message that is not delivered yet.
   * @example
   * ```ts
   * const message = await session.regenerate(undefined, { options: { model: "large" } });
   * console.log(await message.answer());
   * ```
   */
  regenerate(messageId?: string, options?: RegenerateOptions): Promise<MessageHandle>;
  /**
   * Returns a handle for any message. Its changes are based on `message.revision`. For an id, they are based
   * on the revision in the live view, or on revision 1 if the view does not contain the message.
   */
  message(message: string | Pick<UserMessage, "id" | "revision">): MessageHandle;
  /** Requests that a turn stop, without waiting for pending sends. Resolves to undefined if no turn is running. */
  stop(options?: StopOptions): Promise<StopTurnResponse | undefined>;
  /** Holds, releases or withdraws the messages now in the queue, and returns those that changed. */
  updateQueue(action: "hold" | "release" | "clear", options?: QueueOptions): Promise<UserMessage[]>;
  /** Answers an approval, and returns the effective answer, which is an earlier one if it was already answered. */
  answerApproval(
    approvalId: string,
    approved: boolean,
    options?: CallOptions & { note?: string },
  ): Promise<ApprovalAnswer>;
  /**
   * Answers an input request, and returns the effective answer, which is an earlier one if it was already closed.
   *
   * @param value - A JSON value that satisfies the request's `schema`.
   * @throws {@link MidturnError} with `invalid_request` if it does not. The request stays open.
   */
  answerInput(inputId: string, value: unknown, options?: CallOptions): Promise<InputAnswer>;
  /** Declines an input request, or reports that a client-side tool failed. The model may read `note`. */
  declineInput(inputId: string, note?: string, options?: CallOptions): Promise<InputAnswer>;
  /** Downloads an attachment or an output file. Pass the file part instead of its id to scale the timeout to its size. */
  getFile(file: string | { id: string; size: number }, options?: CallOptions): Promise<Uint8Array>;
  /** Fetches a snapshot from the host, bypassing the view. */
  get(options?: PageOptions): Promise<GetSessionResponse>;
  /** Replaces the session's metadata. */
  update(metadata: Record<string, string>, options?: CallOptions): Promise<Session>;
  /** Stops the session's work and deletes it. */
  delete(options?: CallOptions): Promise<void>;
  /** Calls `StreamTurn` directly, on its own connection and without reconnecting. */
  streamTurn(
    target: { turnId: string } | { messageId: string },
    options?: CallOptions & { cursor?: string },
  ): AsyncGenerator<StreamTurnResponse, void>;
}
