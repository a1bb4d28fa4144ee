import type {
  HarnessToolResultBlockDelta,
  InvokeHarnessStreamOutput,
} from "@aws-sdk/client-bedrock-agentcore";
import { FinishReason, ToolOutcome } from "@midturn/protocol";
import type { TokenUsage, TurnContext } from "@midturn/sdk-server";
import { type ModelToolCall, toProviderError } from "@midturn/sdk-server/steps";
import { toInclusiveUsage } from "../token-usage.js";

/** Stop reasons that mean that the response is incomplete. */
const incompleteStopReasons = new Set([
  "interrupted",
  "partial_turn",
  "timeout_exceeded",
  "malformed_model_output",
  "malformed_tool_use",
]);

const finishReasonsByStopReason: Record<string, string> = {
  end_turn: FinishReason.STOP,
  stop_sequence: FinishReason.STOP,
  tool_use: FinishReason.TOOL_CALLS,
  max_tokens: FinishReason.LENGTH,
  max_output_tokens_exceeded: FinishReason.LENGTH,
  model_context_window_exceeded: FinishReason.LENGTH,
  content_filtered: FinishReason.CONTENT_FILTER,
};

/** The finish reason and token usage that the service has reported for the open step. */
export interface StepMetadata {
  finishReason?: string | undefined;
  usage?: TokenUsage | undefined;
}

/** The result of one `InvokeHarness` call. */
export interface InvocationResult {
  /** The inline tool calls to run. */
  readonly calls: ModelToolCall[];
  /** Whether the service has reached its own iteration limit. */
  readonly isOutOfSteps: boolean;
}

/**
 * Reports an invocation's output. Its last step stays open, and `stepMetadata` is updated even if this rejects.
 * `onAccepted` is awaited on the first model output, and not on `messageStart`, which an error can follow.
 */
export async function reportStream(
  turn: TurnContext,
  stream: AsyncIterable<InvokeHarnessStreamOutput> | undefined,
  stepMetadata: StepMetadata,
  onAccepted: () => Promise<void>,
): Promise<InvocationResult> {
  const unansweredCalls = new Map<string, ModelToolCall>();
  // A block index can be reused within a message, so it identifies only the block that is open.
  const openCalls = new Map<number | undefined, ModelToolCall>();
  let calls: ModelToolCall[] = [];
  let result: { callId: string; outcome: ToolOutcome; output: string } | undefined;
  let isAccepted = false;
  let role: string | undefined;
  let stopReason: string | undefined;

  try {
    for await (const {
      messageStart,
      contentBlockStart,
      contentBlockDelta,
      contentBlockStop,
      messageStop,
      metadata,
    } of stream ?? []) {
      if (messageStart) role = messageStart.role;
      const isCompleteStop = messageStop?.stopReason && !incompleteStopReasons.has(messageStop.stopReason);
      const isModelOutput =
        role === "assistant" && (contentBlockStart || contentBlockDelta || isCompleteStop);
      if (isModelOutput && !isAccepted) {
        isAccepted = true;
        await onAccepted();
      }
      if (messageStart?.role === "assistant" && stepMetadata.finishReason) {
        await turn.emit({ type: "stepEnded", ...stepMetadata });
        stepMetadata.finishReason = stepMetadata.usage = undefined;
      }
      if (messageStart) stopReason = undefined;
      if (metadata?.usage) {
        const { cacheReadInputTokens, cacheWriteInputTokens, ...counts } = metadata.usage;
        stepMetadata.usage = toInclusiveUsage({
          ...counts,
          cachedInputTokens: cacheReadInputTokens,
          cacheWriteTokens: cacheWriteInputTokens,
        });
      }

      const { toolUse, toolResult } = contentBlockStart?.start ?? {};
      if (toolUse) {
        const call = { id: toolUse.toolUseId ?? "", name: toolUse.name ?? "", arguments: "" };
        calls.push(call);
        openCalls.set(contentBlockStart?.contentBlockIndex, call);
      }
      if (toolResult) {
        const outcome = toolResult.status === "error" ? ToolOutcome.ERROR : ToolOutcome.OK;
        result = { callId: toolResult.toolUseId ?? "", outcome, output: "" };
      }

      const delta = contentBlockDelta?.delta;
      const openCall = openCalls.get(contentBlockDelta?.contentBlockIndex);
      if (delta?.text) await turn.emit({ type: "text", text: delta.text });
      if (delta?.reasoningContent?.text)
        await turn.emit({ type: "reasoning", text: delta.reasoningContent.text });
      if (delta?.toolUse && openCall) openCall.arguments += delta.toolUse.input ?? "";
      if (delta?.toolResult && result) result.output += delta.toolResult.map(formatResultDelta).join("");

      if (contentBlockStop && result) {
        unansweredCalls.delete(result.callId);
        await turn.emit({ type: "toolResult", ...result });
        result = undefined;
      }
      if (messageStop) {
        stopReason = messageStop.stopReason;
        if (stopReason && stopReason !== "tool_result")
          stepMetadata.finishReason = finishReasonsByStopReason[stopReason] ?? stopReason;
        if (stopReason === "tool_use") {
          for (const call of calls) unansweredCalls.set(call.id, call);
          await turn.emit(...calls.map((call) => ({ type: "toolCall", ...call }) as const));
        }
        calls = [];
      }
    }
    turn.signal.throwIfAborted();
    if (!stopReason || incompleteStopReasons.has(stopReason))
      throw new Error(stopReason ?? "the stream ended without a stopReason");
  } catch (cause) {
    // Before the model answers, it is unknown whether the service has stored the messages.
    if (!isAccepted) throw cause;
    throw toProviderError({ message: (cause as Error).message });
  }
  return {
    calls: stopReason === "tool_use" ? [...unansweredCalls.values()] : [],
    isOutOfSteps: stopReason === "max_iterations_exceeded",
  };
}

function formatResultDelta({ text, json }: HarnessToolResultBlockDelta): string {
  return text ?? JSON.stringify(json) ?? "";
}
