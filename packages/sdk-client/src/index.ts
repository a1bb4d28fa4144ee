export { Code } from "@connectrpc/connect";
export type {
  Agent,
  Approval,
  ApprovalAnswer,
  Capabilities,
  ContentPart,
  ContextCompacted,
  DataPart,
  Failure,
  FilePart,
  GetSessionResponse,
  InputAnswer,
  InputRequest,
  Limits,
  ListSessionsResponse,
  MessageOption,
  OutputPart,
  Session,
  SessionEvent,
  Source,
  Step,
  StopTurnResponse,
  StreamSessionsResponse,
  StreamTurnResponse,
  ToolCall,
  ToolProgress,
  ToolResult,
  TranscriptEntry,
  Turn,
  TurnEnded,
  TurnStopping,
  Usage,
  UserMessage,
  WatchSessionsResponse,
} from "@midturn/protocol";
export {
  FailureCode,
  Fallback,
  FallbackReason,
  Feature,
  getToolCalls,
  getUnansweredCalls,
  hasFeature,
  isChangeable,
  isDelta,
  isFinal,
  isWaiting,
  MessageState,
  MidStreamBehavior,
  Mode,
  matchesMediaType,
  QueueGroup,
  QueuePolicy,
  Receipt,
  RefusalReason,
  SessionStatus,
  StateReason,
  Steering,
  SteerPlacement,
  StepOutcome,
  Timing,
  ToolOutcome,
  TurnEndReason,
  textOf,
} from "@midturn/protocol";
export type { AnswerOptions, AnswerResult, TextOptions, TurnResult } from "./answer.js";
export { type Client, type CreateSessionOptions, createClient } from "./client.js";
export type { Attachment, Content, Part } from "./content.js";
export { type ErrorKind, MidturnError } from "./errors.js";
export type { HistoryEntry, HistoryInput, HistoryOutput, HistoryToolCall } from "./history.js";
export type { Connection, ConnectionStatus, Live } from "./live.js";
export type { ChangeOptions, MessageHandle } from "./message.js";
export type { CallOptions, ClientOptions, PageOptions, RetryOptions } from "./options.js";
export type { OutboxEntry, SendOptions } from "./outbox.js";
export { type AnswerParts, getAnswerParts } from "./output-parts.js";
export type { ModeName, Routing } from "./routing.js";
export type { QueueOptions, RegenerateOptions, SessionHandle, StopOptions } from "./session-handle.js";
export type { SessionList, SessionListSnapshot } from "./session-list.js";
export type { SessionSnapshot, SessionView } from "./session-view.js";
export { addEventUsage } from "./usage.js";
