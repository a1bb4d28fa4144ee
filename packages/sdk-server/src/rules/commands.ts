import type {
  ChangeMode,
  ContentPart,
  Failure,
  QueueAction,
  QueuePolicy,
  UpdateMessageRequest,
} from "@midturn/protocol";
import type { Report } from "../harness.js";

/** An input to `decide`. */
export type Command = ClientCommand | HarnessCommand | HostCommand | RequestTurn;

/**
 * - `adopt`: no harness is running this session's turn, and this host takes it over.
 * - `drain`: this host has started to shut down.
 * - `abandon`: this host's drain timeout has expired.
 * - `wake`: the session's `wakeTime` has passed.
 */
export interface HostCommand {
  readonly type: "adopt" | "drain" | "abandon" | "wake";
}

/** A command from a client's call. */
export type ClientCommand = { readonly caller: Caller } & (
  | Send
  | UpdateMessage
  | UpdateQueue
  | Stop
  | Answer
  | AnswerInput
  | { readonly type: "withdraw"; readonly messageId: string }
  | { readonly type: "setMetadata"; readonly metadata: Record<string, string> }
);

/** A command from a harness run, or the end of that run. */
export type HarnessCommand = { readonly run: RunId } & (
  | { readonly type: "report"; readonly reports: readonly Report[] }
  | { readonly type: "take" | "lost" }
  | { readonly type: "requestApproval" | "beginCall" | "consumeInput"; readonly callId: string }
  | RequestInput
  | Finish
);

/** The sender of a client command. */
export interface Caller {
  readonly sender: string;
  /** Whether the caller may act on other senders' turns and messages. */
  readonly mayControl: boolean;
  /** Whether the caller may steer or join other senders' turns. `mayControl` implies it. */
  readonly maySteer?: boolean | undefined;
}

/** Identifies one call of `Harness.run`. `number` is the fencing token. */
export interface RunId {
  readonly turnId: string;
  readonly number: number;
}

/** The routing fields of a send. */
export type Routing = Pick<ChangeMode, "mode" | "turnId" | "fallback" | "timing">;

/** A new message. Its file parts have ids and no data. */
export interface Send {
  readonly type: "send";
  readonly messageId: string;
  readonly fingerprint: string;
  readonly content: ContentPart[];
  readonly metadata: Record<string, string>;
  readonly routing: Routing;
  readonly options?: Record<string, string> | undefined;
  readonly replacesMessageId?: string | undefined;
}

/** A command whose `requestId` is its idempotency key. */
export interface IdempotentCommand {
  readonly requestId: string;
  readonly fingerprint: string;
}

/** A change to one message. */
export interface UpdateMessage extends IdempotentCommand {
  readonly type: "updateMessage";
  readonly messageId: string;
  readonly revision: number;
  readonly change: UpdateMessageRequest["change"];
}

/** A change to the whole queue. */
export interface UpdateQueue extends IdempotentCommand {
  readonly type: "updateQueue";
  readonly action: QueueAction;
}

/** A `StopTurn` request. */
export interface Stop {
  readonly type: "stop";
  readonly turnId: string;
  readonly queue: QueuePolicy;
  readonly graceful: boolean;
}

/** A user's answer to an approval. */
export interface Answer {
  readonly type: "answer";
  readonly approvalId: string;
  readonly approved: boolean;
  readonly note: string;
}

/** A client's answer to an input request. The caller has validated `json` against the request's schema. */
export interface AnswerInput {
  readonly type: "answerInput";
  readonly inputId: string;
  readonly json: string;
  readonly declined: boolean;
  readonly note: string;
}

/** A tool call's request for input. `schema` is JSON text. */
export interface RequestInput {
  readonly type: "requestInput";
  readonly callId: string;
  readonly prompt: string;
  readonly schema: string;
  readonly state?: string | undefined;
}

/** A harness's request for a turn. It is not fenced, because it can follow the end of its run. */
export interface RequestTurn {
  readonly type: "requestTurn";
  readonly sender: string;
  readonly options: Record<string, string>;
  /** The text of a context message to store with the request. */
  readonly context?: string | undefined;
}

/** The harness returned or threw, or did not return within `stopDeadlineMs`. */
export interface Finish {
  readonly type: "finish";
  readonly failure?: Failure | undefined;
  readonly timedOut?: boolean;
}

/** The keys of the stored records that a command needs. */
export interface Lookups {
  readonly messageId?: string;
  readonly turnId?: string;
  readonly requestKey?: string;
  readonly replacedMessageId?: string | undefined;
}

/** Returns the keys of the records to prefetch for a command, because the rules do no I/O. */
export function getLookups(command: Command): Lookups {
  switch (command.type) {
    case "send": {
      const { messageId, replacesMessageId, routing } = command;
      return { messageId, turnId: routing.turnId, replacedMessageId: replacesMessageId };
    }
    case "updateMessage": {
      const { messageId, change } = command;
      const turnId = change.case === "changeMode" ? change.value.turnId : "";
      return { messageId, turnId, requestKey: getRequestKey(command.caller, command.requestId) };
    }
    case "withdraw":
      return { messageId: command.messageId };
    case "updateQueue":
      return { requestKey: getRequestKey(command.caller, command.requestId) };
    case "stop":
      return { turnId: command.turnId };
    case "answer":
      return { requestKey: getApprovalKey(command.approvalId) };
    case "answerInput":
      return { requestKey: getInputKey(command.inputId) };
    default:
      return {};
  }
}

/** Returns the storage key of a request id, which is scoped to its sender. */
export function getRequestKey({ sender }: Pick<Caller, "sender">, requestId: string): string {
  return JSON.stringify([sender, requestId]);
}

/** Returns the storage key of a resolved approval's answer. */
export function getApprovalKey(approvalId: string): string {
  return JSON.stringify([approvalId]);
}

/** Returns the storage key of a resolved input request's answer. */
export function getInputKey(inputId: string): string {
  return JSON.stringify({ inputId });
}
