export { attributeMessages } from "./attribution.js";
export type { CompactionOptions } from "./compactor.js";
export { getOverflowLimits, type OverflowLimits } from "./context-overflow.js";
export { normalizeFinishReason } from "./finish-reasons.js";
export type { HostTool } from "./host-tools.js";
export type { RequestOptions } from "./model-request.js";
export type { ModelResponse } from "./model-response.js";
export { getFinishReason, streamModelResponse } from "./model-stream.js";
export {
  addChatReasoningFields,
  type NormalizedRequest,
  type NormalizerOptions,
  normalizeToolSchema,
  RequestNormalizer,
  type RequestTarget,
  streamNormalizedRequest,
} from "./normalization/index.js";
export type { OutputPart } from "./output-part.js";
export { type PerTurn, resolvePerTurn } from "./per-turn.js";
export { buildPrompt, defaultMediaTypes, type PromptOptions, toUserMessage } from "./prompt.js";
export {
  type AssistantContent,
  getBase64Data,
  getMessageId,
  getNativeMessage,
  getText,
  getToolCalls,
  getToolResults,
} from "./prompt-parts.js";
export { getRetryDelayMs, toProviderError } from "./provider-errors.js";
export { getSavedField, saveField } from "./saved-state.js";
export type { StepEngine } from "./step-engine.js";
export {
  createStepHarness,
  type NeedsApproval,
  type StepDriver,
  type StepHarnessOptions,
} from "./step-harness.js";
export type {
  Summarizer,
  Summary,
  SummaryModel,
  SummaryRequest,
} from "./summarizer.js";
export { generateSummary } from "./summary-generation.js";
export { ensureUniqueCallIds, type ModelToolCall, parseToolArguments, toToolCallPart } from "./tool-call.js";
export { getIdempotencyKey, getToolContext, type ToolContext } from "./tool-context.js";
export { describeToolError, runToolCalls, type ToolInvocation } from "./tool-round.js";
export type { ClientToolOptions } from "./tools/client-tool.js";
export { formatToolOutput, resolveToolOutput } from "./tools/code-tool.js";
export { type McpServerOptions, redactSecrets } from "./tools/mcp-options.js";
export type { InputAnswer, ToolOutput, ToolProgress } from "./tools/tool.js";
export type { ToolContent, ToolContentFile } from "./tools/tool-content.js";
export { createToolRegistry, type ToolRegistry, type TurnTools } from "./tools/tool-registry.js";
export { toTokenUsage } from "./usage.js";
