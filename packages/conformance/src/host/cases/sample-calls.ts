import { fromJson, type JsonObject } from "@bufbuild/protobuf";
import { AgentService, type Feature, SessionService } from "@midturn/protocol";
import type { Caller } from "../kit/caller.js";
import type { TestHost } from "../kit/host.js";

/** A valid sample request for one unary method. */
export interface SampleCall {
  /** The service and method, such as `SessionService/GetSession`. */
  readonly path: string;
  /** The feature that the method requires. Undefined for a core method. */
  readonly feature: Feature | undefined;
  /** The request, as Protobuf JSON. */
  readonly body: JsonObject;
  /** Calls the method over the run's protocol. `body` defaults to the sample request. */
  send(caller: Caller, body?: JsonObject): Promise<unknown>;
}

/** Returns a sample request for each unary method, for requirements that apply to all of them. */
export function getSampleCalls({ agentId }: TestHost, sessionId: string): SampleCall[] {
  const message = { sessionId, messageId: "A" };
  const content = [{ text: "Answer in one word." }];
  const samples: [string, JsonObject, Feature?][] = [
    ["getCapabilities", { agentId }],
    ["listAgents", {}, "agent_settings"],
    ["updateAgent", { agentId: agentId || "main" }, "agent_settings"],
    ["createSession", { sessionId, agentId }],
    ["getSession", { sessionId }],
    ["listSessions", { pageSize: 1 }, "session_management"],
    ["updateSession", { sessionId }, "session_management"],
    ["sendMessage", { ...message, content }],
    ["steer", { ...message, content, turnId: "T" }],
    ["getMessage", message],
    ["updateMessage", { ...message, requestId: "R", revision: 1, hold: {} }, "queue_editing"],
    ["withdrawMessage", message],
    ["updateQueue", { sessionId, requestId: "R", action: "QUEUE_ACTION_HOLD" }],
    ["stopTurn", { sessionId, turnId: "T" }],
    ["answerApproval", { sessionId, approvalId: "P", approved: true }, "approvals"],
    ["answerInput", { sessionId, inputId: "I", json: "{}" }, "input_requests"],
    ["getFile", { sessionId, fileId: "F" }, "files"],
    ["deleteSession", { sessionId }, "session_management"],
  ];
  return [...AgentService.methods, ...SessionService.methods].flatMap((method) => {
    const [name, body, feature] = samples.find(([name]) => name === method.localName) ?? [];
    if (!name || !body) return [];
    const send = (caller: Caller, json = body) => {
      const client = { ...caller.agents, ...caller.sessions } as unknown as Record<
        string,
        (request: unknown) => Promise<unknown>
      >;
      return Promise.resolve(client[name]?.(fromJson(method.input, json)));
    };
    return [{ path: `${method.parent.name}/${method.name}`, feature, body, send }];
  });
}
