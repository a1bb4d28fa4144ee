import { FinishReason, StepOutcome, ToolOutcome } from "@midturn/protocol";
import type { Report, TokenUsage } from "@midturn/sdk-server";
import { toInclusiveUsage } from "../token-usage.js";
import { formatBlocks } from "./content.js";
import type { Block, Frame, StreamEvent, ToolUse, Usage } from "./sdk.js";

/** The tool result that the model receives for a call that was not run. */
export const skippedOutput = "The tool was not run: the turn ended before it could start.";

/** The result of a tool call in a response that was truncated or refused. */
export const incompleteOutput = "The tool was not run: the response that called it was incomplete.";

const finishReasonsByStopReason: Record<string, string> = {
  end_turn: FinishReason.STOP,
  stop_sequence: FinishReason.STOP,
  tool_use: FinishReason.TOOL_CALLS,
  max_tokens: FinishReason.LENGTH,
  model_context_window_exceeded: FinishReason.LENGTH,
  refusal: FinishReason.CONTENT_FILTER,
};

/** Converts a tool call to a `toolCall` report. */
export function toToolCallReport({ id, name, input }: Omit<ToolUse, "type">): Report {
  return { type: "toolCall", id, name, arguments: JSON.stringify(input) };
}

/** One model request and its tools, assembled from Claude's frames. Its methods return the reports to emit. */
export class OpenStep {
  /** The state of the model's response. */
  response: "awaited" | "streaming" | "complete" | "failed" = "awaited";
  /** The error text that Claude emitted instead of a response, or after a truncated one. */
  error: string | undefined;
  /** Set once the response is complete. */
  finishReason: string | undefined;
  /** The ids of the calls that have been reported. */
  readonly callIds: Set<string> = new Set();
  /** The ids of the calls that have a result. */
  readonly resultCallIds: Set<string> = new Set();
  /** The ids of the calls that have passed the `PreToolUse` hook. */
  readonly startedCallIds: Set<string> = new Set();
  /** The id of the step's last entry in Claude's thread file. */
  lastEntryId = "";
  /** Calls are buffered until the response is complete, so that a truncated response can be retried. */
  readonly #bufferedReports: Report[] = [];
  #tokenCounts: Usage = {};
  #model: string | undefined;
  #wasAccepted = false;
  #hasCompleteText = false;

  /** The outcome if Claude sends another request now. Claude keeps the complete blocks of a truncated response. */
  get outcomeOnRetry(): StepOutcome {
    if (this.response === "complete") return StepOutcome.FINISHED;
    return this.#hasCompleteText ? StepOutcome.CUT : StepOutcome.ABANDONED;
  }

  /** Whether the response was truncated or refused, so that its tool calls must not run. */
  get isIncomplete(): boolean {
    return this.finishReason === FinishReason.LENGTH || this.finishReason === FinishReason.CONTENT_FILTER;
  }

  /** The usage that the provider has reported so far, if any. */
  get usage(): TokenUsage | undefined {
    const counts = this.#tokenCounts;
    if (!counts.input_tokens && !counts.output_tokens) return undefined;
    return toInclusiveUsage({
      model: this.#model,
      inputTokens: counts.input_tokens ?? undefined,
      outputTokens: counts.output_tokens ?? undefined,
      cachedInputTokens: counts.cache_read_input_tokens ?? undefined,
      cacheWriteTokens: counts.cache_creation_input_tokens ?? undefined,
      reasoningTokens: counts.output_tokens_details?.thinking_tokens ?? undefined,
    });
  }

  /** Applies a conversation frame. Of a subagent's frames, only tool results are reported. */
  applyFrame(frame: Frame): Report[] {
    const isMainAgent = !frame.parent_tool_use_id;
    if (frame.type === "user") {
      const results = this.#readResults(frame.message.content);
      if (isMainAgent && results.length > 0) this.lastEntryId = frame.uuid;
      if (this.response === "complete") return this.#markSkipped(results);
      this.#bufferedReports.push(...results);
    }
    if (frame.type === "stream_event" && isMainAgent) return this.#readEvent(frame.event);
    if (frame.type === "assistant" && isMainAgent) {
      const { content } = frame.message;
      if (frame.error) {
        [this.response, this.error] = ["failed", formatBlocks(content)];
        return [];
      }
      this.#hasCompleteText ||= content.some(({ type }) => type === "text");
      this.lastEntryId = frame.uuid;
      this.#bufferedReports.push(
        ...content.filter((block) => block.type === "tool_use").map(toToolCallReport),
      );
    }
    return [];
  }

  /** Ends the step. `errorStatus` is the HTTP status of its error. A finished step stores its last thread entry's id. */
  end(outcome: StepOutcome, errorStatus?: number | null): Report[] {
    const refused = Boolean(errorStatus) && !this.#wasAccepted;
    const { usage, finishReason } = this;
    const stepEndedReport: Report = { type: "stepEnded", outcome, usage, finishReason, refused };
    if (outcome !== StepOutcome.FINISHED) return [stepEndedReport];
    return [{ type: "providerData", data: this.lastEntryId }, stepEndedReport];
  }

  /** Returns `SKIPPED` results for the calls that a stop prevented from running. The host closes the others. */
  skipUnstartedCalls(): Report[] {
    const unstartedCallIds = [...this.callIds].filter((id) => !this.startedCallIds.has(id));
    return unstartedCallIds.map((callId) => ({
      type: "toolResult",
      callId,
      outcome: ToolOutcome.SKIPPED,
      output: skippedOutput,
    }));
  }

  #readEvent(event: StreamEvent): Report[] {
    if (event.type === "message_start") {
      [this.response, this.#wasAccepted] = ["streaming", true];
      [this.#model, this.#tokenCounts] = [event.message.model, event.message.usage ?? {}];
    } else if (event.type === "content_block_delta") {
      const { text, thinking } = event.delta;
      if (text) return [{ type: "text", text }];
      if (thinking) return [{ type: "reasoning", text: thinking }];
    } else if (event.type === "message_delta" && event.delta.stop_reason && this.response === "streaming") {
      this.response = "complete";
      this.finishReason = finishReasonsByStopReason[event.delta.stop_reason] ?? event.delta.stop_reason;
      const finalCounts = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
      this.#tokenCounts = { ...this.#tokenCounts, ...Object.fromEntries(finalCounts) };
      for (const report of this.#bufferedReports) if (report.type === "toolCall") this.callIds.add(report.id);
      return this.#markSkipped(this.#bufferedReports.splice(0));
    }
    return [];
  }

  /** Claude returns an error for each call of an incomplete response. None of them has run. */
  #markSkipped(reports: Report[]): Report[] {
    return reports.map((report) =>
      this.isIncomplete && report.type === "toolResult"
        ? { ...report, outcome: ToolOutcome.SKIPPED }
        : report,
    );
  }

  #readResults(content: string | Block[]): Report[] {
    const blocks = typeof content === "string" ? [] : content.filter((block) => block.type === "tool_result");
    return blocks.map(({ tool_use_id: callId, is_error, content }) => {
      this.resultCallIds.add(callId);
      const outcome = is_error ? ToolOutcome.ERROR : ToolOutcome.OK;
      return { type: "toolResult", callId, outcome, output: formatBlocks(content) };
    });
  }
}
