import type { RequestError, SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { TokenUsage } from "@midturn/sdk-server";

/** A provider error, as an agent describes it. */
export interface ProviderErrorDetails {
  readonly message: string;
  readonly statusCode?: number | undefined;
}

/** The conventions of one agent, where ACP has no field or the agent does not use it. */
export interface AgentDialect {
  /** Whether MCP servers belong to the process, so that each session that lists them reconnects them for all. */
  readonly sharesMcpServers?: boolean;
  /** Whether concurrent requests that open a session contend for a lock, so that they must be sent in sequence. */
  readonly opensSessionsSerially?: boolean;
  /**
   * Whether updates of a cancelled or failed prompt can follow its response. The next prompt is then delayed, because
   * the agent would attribute the end of the earlier prompt to it, and respond before it has sent its output.
   */
  readonly sendsLateUpdates?: boolean;
  /** Matches prompt text that the agent would run as a command. @defaultValue text that starts with `/` */
  readonly commandPattern?: RegExp;
  /** Matches a message chunk in which the agent itself reports a provider error. */
  readonly errorChunkPattern?: RegExp;
  /** Converts an update whose meaning is in a vendor field to the standard form. */
  normalizeUpdate?(update: SessionUpdate): SessionUpdate;
  /** Returns whether `update` signals that the model's response failed, so that any later output is a retry. */
  isResponseFailure?(update: SessionUpdate): boolean;
  /** Returns the token usage of one model request, if `update` has it. */
  getRequestUsage?(update: SessionUpdate): TokenUsage | undefined;
  /** Returns the name of the tool, if the agent has it in another field than `name` or the first `title`. */
  getToolName?(toolCall: ToolCallUpdate): string | undefined;
  /** Returns the provider error that made the agent reject a prompt, if that was the cause. */
  getProviderError?(error: RequestError): ProviderErrorDetails | undefined;
  /** Returns whether `error` means that a session does not exist, in addition to ACP's own error code. */
  isSessionNotFound?(error: RequestError): boolean;
}
