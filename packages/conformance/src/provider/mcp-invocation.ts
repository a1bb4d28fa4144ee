import { addAbortListener } from "node:events";
import {
  type CallToolResult,
  type InputRequiredResult,
  inputRequired,
  type ServerContext,
  type Transport,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { createId, type Json } from "./formats/format.js";
import type { Elicitation, ElicitationResult, Invocation, ToolOutcome, ToolProgress } from "./tool-call.js";

/** One `tools/call` request. */
export interface McpCallRequest {
  readonly arguments: Json;
  readonly context: ServerContext;
  /** Aborts when the client cancels the request or disconnects. */
  readonly signal: AbortSignal;
  /** Whether the client declared the `elicitation` capability. */
  readonly supportsElicitation: boolean;
  /** Set before revision 2026-07-28, where the server sends `elicitation/create` on the response stream. */
  readonly legacyTransport: Transport | undefined;
}

/** The invocations that wait for an elicitation result, by `requestState` or JSON-RPC id. */
export type PendingElicitations = Map<string, McpInvocation>;

const elicitationKey = "answer";
const resultSchema = z
  .object({
    action: z.enum(["accept", "decline", "cancel"]),
    content: z.record(z.string(), z.unknown()).optional(),
  })
  .catch({ action: "cancel" });

/**
 * One execution of the tool over MCP. From revision 2026-07-28, an elicitation ends the `tools/call` request and
 * the client's retry continues the execution, so one invocation can span several requests.
 */
export class McpInvocation implements Invocation {
  readonly via = "mcp";
  readonly arguments: Json;
  readonly supportsElicitation: boolean;
  readonly signal: AbortSignal;
  readonly #abortController = new AbortController();
  readonly #pendingElicitations: PendingElicitations;
  readonly #finalResult = Promise.withResolvers<CallToolResult>();
  #request: McpCallRequest;
  #endRequest: ((result: InputRequiredResult) => void) | undefined;
  #resolveElicitation: ((result: ElicitationResult) => void) | undefined;

  constructor(request: McpCallRequest, pendingElicitations: PendingElicitations) {
    this.arguments = request.arguments;
    this.supportsElicitation = request.supportsElicitation;
    this.signal = this.#abortController.signal;
    this.#request = request;
    this.#pendingElicitations = pendingElicitations;
  }

  /** Returns the response to the first request or to a retry, which resolves the pending elicitation. */
  async serve(request: McpCallRequest): Promise<CallToolResult | InputRequiredResult> {
    const inputRequiredResult = Promise.withResolvers<InputRequiredResult>();
    const abortListener = addAbortListener(request.signal, () => this.#abortController.abort());
    this.#request = request;
    this.#endRequest = inputRequiredResult.resolve;
    this.resolveElicitation(request.context.mcpReq.inputResponses?.[elicitationKey]);
    const result = await Promise.race([this.#finalResult.promise, inputRequiredResult.promise]);
    abortListener[Symbol.dispose]();
    return result;
  }

  /** Resolves the pending elicitation, if any. A malformed `result` is equivalent to `cancel`. */
  resolveElicitation(result: unknown): void {
    this.#resolveElicitation?.(resultSchema.parse(result));
  }

  respond({ text, isError, structuredContent }: ToolOutcome): void {
    this.#finalResult.resolve({ content: [{ type: "text", text }], isError, structuredContent });
  }

  elicit(elicitation: Elicitation): Promise<ElicitationResult> {
    const { context, legacyTransport } = this.#request;
    const { promise, resolve } = Promise.withResolvers<ElicitationResult>();
    const id = createId("elicitation_");
    const inputRequest = inputRequired.elicit(elicitation as Parameters<typeof inputRequired.elicit>[0]);
    this.#resolveElicitation = resolve;
    this.#pendingElicitations.set(id, this);
    if (legacyTransport)
      legacyTransport
        .send({ jsonrpc: "2.0", id, ...inputRequest }, { relatedRequestId: context.mcpReq.id })
        .catch(() => resolve({ action: "cancel" }));
    else
      this.#endRequest?.(
        inputRequired({ inputRequests: { [elicitationKey]: inputRequest }, requestState: id }),
      );
    return promise;
  }

  reportProgress(progress: ToolProgress): boolean {
    const { _meta: meta, notify } = this.#request.context.mcpReq;
    if (meta?.progressToken === undefined) return false;
    const params = { progressToken: meta.progressToken, ...progress };
    // The notification fails only if the client has disconnected, which `signal` reports.
    notify({ method: "notifications/progress", params }).catch(() => {});
    return true;
  }
}
