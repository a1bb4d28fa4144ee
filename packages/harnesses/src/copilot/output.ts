import { FinishReason, StepOutcome, ToolOutcome } from "@midturn/protocol";
import type { TokenUsage } from "@midturn/sdk-server";
import type { ThreadRun } from "../stdio/thread-run.js";
import type { SessionEventData } from "./events.js";

/** Reports the steps of one prompt. A step is one model response and the results of its tool calls. */
export class OutputTracker {
  /** The finish reason of the latest response. */
  finishReason: string | undefined;
  /** The reported calls that have no result, and whether the agent has requested approval for each. */
  readonly #openCalls = new Map<string, { hasApproval: boolean }>();
  #step: { hasText?: boolean; hasCalls?: boolean; usage?: TokenUsage; isComplete?: boolean } | undefined;

  constructor(private readonly run: ThreadRun) {}

  /** Reports streamed output. */
  addDelta(type: "text" | "reasoning", text: string): void {
    if (!text) return;
    // After a truncated response, the agent requests a continuation without ending its own turn.
    if (this.#step?.isComplete) this.endStep();
    this.#step ??= {};
    if (type === "text") this.#step.hasText = true;
    this.run.report({ type, text });
  }

  /** Handles `assistant.usage`, which ends a response. */
  completeResponse(data: SessionEventData<"assistant.usage">): void {
    const { model, inputTokens, outputTokens, reasoningTokens, cacheReadTokens, cacheWriteTokens } = data;
    if (this.#step?.isComplete) this.endStep();
    this.#step ??= {};
    this.#step.isComplete = true;
    this.finishReason = data.finishReason;
    // The agent reports unknown usage as zero.
    if (!inputTokens && !outputTokens) return;
    const usage = { model, inputTokens, outputTokens, reasoningTokens, cacheWriteTokens };
    this.#step.usage = { ...usage, cachedInputTokens: cacheReadTokens };
    this.run.report({ type: "usage", usage: this.#step.usage });
  }

  /** Handles `assistant.message`, which has the tool calls, and the text if it was not streamed. */
  addMessage({ content, toolRequests = [] }: SessionEventData<"assistant.message">): void {
    this.#step ??= {};
    if (content && !this.#step.hasText) this.run.report({ type: "text", text: content });
    for (const { toolCallId: id, name, arguments: input = {} } of toolRequests) {
      this.#step.hasCalls = true;
      this.#openCalls.set(id, { hasApproval: false });
      const text = typeof input === "string" ? input : JSON.stringify(input);
      this.run.report({ type: "toolCall", id, name, arguments: text });
    }
  }

  /** Handles `tool.execution_complete`. */
  addToolResult({ toolCallId, success, result, error }: SessionEventData<"tool.execution_complete">): void {
    // The host itself closes a call that a stop interrupted, as cancelled or skipped.
    if (!this.#openCalls.delete(toolCallId) || (!success && this.run.isAborted)) return;
    this.run.report({
      type: "toolResult",
      callId: toolCallId,
      outcome: success ? ToolOutcome.OK : ToolOutcome.ERROR,
      output: result?.content ?? error?.message ?? "",
    });
  }

  /** Requests approval for a permission request. A call's first request is shown as the call itself. */
  async requestApproval(
    request: SessionEventData<"permission.requested">["permissionRequest"],
  ): Promise<boolean> {
    const { toolCallId = "" } = request;
    const call = this.#openCalls.get(toolCallId);
    if (!call || call.hasApproval) return this.run.requestPermission(request);
    call.hasApproval = true;
    const isApproved = await this.run.requestApproval(toolCallId);
    if (!isApproved) this.#openCalls.delete(toolCallId);
    return isApproved;
  }

  /** Ends a step whose response failed. The agent discards its output. */
  abandonStep(): void {
    if (!this.#step || this.#step.hasCalls) return;
    this.run.report({ type: "stepEnded", outcome: StepOutcome.ABANDONED, usage: this.#step.usage });
    this.#step = undefined;
  }

  /** Ends the step, unless a stop or a failure interrupted it. The host ends such a step with the turn. */
  endStep(): void {
    // The agent discards a response that completes while it is aborting, although it still sends its events.
    if (!this.#step?.isComplete || this.#openCalls.size > 0 || this.run.isAborted) return;
    const finishReason =
      this.finishReason ?? (this.#step.hasCalls ? FinishReason.TOOL_CALLS : FinishReason.STOP);
    this.run.report({ type: "stepEnded", finishReason, usage: this.#step.usage });
    this.#step = undefined;
  }
}
