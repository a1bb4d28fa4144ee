import { constants } from "node:buffer";
import { Readable, Writable } from "node:stream";
import {
  type AgentRequestMethod,
  type AgentRequestParamsByMethod,
  type AgentRequestResponsesByMethod,
  type AnyMessage,
  type ClientContext,
  client,
  ndJsonStream,
  RequestError,
  type RequestPermissionOutcome,
  type SessionNotification,
  type ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { PromptBlock } from "../stdio/input.js";
import type { StdioProcess } from "../stdio/stdio-process.js";
import type { TrafficLog } from "../stdio/traffic-log.js";

/** The parameters of `session/request_permission`. */
export interface PermissionRequest {
  readonly sessionId: string;
  readonly toolCall: ToolCallUpdate;
  readonly options: readonly { readonly optionId: string; readonly kind: string }[];
}

/** Handlers for the agent's messages. Any other request gets a "method not found" error. */
export interface ConnectionHandlers {
  handleUpdate(notification: SessionNotification): void;
  handlePermissionRequest(request: PermissionRequest): Promise<RequestPermissionOutcome>;
  /** Handles `craft/drainMidTurnQueue`, and returns the input to add to the session's running prompt. */
  drainSteers(sessionId: string): Promise<readonly PromptBlock[]>;
}

// The SDK's schema rejects the whole request if one option has an unknown `kind`.
const permissionRequestSchema = z.object({
  sessionId: z.string(),
  toolCall: z.looseObject({ toolCallId: z.string() }),
  options: z.array(z.object({ optionId: z.string(), kind: z.string() })),
});

/** An ACP connection to a child process. Requests reject with `HarnessLostError` if the connection is lost. */
export class AcpConnection {
  readonly #agent: ClientContext;

  constructor(
    private readonly process: StdioProcess,
    handlers: ConnectionHandlers,
    trafficLog: TrafficLog,
  ) {
    const input = Readable.toWeb(process.stdout) as ReadableStream<Uint8Array>;
    // A replayed session can contain attachments above the SDK's default limit.
    const stream = ndJsonStream(Writable.toWeb(process.stdin), input, {
      maxMessageBytes: constants.MAX_STRING_LENGTH,
    });
    const createRecorder = (from: "host" | "agent") =>
      new TransformStream<AnyMessage, AnyMessage>({
        transform(message, controller) {
          trafficLog.record(from, message);
          controller.enqueue(message);
        },
      });
    const output = createRecorder("host");
    // A failed write also fails `output.writable`, which closes the connection.
    output.readable.pipeTo(stream.writable).catch(() => {});
    const connection = client({ name: "midturn" })
      .onNotification("session/update", ({ params }) => handlers.handleUpdate(params))
      .onRequest("session/request_permission", permissionRequestSchema, async ({ params }) => ({
        outcome: await handlers.handlePermissionRequest(params),
      }))
      .onRequest("craft/drainMidTurnQueue", z.object({ sessionId: z.string() }), async ({ params }) => {
        const content = await handlers.drainSteers(params.sessionId);
        // One item holds all the steers, because the agent discards the items above its limit.
        return { items: content.length > 0 ? [{ content }] : [] };
      })
      .connect({ readable: stream.readable.pipeThrough(createRecorder("agent")), writable: output.writable });
    void connection.closed.then(() => process.terminate());
    this.#agent = connection.agent;
  }

  /** Sends a request of the ACP specification. An error response rejects with `RequestError`. */
  sendRequest<Method extends AgentRequestMethod>(
    method: Method,
    params: AgentRequestParamsByMethod[Method],
  ): Promise<AgentRequestResponsesByMethod[Method]> {
    return this.#mapConnectionError(this.#agent.request(method, params));
  }

  /** Sends a request of a protocol extension. An error response rejects with `RequestError`. */
  sendExtensionRequest<Response>(method: `_${string}`, params: object): Promise<Response> {
    return this.#mapConnectionError(this.#agent.request<Response>(method, params));
  }

  /** Sends `session/cancel`. A lost connection is reported by the pending `session/prompt` instead. */
  cancelPrompt(sessionId: string): void {
    this.#agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  #mapConnectionError<Response>(request: Promise<Response>): Promise<Response> {
    return request.catch(async (error) => {
      throw error instanceof RequestError ? error : await this.process.exited;
    });
  }
}
