import type { PromptResponse, SessionUpdate } from "@agentclientprotocol/sdk";
import type { PromptBlock } from "../../stdio/input.js";
import type { ThreadRun } from "../../stdio/thread-run.js";

/** The prompt that a `SteerChannel` steers. */
export interface SteerContext {
  readonly run: ThreadRun;
  /** Sends another `session/prompt` for the same session. */
  sendPrompt(blocks: readonly PromptBlock[]): Promise<PromptResponse>;
  /** Sends a request of a protocol extension for the same session. */
  sendExtensionRequest<Response>(method: `_${string}`, params: object): Promise<Response>;
  /** Sends `session/cancel`. */
  cancel(): void;
}

/** An agent-specific mechanism for sending steers during one prompt. */
export interface SteerChannel {
  /** See `PromptExchange.pullsSteers`. */
  readonly pullsSteers: boolean;
  /** Adds `blocks` to the running prompt. Returns false if the agent did not accept them. */
  sendSteer(blocks: readonly PromptBlock[]): Promise<boolean>;
  handleUpdate?(update: SessionUpdate): void;
  /** Called before the agent receives the denial of a tool call. */
  handleDenial?(): void;
  /** Handles `craft/drainMidTurnQueue`, and returns the input to add. */
  drainSteers?(): Promise<readonly PromptBlock[]>;
  /** Called with the prompt's response. Resolves with the final response, once the agent is idle. */
  waitUntilIdle?(response: Promise<PromptResponse>): Promise<PromptResponse>;
}

/** Creates the channel of one prompt. */
export type SteerChannelFactory = (context: SteerContext) => SteerChannel;
