import type { AsyncLocalStorage } from "node:async_hooks";
import type { BaseMessage } from "@langchain/core/messages";
import type { HostTool, NeedsApproval, StepEngine } from "@midturn/sdk-server/steps";
import type { MessageEdits } from "./message-edits.js";

/** The state that the harness passes to its middleware for one `agent.invoke` call. */
export interface Invocation {
  readonly steps: StepEngine;
  readonly needsApproval: NeedsApproval;
  readonly edits: MessageEdits;
  /** Calls `redactMessages` with the agent's middleware. */
  redactMessages(messages: readonly BaseMessage[]): Promise<BaseMessage[]>;
  /** The MCP tools that were declared to the model, by name. */
  readonly mcpTools: Map<string, HostTool>;
  /** The call whose later `wrapToolCall` middleware or tool is executing. */
  readonly activeCall: AsyncLocalStorage<ActiveCall>;
}

/** A tool call that has passed the steering middleware. */
export interface ActiveCall {
  readonly id: string;
  readonly name: string;
  /** The class of the tool that is registered under `name`, if there is one. */
  readonly className: string | undefined;
  /** The LangChain run of the call's tool, while it executes. */
  toolRunId?: string | undefined;
}
