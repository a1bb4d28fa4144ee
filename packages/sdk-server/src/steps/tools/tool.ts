import type { LanguageModelV4FunctionTool } from "@ai-sdk/provider";
import type { ToolOutcome } from "@midturn/protocol";
import type { InputResult, TurnContext } from "../../harness.js";
import type { ToolContent } from "./tool-content.js";

/** A tool that the engine runs: an AI SDK tool or an MCP server's tool. */
export interface RegisteredTool {
  readonly definition: LanguageModelV4FunctionTool;
  /** Validates a call's input, so that no approval is requested for an invalid call. */
  prepare(input: Record<string, unknown>, callId: string, turn: TurnContext): Promise<PreparedCall>;
}

/** A valid call that has not run. */
export interface PreparedCall {
  readonly needsApproval: boolean;
  run(call: RunningCall): Promise<ToolOutput>;
  /** Replaces `run` after a restart during an input request that had a `continuation`. */
  resume?(call: RunningCall, continuation: unknown, answer: InputAnswer): Promise<ToolOutput>;
}

/** The interface of a registered tool to its call. See `ToolContext`. */
export interface RunningCall extends Pick<TurnContext, "tenant" | "sessionId" | "turnId" | "signal"> {
  readonly idempotencyKey: string;
  /** Without a `prompt`, the client runs the call. `continuation` is a JSON value. */
  requestInput(request: { prompt?: string; schema: object; continuation?: unknown }): Promise<InputAnswer>;
  reportProgress(progress: ToolProgress): void;
}

/** A user's response to an input request. */
export type InputAnswer = Exclude<InputResult, { type: "cancelled" }>;

/** The progress of a running tool. */
export interface ToolProgress {
  /** A human-readable status, truncated to 1,000 characters. */
  readonly message?: string | undefined;
  /** The amount of work that is done, in the tool's own unit. */
  readonly progress?: number | undefined;
  /** The total amount of work, in the same unit. */
  readonly total?: number | undefined;
}

/** The result of a call. */
export interface ToolOutput {
  readonly outcome: ToolOutcome;
  readonly output: ToolContent;
  /** A JSON value for clients, which the model does not read. */
  readonly structuredOutput?: unknown;
}
