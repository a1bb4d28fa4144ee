// The subset of `@anthropic-ai/claude-agent-sdk` that the adapter uses. The package is too large to be a
// build dependency, and its own types lack the lifecycle frames and `cancelQueued`.

/** A content block, in the format of the Messages API. */
export type Block =
  | { type: "text"; text: string }
  | { type: "image" | "document"; source: { type: "base64"; media_type: string; data: string } }
  | ToolUse
  | ToolResultBlock;

/** A tool call from the model. */
export interface ToolUse {
  type: "tool_use";
  id: string;
  name: string;
  input: unknown;
}

/** The result of a tool call. */
export interface ToolResultBlock {
  type: "tool_result";
  tool_use_id: string;
  content?: string | Block[];
  is_error?: boolean;
}

/** An event of the model's response stream. */
export type StreamEvent =
  | { type: "message_start"; message: { model?: string; usage?: Usage } }
  | { type: "content_block_start" }
  | { type: "content_block_delta"; delta: { text?: string; thinking?: string } }
  | { type: "message_delta"; delta: { stop_reason: string | null }; usage?: Usage };

/** Cumulative token counts. `input_tokens` excludes the cache tokens. */
export type Usage = Partial<
  Record<`${"input" | "output" | "cache_read_input" | "cache_creation_input"}_tokens`, number | null>
> & { output_tokens_details?: { thinking_tokens?: number | null } | null };

/** A message from Claude's process. `parent_tool_use_id` is set on a subagent's frames. */
export type Frame = { uuid: string; parent_tool_use_id?: string | null } & (
  | { type: "command_lifecycle"; command_uuid: string; state: string }
  | { type: "stream_event"; event: StreamEvent }
  | { type: "assistant"; message: { content: Block[] }; error?: string }
  | { type: "user"; message: { content: string | Block[] } }
  | SystemFrame
  | ResultFrame
);

/** A status frame from Claude's process. The optional fields depend on `subtype`. */
export interface SystemFrame {
  type: "system";
  subtype: string;
  status?: string | null;
  error_status?: number | null;
  mcp_servers?: { name: string; status: string }[];
  /** Every running background task. */
  tasks?: { task_type: string }[];
}

/** The last frame of a prompt. */
export interface ResultFrame {
  type: "result";
  subtype: string;
  is_error: boolean;
  api_error_status?: number | null;
  api_error?: string;
  stop_reason?: string | null;
  terminal_reason?: string;
  result?: string;
  errors?: string[];
  /** The source of the prompt, such as `human` or `task-notification`. */
  origin?: { kind: string };
}

/** The input of a `PreToolUse` hook. `agent_id` is set inside a subagent. */
export interface ToolHookInput {
  agent_id?: string;
  tool_use_id: string;
  tool_name: string;
  tool_input: unknown;
}

/** The input of a `PostToolBatch` hook. */
export interface BatchHookInput {
  agent_id?: string;
  tool_calls: { tool_use_id: string }[];
}

/** The return value of a hook. */
export interface HookOutput {
  continue?: boolean;
  hookSpecificOutput?:
    | {
        hookEventName: "PreToolUse";
        permissionDecision?: "ask" | "deny";
        permissionDecisionReason?: string;
        updatedInput?: unknown;
      }
    | { hookEventName: "PostToolBatch"; additionalContext: string };
}

/** The return value of `canUseTool`. The tool runs with `updatedInput`. */
export type Permission = { behavior: "allow"; updatedInput: unknown } | { behavior: "deny"; message: string };

/** The SDK options that the adapter reads. It passes the others through. */
export interface SdkOptions {
  env?: Record<string, string>;
  allowedTools?: string[];
  disallowedTools?: string[];
  permissionMode?: string;
  settingSources?: string[];
  hooks?: Record<string, unknown[]>;
  stderr?: (text: string) => void;
}

/** The SDK's handle to a running Claude process. */
export interface Query extends AsyncIterable<Frame> {
  interrupt(options: { cancelQueued: boolean }): Promise<unknown>;
  close(): void;
}

/** The SDK's `query`. */
export type QueryFunction = (input: { prompt: AsyncIterable<unknown>; options: object }) => Query;
