import type { SupervisedProcessOptions } from "@midturn/sdk-server";
import type { PromptInput } from "./input.js";
import type { ListenerSlot } from "./listener-slot.js";
import type { StdioProcess } from "./stdio-process.js";

/** How to start an agent process and connect to it. */
export interface AgentProtocol<Client extends AgentClient> {
  /** The agent's name in error messages. */
  readonly name: string;
  readonly launchOptions: SupervisedProcessOptions;
  /** Performs the protocol's handshake with a new process. */
  connect(process: StdioProcess): Promise<Client>;
}

/** A connection to one agent process. A thread is the agent's own conversation for one session. */
export interface AgentClient {
  readonly process: StdioProcess;
  /** Starts a thread and returns its id. */
  startThread(): Promise<string>;
  /** Loads a thread. Returns false if the agent no longer has it. */
  resumeThread(threadId: string): Promise<boolean>;
  /** Prepares a thread that is still loaded for another run. If it rejects, no prompt is sent. */
  prepareThread?(threadId: string): Promise<void>;
  /** Returns the listener slot of a loaded thread, if the agent can start turns. Requires `followAgentTurn`. */
  getListenerSlot?(threadId: string): ListenerSlot<unknown>;
  /** Releases the resources of a loaded thread. */
  unloadThread(threadId: string): Promise<unknown>;
  /** Deletes a thread, if it exists. */
  deleteThread(threadId: string): Promise<unknown>;
}

/** One prompt, from its submission until the agent is idle again. */
export interface PromptExchange {
  /**
   * Whether the exchange calls `ThreadRun.forwardSteers` itself, when the agent can accept a steer. Otherwise each
   * steer is forwarded on arrival.
   *
   * @defaultValue false
   */
  readonly pullsSteers?: boolean;
  /** Sends `input`, handles the agent's messages, and settles when the agent is idle again. */
  sendPrompt(input: PromptInput): Promise<void>;
  /** Handles the messages of a turn that the agent has started by itself, and settles when it is idle again. */
  followAgentTurn?(): Promise<void>;
  /** Adds `input` to the running prompt. Returns false if the agent did not accept it. */
  sendSteer(input: PromptInput): Promise<boolean>;
  /** Requests cancellation of the running prompt. */
  cancel(): void;
}

/** Returns whether `request` found its thread. Any other error is rethrown, since the thread may still exist. */
export async function isThreadFound(request: Promise<unknown>): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    // ACP has an error code for this. Codex and codex-acp have only a message.
    const { code, message, data } = error as { code?: number; message: string; data?: { details?: string } };
    if (code === -32002 || `${message} ${data?.details}`.includes("no rollout found")) return false;
    throw error;
  }
}
