// The subset of the app-server protocol that the adapter reads. `codex app-server generate-ts` generates all of it.
import type { Elicitation } from "../agent-mcp.js";

/** An item of a turn. Other item types are ignored. */
export type ThreadItem = { readonly id: string; readonly status?: string } & (
  | { readonly type: "userMessage"; readonly clientId: string | null }
  | { readonly type: "agentMessage"; readonly text: string }
  | {
      readonly type: "commandExecution";
      readonly command: string;
      readonly cwd: string;
      readonly aggregatedOutput: string | null;
      readonly exitCode: number | null;
    }
  | { readonly type: "fileChange"; readonly changes: unknown }
  | {
      readonly type: "mcpToolCall";
      readonly server: string;
      readonly tool: string;
      readonly arguments: unknown;
      readonly result: {
        readonly content: { type: string; text?: string }[];
        readonly structuredContent: unknown;
      } | null;
      readonly error: { readonly message: string } | null;
    }
  | { readonly type: "contextCompaction" }
  | { readonly type: "webSearch"; readonly query: string }
  | { readonly type: "imageView"; readonly path: string }
);

/** The error of a failed turn, or of one attempt of a request. */
export interface TurnError {
  readonly message: string;
  readonly additionalDetails?: string | null;
  readonly codexErrorInfo: string | Record<string, { httpStatusCode?: number | null }> | null;
}

/** The token counts of all of a thread's responses. Codex's `last` is unused: it is stale after an incomplete response. */
export type ThreadTokenUsage = Record<
  "total",
  Record<
    `${"total" | "input" | "cachedInput" | "cacheWriteInput" | "output" | "reasoningOutput"}Tokens`,
    number
  >
>;

/** A turn as defined by the Codex protocol. One Midturn turn can span several Codex turns. */
export interface CodexTurn {
  readonly id: string;
  readonly status: "completed" | "interrupted" | "failed" | "inProgress";
  readonly error: TurnError | null;
}

/** A notification or a request from the app-server. */
export type ServerMessage =
  | { method: "turn/started" | "turn/completed"; params: { turn: CodexTurn } }
  | { method: "item/started" | "item/completed"; params: { item: ThreadItem } }
  | {
      method:
        | "item/agentMessage/delta"
        | "item/reasoning/textDelta"
        | "item/reasoning/summaryTextDelta"
        | "item/commandExecution/outputDelta";
      params: { itemId: string; delta: string };
    }
  | { method: "thread/tokenUsage/updated"; params: { turnId: string; tokenUsage: ThreadTokenUsage } }
  | { method: "item/mcpToolCall/progress"; params: { itemId: string; message: string } }
  | { method: "model/rerouted"; params: { toModel: string } }
  | { method: "thread/closed" | "thread/deleted"; params: object }
  | { method: "error"; params: { error: TurnError; willRetry: boolean } }
  | {
      method: "item/commandExecution/requestApproval" | "item/fileChange/requestApproval";
      params: ItemApprovalRequest;
    }
  | { method: "item/permissions/requestApproval"; params: { reason: string | null; permissions: object } }
  | { method: "mcpServer/elicitation/request"; params: ElicitationRequest };

/** An approval request for a command or a patch. */
export interface ItemApprovalRequest {
  readonly itemId: string;
  /** The action type, such as `command`, or `writeStdin` for input to a running command. */
  readonly kind?: string;
  readonly command?: string | null;
  readonly cwd?: string | null;
  readonly reason?: string | null;
  readonly grantRoot?: string | null;
  readonly networkApprovalContext?: object | null;
  readonly additionalPermissions?: object | null;
}

/** An MCP server's elicitation, or Codex's approval request for an MCP tool call. */
export interface ElicitationRequest extends Elicitation {
  readonly _meta: { codex_approval_kind?: string; tool_name?: string; tool_params?: unknown } | null;
}
