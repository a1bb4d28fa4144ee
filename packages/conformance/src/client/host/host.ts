import { create, type DescMethod, type Message, toJsonString } from "@bufbuild/protobuf";
import { Code, type ConnectRouter, type HandlerContext } from "@connectrpc/connect";
import { codeFromString } from "@connectrpc/connect/protocol-connect";
import {
  type Capabilities,
  CapabilitiesSchema,
  Mode,
  Receipt,
  SendMessageRequestSchema,
  type SessionCursor,
  Steering,
  SteerPlacement,
  type SteerRequest,
  type StreamSessionsRequest,
  type StreamTurnRequest,
} from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import type { Trace } from "../trace/trace.js";
import { Call } from "./call.js";
import { createRefusal } from "./refusals.js";
import { getConnection } from "./servers.js";
import { ScriptedSession } from "./session.js";
import { Stream, type StreamFault } from "./stream.js";
import { streamTurnFrames } from "./turn-stream.js";
import { type CallName, type MethodRequest, mutatingMethods, unaryHandlers } from "./unary-handlers.js";
import { extendedServices, withUnknownFields } from "./unknown-fields.js";

/** A mock host that a case controls. It records every call that it receives. */
export class ScriptedHost {
  readonly capabilities: Capabilities = create(CapabilitiesSchema, {
    steering: Steering.NATIVE,
    steerPlacement: SteerPlacement.AFTER_TOOL_RESULTS,
    receipt: Receipt.MODEL_REQUEST,
    features: ["approvals", "queue_editing", "reports_steps", "rewind", "input_requests"],
    heartbeatIntervalMs: 10_000,
  });
  readonly sessions: Map<string, ScriptedSession> = new Map();
  readonly calls: Call[] = [];
  readonly streams: Stream[] = [];
  /** Methods whose calls stay pending until the case responds. Other calls get an immediate response. */
  readonly heldMethods: Set<CallName> = new Set(mutatingMethods);
  /** The content types of the unary calls received. */
  readonly contentTypes: Set<string> = new Set();
  /** Whether to add an unknown field to every outgoing message. */
  sendsUnknownFields = false;
  /** Called for each new `StreamSessions` call, before its first frame. */
  onStream: ((stream: Stream) => void) | undefined;
  readonly #trace: Trace;

  constructor(trace: Trace) {
    this.#trace = trace;
  }

  /** Adds an idle session with no events. */
  addSession(): ScriptedSession {
    const session = new ScriptedSession(`s${this.sessions.size + 1}`, this.#trace);
    this.sessions.set(session.id, session);
    return session;
  }

  /** Injects `fault` into every open `StreamSessions` call. */
  injectStreamFault(fault: StreamFault): void {
    for (const stream of this.streams.filter(({ isOpen }) => isOpen)) stream.injectFault(fault);
  }

  /** Registers the RPC handlers on `router`. */
  registerRoutes(router: ConnectRouter): void {
    const handlers: Record<string, (request: never, context: HandlerContext) => unknown> = {
      getCapabilities: () => ({ capabilities: this.#prepareResponse(this.capabilities) }),
      steer: ({ $typeName, ...fields }: SteerRequest, context) =>
        this.#handleUnaryCall(
          "sendMessage",
          create(SendMessageRequestSchema, { ...fields, mode: Mode.STEER }),
          context,
        ),
      streamSessions: (request, context) => this.#streamSessions(request, context),
      streamTurn: (request, context) => this.#streamTurn(request, context),
    };
    for (const name of Object.keys(unaryHandlers) as CallName[]) {
      handlers[name] = (request, context) => this.#handleUnaryCall(name, request, context);
    }
    for (const service of extendedServices) router.service(service, handlers as never);
  }

  #prepareResponse<T>(message: T): T {
    return this.sendsUnknownFields ? withUnknownFields(message) : message;
  }

  #recordRequest({ localName, input }: DescMethod, request: Message): string {
    const json = toJsonString(localName === "steer" ? SendMessageRequestSchema : input, request);
    this.#trace.record("call", `→ ${localName} ${json}`, json.length > 150 ? json : undefined);
    return json;
  }

  #getSession(id: string): ScriptedSession {
    const session = this.sessions.get(id);
    if (!session) throw createRefusal(Code.NotFound, "session_not_found");
    if (session.error)
      throw createRefusal(codeFromString(session.error.code) ?? Code.NotFound, session.error.reason);
    return session;
  }

  #handleUnaryCall<N extends CallName>(
    name: N,
    request: MethodRequest<N>,
    context: HandlerContext,
  ): Promise<object> {
    this.contentTypes.add(context.requestHeader.get("content-type") ?? "GET");
    const applyRequest = () => {
      const session = this.#getSession(request.sessionId);
      const reply = unaryHandlers[name](request, session, this.capabilities);
      if (mutatingMethods.some((method) => method === name))
        session.lastRespondedSequence = session.state.sequence;
      return this.#prepareResponse(create(context.method.output, reply as Record<string, unknown>));
    };
    return new Promise((resolve, reject) => {
      const json = this.#recordRequest(context.method, request);
      const call = new Call({
        name,
        request,
        json,
        applyRequest,
        resolve,
        reject,
        connection: getConnection(context),
        trace: this.#trace,
      });
      this.calls.push(call);
      call.isHandled = !this.heldMethods.has(name);
      if (call.isHandled) call.respond();
    });
  }

  #checkCursor({ sessionId, cursor }: Pick<SessionCursor, "sessionId" | "cursor">) {
    if (this.sessions.get(sessionId)?.hasIssuedCursor(cursor) !== false) return;
    const actual = `The client requested ${sessionId} from cursor ${JSON.stringify(cursor)}, which that session never issued.`;
    this.#trace.fail(
      new CaseAssertionError(
        "The client sends each cursor unchanged, and only for the session that issued it.",
        actual,
        ["CLIENT-9"],
      ),
    );
  }

  async *#streamSessions(request: StreamSessionsRequest, context: HandlerContext) {
    this.#recordRequest(context.method, request);
    for (const sessionCursor of request.sessions) this.#checkCursor(sessionCursor);
    const stream = new Stream({
      cursors: request.sessions,
      sessions: this.sessions,
      heartbeatIntervalMs: this.capabilities.heartbeatIntervalMs,
      signal: context.signal,
      connection: getConnection(context),
      trace: this.#trace,
    });
    this.streams.push(stream);
    this.onStream?.(stream);
    for await (const frame of stream.generateFrames()) yield this.#prepareResponse(frame);
  }

  async *#streamTurn(request: StreamTurnRequest, context: HandlerContext) {
    this.#recordRequest(context.method, request);
    this.#checkCursor(request);
    const session = this.#getSession(request.sessionId);
    const { heartbeatIntervalMs } = this.capabilities;
    const streamOptions = { trace: this.#trace, heartbeatIntervalMs, signal: context.signal };
    for await (const frame of streamTurnFrames(request, session, streamOptions))
      yield this.#prepareResponse(frame);
  }
}
