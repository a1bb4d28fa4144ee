export type { FinishReason, FormatName, ProviderRefusal, RuleName, Usage } from "./formats/format.js";
export { findPairingFaults, type Item, textOf } from "./formats/items.js";
export type {
  FailOptions,
  FinishOptions,
  ModelRequest,
  RequestState,
  ToolCallOptions,
} from "./model-request.js";
export {
  createScriptedProvider,
  type ProviderListener,
  type RequestPredicate,
  type ScriptedProvider,
  type ScriptedProviderOptions,
} from "./provider.js";
export type { RawRequest, ReceivedRequest } from "./received-request.js";
export type { ProviderEvent, RequestHandler, Route, ToolHandler } from "./route.js";
export type { WaitOptions } from "./route-waits.js";
export type { ProfileName, RuleOptions } from "./rules/profiles.js";
export type {
  Elicitation,
  ElicitationResult,
  ToolCall,
  ToolOutcome,
  ToolProgress,
  ToolRun,
} from "./tool-call.js";
export { scriptedTool, type ToolDefinition } from "./tool-definition.js";
