import { create } from "@bufbuild/protobuf";
import {
  type ContentPart,
  ContentPartSchema,
  Fallback,
  type FilePart,
  MessageState,
  Mode,
  type SendMessageRequest,
  SendMessageRequestSchema,
  Timing,
  type UserMessage,
} from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import type { EventLog } from "./event-log.js";
import type { StateName } from "./expect.js";
import type { Traceable } from "./model-exchange.js";

/** A file to attach. */
export type Attachment = Partial<Pick<FilePart, "mediaType" | "name" | "data" | "id">>;

/** A content part: text or a file. */
export type Part = string | Attachment;

/** The fields of a send request, with enum values by name. */
export interface SendOptions {
  /** @defaultValue `"QUEUE"` */
  readonly mode?: keyof typeof Mode;
  /** The target turn. By default the request has no `turn_id`. */
  readonly turn?: { readonly id: string };
  readonly fallback?: keyof typeof Fallback;
  readonly timing?: keyof typeof Timing;
  readonly metadata?: Record<string, string>;
  /** The delivered message to replace. */
  readonly replaces?: { readonly id: string };
  readonly options?: Record<string, string>;
  /** Builds the content from the message's generated text. By default the content is that text alone. */
  readonly content?: (text: string) => readonly Part[];
}

/** Generated user text that contains a trace token. */
export interface TraceableText extends Traceable {
  readonly text: string;
}

/** Converts text and attachments to `ContentPart` messages. */
export function toContent(parts: readonly Part[]): ContentPart[] {
  return parts.map((part) =>
    create(ContentPartSchema, {
      part: typeof part === "string" ? { case: "text", value: part } : { case: "file", value: part },
    }),
  );
}

/** A user message created by a case: its send request, and its state in the event log. */
export class TestMessage implements TraceableText {
  readonly id: string;
  readonly text: string;
  readonly token: string;
  readonly request: SendMessageRequest;
  /** The message in the host's first response. Undefined until it is sent. */
  ack: UserMessage | undefined;
  readonly #log: EventLog;

  constructor(log: EventLog, id: string, { text, token }: TraceableText, options: SendOptions) {
    const { mode = "QUEUE", fallback = "UNSPECIFIED", timing = "UNSPECIFIED" } = options;
    this.#log = log;
    this.id = id;
    this.text = text;
    this.token = token;
    this.request = create(SendMessageRequestSchema, {
      sessionId: log.state.session.id,
      messageId: id,
      content: toContent(options.content?.(text) ?? [text]),
      mode: Mode[mode],
      turnId: options.turn?.id,
      fallback: Fallback[fallback],
      timing: Timing[timing],
      metadata: options.metadata,
      replacesMessageId: options.replaces?.id,
      options: options.options,
    });
  }

  /** The message in its latest received `queue_status` event. Fails the case if there is none. */
  get latest(): UserMessage {
    const message = this.#log.messages.get(this.id);
    if (!message) throw new CaseAssertionError(`an event for message ${this.id}`, "none", ["EVENT-3"]);
    return message;
  }

  /** Whether the message's latest state is one of `states`. */
  hasState(...states: StateName[]): boolean {
    return states.some((state) => this.#log.messages.get(this.id)?.state === MessageState[state]);
  }

  /**
   * Whether the message has ever been `PROCESSING`. Some harnesses take a steer as soon as it is admitted.
   */
  get wasTaken(): boolean {
    return this.#log
      .getMessageEvents(this)
      .some(({ value }) => value.message?.state === MessageState.PROCESSING);
  }
}
