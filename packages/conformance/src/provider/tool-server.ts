import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  CLIENT_CAPABILITIES_META_KEY,
  createMcpHandler,
  fromJsonSchema,
  McpServer,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Json } from "./formats/format.js";
import { type McpCallRequest, McpInvocation, type PendingElicitations } from "./mcp-invocation.js";
import type { Invocation, ToolOutcome } from "./tool-call.js";
import { scriptedTool } from "./tool-definition.js";

/** Serves the tool over MCP and plain HTTP. `body` is the parsed JSON of the request. */
export interface ToolServer {
  /** Registers the callback for executions whose arguments contain `ticket`. */
  register(ticket: string, execute: (invocation: Invocation) => void): void;
  serveHttp(response: ServerResponse, body: unknown): Promise<void>;
  serveMcp(request: IncomingMessage, response: ServerResponse, body: unknown): Promise<void>;
}

const argumentsSchema = z.looseObject({ ticket: z.string() });
const rpcSchema = z.object({
  method: z.string().optional(),
  id: z.unknown().optional(),
  params: z.object({ requestId: z.unknown().optional(), capabilities: z.unknown().optional() }).optional(),
  result: z.unknown().optional(),
});
const elicitationCapabilitySchema = z.object({ elicitation: z.object({}) });

/** Creates the tool server of a provider. */
export function createToolServer(): ToolServer {
  const executorsByTicket = new Map<string, (invocation: Invocation) => void>();
  const abortControllers = new Map<string, AbortController>();
  const capabilitiesBySessionId = new Map<unknown, unknown>();
  const pendingElicitations: PendingElicitations = new Map();
  const inputSchema = fromJsonSchema<Json>(scriptedTool.inputSchema);

  function startRun(invocation: Invocation): void {
    const execute = executorsByTicket.get(argumentsSchema.safeParse(invocation.arguments).data?.ticket ?? "");
    if (execute) execute(invocation);
    else
      invocation.respond({
        isError: true,
        text: 'The arguments must be a JSON object with the "ticket" of a tool call from the model.',
      });
  }

  function takePendingElicitation(id: unknown): McpInvocation | undefined {
    const invocation = pendingElicitations.get(`${id}`);
    pendingElicitations.delete(`${id}`);
    return invocation;
  }

  /** Continues the run that issued the request's `requestState`, or else starts a new run. */
  function serveToolCall(callRequest: McpCallRequest) {
    const pendingInvocation = takePendingElicitation(callRequest.context.mcpReq.requestState());
    const invocation = pendingInvocation ?? new McpInvocation(callRequest, pendingElicitations);
    const result = invocation.serve(callRequest);
    if (!pendingInvocation) startRun(invocation);
    return result;
  }

  /** Gets or creates the controller for request `id`. A call and its cancellation can arrive in either order. */
  function getAbortController(request: IncomingMessage, id: unknown): AbortController {
    const session = request.headers["mcp-session-id"];
    if (!session) return new AbortController();
    const key = JSON.stringify([session, id]);
    const abortController = abortControllers.get(key) ?? new AbortController();
    abortControllers.set(key, abortController);
    return abortController;
  }

  return {
    register: (ticket, execute) => executorsByTicket.set(ticket, execute),

    async serveHttp(response, body) {
      const disconnectController = new AbortController();
      response.once("close", () => disconnectController.abort());
      const { text, isError } = await new Promise<ToolOutcome>((respond) =>
        startRun({ via: "http", arguments: body as Json, signal: disconnectController.signal, respond }),
      );
      response.writeHead(isError ? 500 : 200, { "content-type": "text/plain; charset=utf-8" }).end(text);
    },

    async serveMcp(request, response, body) {
      // Before revision 2026-07-28, a client cancels by request id, which is unique only within its session.
      // Each client therefore gets a session id, which also identifies its capabilities.
      const { data: rpcMessage } = rpcSchema.safeParse(body);
      if (rpcMessage?.method === "initialize") {
        const sessionId = randomUUID();
        capabilitiesBySessionId.set(sessionId, rpcMessage.params?.capabilities);
        response.setHeader("mcp-session-id", sessionId);
      }
      if (rpcMessage && !rpcMessage.method)
        takePendingElicitation(rpcMessage.id)?.resolveElicitation(rpcMessage.result);
      if (rpcMessage?.method === "notifications/cancelled")
        getAbortController(request, rpcMessage.params?.requestId).abort();
      const abortController =
        rpcMessage?.method === "tools/call"
          ? getAbortController(request, rpcMessage.id)
          : new AbortController();

      const handler = createMcpHandler(({ era }) => {
        const server = new McpServer({ name: "midturn-scripted-provider", version: "1.0.0" });
        server.registerTool(
          scriptedTool.name,
          { description: scriptedTool.description, inputSchema },
          (input, context) => {
            const capabilities =
              era === "legacy"
                ? capabilitiesBySessionId.get(request.headers["mcp-session-id"])
                : (context.mcpReq.envelope as Json)[CLIENT_CAPABILITIES_META_KEY];
            return serveToolCall({
              arguments: input,
              context,
              signal: abortController.signal,
              supportsElicitation: elicitationCapabilitySchema.safeParse(capabilities).success,
              legacyTransport: era === "legacy" ? server.server.transport : undefined,
            });
          },
        );
        // The tool list is constant, so let agents cache it across turns.
        server.server.setRequestHandler("tools/list", () => ({
          tools: [scriptedTool],
          ttlMs: 3_600_000,
          cacheScope: "private",
        }));
        return server;
      });
      response.once("close", () => {
        abortController.abort();
        void handler.close();
      });
      await toNodeHandler(handler)(request, response, body);
    },
  };
}
