import { type ServerResponse, STATUS_CODES } from "node:http";
import { createId, type FinishReason, formatEvent, type Json, type Usage } from "./formats/format.js";
import { type ParsedRequest, ReceivedRequest } from "./received-request.js";
import { ResponseBuilder } from "./response-builder.js";
import type { WaitOptions } from "./route-waits.js";
import type { ValidatedRequest } from "./rules/validator.js";
import { ToolCall, type ToolContext, type ToolEventData } from "./tool-call.js";
import { getQualifiedName, selectTool } from "./tool-definition.js";

/** `held`: no response bytes were sent. `streaming`: accepted and unfinished. All other states are terminal. */
export type RequestState = "held" | "streaming" | "finished" | "failed" | "refused" | "broken" | "hung_up";

/** A lifecycle event of a request, without its timestamp. */
export interface RequestEventData {
  /** The last event is `request_hung_up` if the client disconnected, and `request_ended` otherwise. */
  readonly type: "request_arrived" | "request_accepted" | "request_ended" | "request_hung_up";
  readonly request: ModelRequest;
}

/** The route operations that a request depends on. */
export interface RequestContext extends ToolContext {
  emit(data: RequestEventData | ToolEventData, time: number): void;
  /** Routes executions that carry the ticket of `call` to that call. */
  register(call: ToolCall): void;
}

/** Options of {@link ModelRequest.toolCall}. */
export interface ToolCallOptions {
  /** The tool call id. @defaultValue a random id */
  readonly id?: string;
  /** The tool name. @defaultValue the request's name for the scripted tool, or else its only tool */
  readonly name?: string;
  /** An object is sent with the call's `ticket` added. A string is sent verbatim, so it can be malformed. */
  readonly arguments?: Json | string;
  /**
   * Sends only the first half of the arguments. `call.complete()`, the next block or `finish()` sends the rest.
   * A number sends that many characters instead, so 0 sends only the call's id and name.
   * @defaultValue false
   */
  readonly partial?: boolean | number;
}

/** Options of {@link ModelRequest.finish}. */
export interface FinishOptions {
  /**
   * The token counts to report, or `null` for none.
   * @defaultValue 5 output tokens, and 10 input tokens (`request.inputTokens` if `contextWindow` is set)
   */
  readonly usage?: Partial<Usage> | null;
  /**
   * The finish reason. Any except `stop` and `tool_calls` leaves a partial call incomplete.
   * @defaultValue `tool_calls` if the response has a call, and otherwise `stop`
   */
  readonly reason?: FinishReason;
  /** Shorthand for `reason: "length"`. @defaultValue false */
  readonly truncated?: boolean;
}

/** Options of {@link ModelRequest.fail}. */
export interface FailOptions {
  /** A delay in seconds, sent as `retry-after` and `retry-after-ms`. If unset, neither header is sent. */
  readonly retryAfter?: number;
  /** The error message. @defaultValue the HTTP status text */
  readonly message?: string;
  /** The machine-readable error code, such as `insufficient_quota`. @defaultValue the format's code for the status */
  readonly code?: string;
  /** Replaces the format's error body. A string is sent verbatim, and any other value as JSON. */
  readonly body?: unknown;
}

/**
 * A model request whose response the test controls. The first write calls `accept()` implicitly. A write after a
 * client disconnect is ignored, and a write after the test has ended the response throws.
 */
export class ModelRequest extends ReceivedRequest {
  state: RequestState = "held";
  /** The HTTP status, once it has been sent. */
  status: number | undefined;
  readonly arrivedAt: number = performance.now();
  acceptedAt: number | undefined;
  /** The `performance.now()` time at which the request reached a terminal state. */
  endedAt: number | undefined;
  /** The tool calls in its response. */
  readonly toolCalls: ToolCall[] = [];
  /** Resolves if the client disconnects before the response ends. Otherwise it stays pending. */
  readonly hungUp: Promise<void>;
  readonly #parsed: ParsedRequest & ValidatedRequest;
  readonly #response: ServerResponse;
  readonly #context: RequestContext;
  readonly #builder: ResponseBuilder;
  #isAbandoned = false;
  #finishReason: FinishReason | undefined;

  constructor(parsed: ParsedRequest & ValidatedRequest, response: ServerResponse, context: RequestContext) {
    super(parsed);
    this.#parsed = parsed;
    this.#response = response;
    this.#context = context;
    this.#builder = new ResponseBuilder(parsed, (frames) => this.#write(frames));
    this.hungUp = new Promise((resolve) => {
      const handleDisconnect = () => {
        if (!this.isOpen) return;
        this.#isAbandoned = true;
        this.#end("hung_up");
        resolve();
      };
      // The response emits `close` several event loop iterations later, so listen on the socket as well.
      const { socket } = response.req;
      socket.on("end", handleDisconnect).on("error", handleDisconnect);
      response.once("close", () => {
        socket.off("end", handleDisconnect).off("error", handleDisconnect);
        handleDisconnect();
      });
      if (socket.readableEnded || socket.destroyed) queueMicrotask(handleDisconnect);
    });
  }

  /** Whether status 200 was sent. */
  get accepted(): boolean {
    return this.acceptedAt !== undefined;
  }

  /** Whether the client disconnected before the response ended. */
  get hasHungUp(): boolean {
    return this.state === "hung_up";
  }

  /** Whether the request's state is `held` or `streaming`. */
  get isOpen(): boolean {
    return this.endedAt === undefined;
  }

  /** Sends status 200 and the format's opening frames. */
  accept(): this {
    if (!this.#canRespond() || this.accepted) return this;
    this.state = "streaming";
    this.#sendHeaders(200, {
      "content-type": this.stream ? "text/event-stream; charset=utf-8" : "application/json",
    });
    this.#response.flushHeaders();
    this.#write(this.#builder.encoder.encodeStart());
    this.acceptedAt = performance.now();
    this.#context.emit({ type: "request_accepted", request: this }, this.acceptedAt);
    return this;
  }

  /** Sends one text delta. */
  text(text: string): this {
    const builder = this.accept().#builder;
    const openBlock = builder.openBlock;
    builder.append(
      openBlock?.type === "text"
        ? openBlock
        : builder.open((baseFields) => ({ ...baseFields, type: "text" })),
      text,
    );
    return this;
  }

  /** Sends one reasoning delta. Passing `signature` closes the block. The default signature is random. */
  reasoning(text: string, signature?: string): this {
    const builder = this.accept().#builder;
    const openBlock = builder.openBlock;
    const block =
      openBlock?.type === "reasoning"
        ? openBlock
        : builder.open((baseFields) => ({ ...baseFields, type: "reasoning", signature: createId("sig_") }));
    builder.append(block, text);
    if (signature !== undefined) {
      block.signature = signature;
      builder.close();
    }
    return this;
  }

  /**
   * Sends a tool call, and leaves the response open. Most agents run no tool before `finish()`.
   *
   * @throws Error if `options.name` is unset and the request offers neither the scripted tool nor exactly one tool.
   */
  toolCall(options: ToolCallOptions = {}): ToolCall {
    const { id = this.#createCallId(), arguments: toolArguments, partial = false } = options;
    const tool = selectTool(this.#parsed.tools, options.name);
    const ticket = createId("ticket_");
    const json =
      typeof toolArguments === "string" ? toolArguments : JSON.stringify({ ...toolArguments, ticket });
    const splitIndex = typeof partial === "number" ? partial : Math.floor(json.length / (partial ? 2 : 1));

    const builder = this.accept().#builder;
    const block = builder.open(
      (baseFields) => ({ ...baseFields, ...tool, type: "tool_call", id }),
      json.slice(splitIndex),
    );
    const complete = () => {
      if (builder.openBlock === block) builder.close();
    };
    const call = new ToolCall({ id, name: getQualifiedName(tool), ticket, complete }, this.#context);
    this.toolCalls.push(call);
    this.#context.register(call);
    if (partial !== 0) builder.append(block, json.slice(0, splitIndex));
    if (partial === false) complete();
    return call;
  }

  /** Returns the arguments of `call` that this response has sent, as text. */
  getToolCallArguments(call: ToolCall): string {
    return (
      this.#builder.blocks.find((block) => block.type === "tool_call" && block.id === call.id)?.text ?? ""
    );
  }

  /** Sends a server-sent event comment, which carries no data. Ignored in a non-streaming response. */
  keepAlive(): this {
    this.accept().#write(": keep-alive\n\n");
    return this;
  }

  /** Sends `data` as the JSON of one server-sent event, with the event name `name` if it is set. */
  sendEvent(data: unknown, name?: string): this {
    this.accept().#write((name ? `event: ${name}\n` : "") + formatEvent(data));
    return this;
  }

  /** Sends an event that fails the format's schema, and leaves the response open. */
  sendInvalidEvent(): this {
    this.accept().#write(this.#builder.encoder.encodeInvalidEvent());
    return this;
  }

  /** Sends the format's closing frames, and ends the response. */
  finish({ usage, truncated = false, reason = truncated ? "length" : undefined }: FinishOptions = {}): void {
    if (!this.accept().isOpen) return;
    const finishInfo = this.#builder.end(
      usage === null ? null : { ...this.#parsed.responseOptions.usage, ...usage },
      reason,
    );
    this.#finishReason = finishInfo.reason;
    const { encoder } = this.#builder;
    this.#response.end(
      this.stream ? encoder.encodeFinish(finishInfo) : JSON.stringify(encoder.toBody(finishInfo)),
    );
    this.#end(this.refusal ? "refused" : "finished");
  }

  /** Sends `text` ("OK" by default), and finishes the response. */
  reply(text = "OK", options?: FinishOptions): void {
    this.text(text).finish(options);
  }

  /**
   * Responds with an error `status`, such as 400, 401, 429, 500 or 529, and the format's error body.
   *
   * @throws Error if the request was already accepted.
   */
  fail(status: number, { retryAfter, message, code, body }: FailOptions = {}): void {
    if (!this.#canRespond()) return;
    if (this.accepted) throw new Error("The request was already accepted. Use failInStream() or break().");
    const retryHeaders =
      retryAfter === undefined
        ? {}
        : { "retry-after": Math.ceil(retryAfter), "retry-after-ms": Math.round(retryAfter * 1000) };
    this.#sendHeaders(status, { "content-type": "application/json", ...retryHeaders });
    const content =
      body ??
      this.#parsed.format.createErrorBody(status, message ?? STATUS_CODES[status] ?? "Overloaded", code);
    this.#response.end(typeof content === "string" ? content : JSON.stringify(content));
    this.#end(this.refusal ? "refused" : "failed");
  }

  /** Sends status 200 and the format's error frame, and ends the response. A non-streaming body is left empty. */
  failInStream(message = "Overloaded", { code }: Pick<FailOptions, "code"> = {}): void {
    if (!this.accept().isOpen) return;
    this.#write(this.#builder.encoder.encodeError(message, code));
    this.#response.end();
    this.#end("failed");
  }

  /** Reports a context window overflow: with status 400, or in the stream if the request was already accepted. */
  failWithOverflow(): void {
    const error = this.#parsed.createOverflowError();
    if (this.accepted) this.failInStream(error.message, error);
    else this.fail(400, error);
  }

  /** Ends the HTTP response cleanly, but without the format's closing frames. */
  endEarly(): void {
    if (!this.accept().isOpen) return;
    this.#response.end();
    this.#end("broken");
  }

  /** Flushes pending output and destroys the connection. A held request gets no response bytes. */
  break(): void {
    if (!this.#canRespond()) return;
    this.#response.socket?.destroySoon();
    this.#end("broken");
  }

  /** Like `hungUp`, with a timeout. Rejects if the response ends before the client disconnects. */
  waitForHangUp(options?: WaitOptions): Promise<ModelRequest> {
    const condition = () => {
      if (this.hasHungUp) return this;
      if (!this.isOpen)
        throw new Error(`The client did not disconnect: the request's state is "${this.state}".`);
      return undefined;
    };
    return this.#context.waits.waitUntil("the client to disconnect", condition, options);
  }

  /** Finishes the response if it is open, and ignores later writes. Called when the route closes. */
  abandon(): void {
    if (this.state === "held") this.reply();
    else if (this.isOpen) this.finish();
    this.#isAbandoned = true;
  }

  #createCallId(): string {
    const { responseOptions, format } = this.#parsed;
    return responseOptions.rules.has("short_call_ids")
      ? createId("").slice(0, 9)
      : createId(format.toolCallPrefix);
  }

  #canRespond(): boolean {
    if (!this.isOpen && !this.#isAbandoned)
      throw new Error(`Cannot respond to the request: its state is "${this.state}".`);
    return this.isOpen;
  }

  #sendHeaders(status: number, headers: Record<string, string | number | undefined>): void {
    this.status = status;
    this.#response.writeHead(status, headers);
  }

  #write(frames: string): void {
    if (this.stream && this.isOpen && frames) this.#response.write(frames);
  }

  #end(state: RequestState): void {
    this.state = state;
    this.endedAt = performance.now();
    this.#parsed.recordResponse(this.#builder.blocks, this.#finishReason);
    this.#context.emit(
      { type: this.hasHungUp ? "request_hung_up" : "request_ended", request: this },
      this.endedAt,
    );
  }
}
