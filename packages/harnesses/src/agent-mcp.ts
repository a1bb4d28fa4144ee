// Elicitation and availability helpers for agents that connect to MCP servers directly.
import type { Report, TurnContext } from "@midturn/sdk-server";

/** The parameters of an MCP server's `elicitation/create`. */
export interface Elicitation {
  readonly serverName: string;
  readonly mode?: string;
  readonly message: string;
  readonly requestedSchema?: object;
}

/** The response to an `Elicitation`. */
export interface ElicitationResult {
  readonly action: "accept" | "decline" | "cancel";
  readonly content?: unknown;
}

/** Converts the elicitations of one run to input requests. */
export class ElicitationForwarder {
  readonly #waitingCallIds = new Set<string>();

  constructor(private readonly turn: TurnContext) {}

  /**
   * Requests input from the user. An elicitation that is not a form, or that belongs to no call, is declined.
   *
   * @param callIds - The server's running calls. An elicitation does not name its call, so the oldest one that has no
   * open request is used.
   */
  async requestAnswer(
    { mode = "form", message, requestedSchema: schema, serverName }: Elicitation,
    callIds: readonly string[],
  ): Promise<ElicitationResult> {
    const callId = callIds.find((id) => !this.#waitingCallIds.has(id));
    if (mode !== "form" || !schema || !callId) return { action: "decline" };
    this.#waitingCallIds.add(callId);
    try {
      const prompt = message || `The MCP server "${serverName}" requests input.`;
      const result = await this.turn.requestInput(callId, { prompt, schema });
      if (result.type === "answered") return { action: "accept", content: result.value };
      return { action: result.type === "declined" ? "decline" : "cancel" };
    } finally {
      this.#waitingCallIds.delete(callId);
    }
  }
}

/** Creates the report that notifies clients that a turn runs without the tools of the MCP server `server`. */
export function createUnavailableServerReport(server: string): Report {
  const message = `The MCP server "${server}" is unavailable.`;
  return { type: "custom", name: "mcp_server_unavailable", value: { server, message } };
}
