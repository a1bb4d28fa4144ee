export { type BackoffOptions, computeBackoffMs } from "./backoff.js";
export { Feature, getMediaTypeEssence, hasFeature, matchesMediaType } from "./features.js";
export { applyEvent, type FoldedSession, foldEvents, getEntrySortKey, isDelta } from "./fold.js";
export * from "./gen/midturn/v1/agent_service_pb.js";
export * from "./gen/midturn/v1/capabilities_pb.js";
export * from "./gen/midturn/v1/event_pb.js";
export * from "./gen/midturn/v1/message_pb.js";
export * from "./gen/midturn/v1/refusal_pb.js";
export * from "./gen/midturn/v1/session_pb.js";
export * from "./gen/midturn/v1/session_service_pb.js";
export * from "./gen/midturn/v1/turn_pb.js";
export {
  getToolCalls,
  getUnansweredCalls,
  isChangeable,
  isContextMessage,
  isFinal,
  isWaiting,
  textOf,
} from "./inspect.js";
export { FailureCode, FallbackReason, FinishReason, RefusalReason, StateReason } from "./reasons.js";
