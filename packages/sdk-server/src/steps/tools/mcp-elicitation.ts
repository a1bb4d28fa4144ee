import { AsyncLocalStorage } from "node:async_hooks";
import {
  type ElicitRequestParams,
  type ElicitResult,
  ProtocolError,
  ProtocolErrorCode,
} from "@modelcontextprotocol/client";
import type { InputAnswer } from "./tool.js";

/** A `tools/call` request that is in flight, and can receive its server's `elicitation/create`. */
export interface ElicitationTarget {
  /** Identifies the call's turn and session. */
  readonly turnKey: string;
  elicit(params: ElicitRequestParams): Promise<ElicitResult>;
}

const targetStorage = new AsyncLocalStorage<ElicitationTarget>();

/**
 * Routes one connection's `elicitation/create` requests, which do not name their call. Revision 2026-07-28 replaces
 * them with `input_required` results.
 */
export class ElicitationRouter {
  readonly #targets = new Set<ElicitationTarget>();

  /** Calls `sendCall`, and routes its requests to `target` until it settles. */
  async trackCall<Result>(target: ElicitationTarget, sendCall: () => Promise<Result>): Promise<Result> {
    this.#targets.add(target);
    try {
      return await targetStorage.run(target, sendCall);
    } finally {
      this.#targets.delete(target);
    }
  }

  /** @throws ProtocolError if the request could belong to more than one session, or to none. */
  async routeRequest(params: ElicitRequestParams): Promise<ElicitResult> {
    // Over Streamable HTTP, a request on a call's response stream is read in that call's async context.
    const streamTarget = targetStorage.getStore();
    const candidates = [...this.#targets].filter((target) => target === (streamTarget ?? target));
    const [target] = candidates;
    if (target && candidates.every(({ turnKey }) => turnKey === target.turnKey)) return target.elicit(params);
    throw new ProtocolError(
      ProtocolErrorCode.InvalidRequest,
      target
        ? "The elicitation cannot be routed, because several sessions have a tool call on this connection. Retry the call, or use Streamable HTTP or MCP revision 2026-07-28."
        : "The elicitation cannot be routed, because no tool call is running.",
    );
  }
}

/** Converts a form elicitation to an input request. @throws ProtocolError for any other request. */
export function toInputRequest(params: unknown): { prompt: string; schema: object } {
  const { message, requestedSchema: schema } = Object(params);
  if (typeof message !== "string" || typeof schema !== "object" || schema === null)
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, "The host supports only form elicitation.");
  return { prompt: message || "The tool requires input.", schema: { type: "object", ...schema } };
}

/** Converts an answer to the result of an elicitation. */
export function toElicitResult(answer: InputAnswer): ElicitResult {
  return answer.type === "answered"
    ? { action: "accept", content: answer.value as ElicitResult["content"] }
    : { action: "decline" };
}
