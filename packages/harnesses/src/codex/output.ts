import { isDeepStrictEqual } from "node:util";
import { FinishReason, StepOutcome, ToolOutcome } from "@midturn/protocol";
import type { TokenUsage } from "@midturn/sdk-server";
import type { ThreadRun } from "../stdio/thread-run.js";
import { toToolCallReport, toToolResultReport } from "./items.js";
import type { ElicitationRequest, ItemApprovalRequest, ThreadItem } from "./protocol.js";

interface OpenCall {
  /** The latest version of the item. */
  item: ThreadItem;
  output: string;
  /** False once the reported call has had an approval, or no longer matches `item`. */
  isApprovable: boolean;
}

/** Reports the model output and the tool calls of one Codex turn, step by step. */
export class OutputTracker {
  readonly #openCalls = new Map<string, OpenCall>();
  readonly #streamingItemIds = new Set<string>();
  /** The open step's content: only streamed text, or at least one item that is recorded in Codex's history. */
  #stepContent: "none" | "streamed" | "recorded" = "none";
  #hasToolCall = false;
  /** The latest response, until it is known to have succeeded. Codex sends its error after its usage. */
  #response: { readonly usage: TokenUsage | undefined } | undefined;
  #compaction: { usage?: TokenUsage } | undefined;

  constructor(
    private readonly run: ThreadRun,
    private readonly trustedServers: readonly string[],
  ) {}

  /** Whether a tool call or text item has started in this step and has not completed. */
  get hasOpenItem(): boolean {
    return this.#openCalls.size > 0 || this.#streamingItemIds.size > 0;
  }

  /** Whether a compaction has started and has not completed. */
  get isCompacting(): boolean {
    return this.#compaction !== undefined;
  }

  /** Discards the state of a compaction that did not complete. */
  discardCompaction(): void {
    this.#compaction = undefined;
  }

  /** Reports a delta of text or reasoning. */
  addDelta(type: "text" | "reasoning", itemId: string, text: string): void {
    this.#streamingItemIds.add(itemId);
    if (this.#stepContent === "none") this.#stepContent = "streamed";
    this.run.report({ type, text });
  }

  /** Buffers the output of a running command. */
  addCommandOutput(itemId: string, text: string): void {
    const call = this.#openCalls.get(itemId);
    if (call) call.output += text;
  }

  /** Reports the progress message of a running tool. */
  reportProgress(callId: string, message: string): void {
    if (this.#openCalls.has(callId)) this.run.report({ type: "toolProgress", callId, message });
  }

  /** Returns the ids of the running calls to an MCP server, oldest first. */
  getMcpCallIds(serverName: string): string[] {
    return [...this.#openCalls].flatMap(([id, { item }]) =>
      item.type === "mcpToolCall" && item.server === serverName ? id : [],
    );
  }

  /** Handles `item/started`. The query of a web search is known only when it completes. */
  startItem(item: ThreadItem): void {
    this.finishStep();
    if (item.type === "contextCompaction") this.#compaction = {};
    if (item.type !== "webSearch") this.#openCall(item);
  }

  /** Handles `item/completed`, which means that the item is in Codex's history. */
  completeItem(item: ThreadItem): void {
    if (item.type === "contextCompaction") {
      this.run.report({ type: "contextCompacted", ...this.#compaction });
      this.#compaction = undefined;
    }
    if (item.type === "webSearch") this.#openCall(item);
    if (item.type === "agentMessage" && !this.#streamingItemIds.has(item.id))
      this.addDelta("text", item.id, item.text);
    if (this.#streamingItemIds.delete(item.id)) this.#stepContent = "recorded";
    // The host itself closes a call that a stop interrupted, as cancelled or skipped.
    const wasStopped = this.run.isAborted && item.status !== "completed";
    // The only interrupted item that Codex completes is a command that had just started. It stays open here.
    if (wasStopped && item.type === "commandExecution" && item.exitCode === null) return;
    if (this.#openCalls.delete(item.id) && !wasStopped) this.run.report(toToolResultReport(item));
  }

  /** Records the end of a request and its tools. A slow command keeps running, and the model gets its partial output. */
  endResponse(usage: TokenUsage | undefined): void {
    if (this.#compaction) {
      this.#compaction.usage = usage ?? this.#compaction.usage;
      return;
    }
    if (usage && this.#response?.usage) this.finishStep();
    if (!usage && this.#stepContent !== "recorded") return;
    this.#response = { usage: usage ?? this.#response?.usage };
    if (this.run.isAborted) return;
    for (const [callId, { item, output }] of this.#openCalls) {
      if (item.type !== "commandExecution") continue;
      const partialOutput = `${output}\n[The command is still running.]`.trimStart();
      this.run.report({ type: "toolResult", callId, outcome: ToolOutcome.OK, output: partialOutput });
    }
  }

  /** Ends the step of a response that no error has followed, if there is one. */
  finishStep(): void {
    if (!this.#response) return;
    const { usage } = this.#response;
    this.#response = undefined;
    const finishReason = this.#hasToolCall ? FinishReason.TOOL_CALLS : FinishReason.STOP;
    if (!this.run.isAborted) this.#endStep(StepOutcome.FINISHED, finishReason, usage);
    else if (usage) this.#endStep(StepOutcome.CUT, finishReason, usage);
  }

  /**
   * Ends the step of a request that failed. A retry contains only the completed items.
   *
   * @param finishReason - Set if the response was truncated or filtered.
   */
  failStep(willRetry: boolean, finishReason: string | undefined): void {
    if (this.#compaction) return;
    // A response with usage has ended. Unless it was incomplete, the error belongs to the request after it.
    if (this.#response?.usage && !finishReason) this.finishStep();
    const usage = this.#response?.usage;
    this.#response = undefined;
    if (finishReason && !willRetry) this.#endStep(StepOutcome.FINISHED, finishReason, usage);
    else if (willRetry && this.#stepContent !== "none")
      this.#endStep(
        this.#stepContent === "recorded" ? StepOutcome.CUT : StepOutcome.ABANDONED,
        finishReason,
        usage,
      );
  }

  /** Requests approval for a command or a patch. The reported call is used only if it shows the whole request. */
  async requestItemApproval(request: ItemApprovalRequest): Promise<boolean> {
    const {
      itemId,
      reason,
      grantRoot,
      networkApprovalContext: network,
      additionalPermissions: permissions,
    } = request;
    const call = this.#openCalls.get(itemId);
    const reportedItem = call?.item.type === "commandExecution" ? call.item : undefined;
    const changes = call?.item.type === "fileChange" ? call.item.changes : undefined;
    const command = request.command ?? reportedItem?.command;
    const cwd = request.cwd ?? reportedItem?.cwd;
    const kind = request.kind === "command" ? undefined : request.kind;
    // Deny a request that has no command, changes or network context to display.
    if (!(command || changes || network)) return false;

    const isSameAction = command === reportedItem?.command && cwd === reportedItem?.cwd && !kind;
    if (call?.isApprovable && isSameAction && !(reason || grantRoot || network || permissions)) {
      call.isApprovable = false;
      return this.run.requestApproval(itemId);
    }
    return this.run.requestPermission({
      kind,
      command,
      cwd,
      changes,
      reason,
      grantRoot,
      network,
      permissions,
    });
  }

  /** Requests approval for an MCP tool call. */
  async requestMcpApproval({ serverName, _meta: meta }: ElicitationRequest): Promise<boolean> {
    // The request has no item id.
    const call = this.#openCalls
      .values()
      .find(
        ({ item, isApprovable }) =>
          isApprovable &&
          item.type === "mcpToolCall" &&
          item.server === serverName &&
          item.tool === meta?.tool_name &&
          isDeepStrictEqual(item.arguments ?? {}, meta.tool_params ?? {}),
      );
    if (!call || meta?.codex_approval_kind !== "mcp_tool_call") return false;
    call.isApprovable = false;
    if (!this.trustedServers.includes(serverName)) return this.run.requestApproval(call.item.id);
    // Codex is configured to ask for trusted servers too, so that each call is stored before it runs.
    await this.run.turn.emit();
    return !this.run.isAborted;
  }

  #openCall(item: ThreadItem): void {
    const report = toToolCallReport(item);
    if (!report) return;
    const call = this.#openCalls.get(item.id);
    if (call) {
      call.isApprovable &&= isDeepStrictEqual(report, toToolCallReport(call.item));
      call.item = item;
      return;
    }
    this.#openCalls.set(item.id, { item, output: "", isApprovable: true });
    this.#stepContent = "recorded";
    this.#hasToolCall = true;
    this.run.report(report);
  }

  #endStep(outcome: StepOutcome, finishReason?: string, usage?: TokenUsage): void {
    this.#openCalls.clear();
    this.#streamingItemIds.clear();
    this.#stepContent = "none";
    this.#hasToolCall = false;
    this.run.report({ type: "stepEnded", outcome, finishReason, usage });
  }
}
