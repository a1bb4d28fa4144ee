export {
  type Denial,
  type Harness,
  type HarnessCapabilities,
  HarnessError,
  type HarnessFeature,
  HarnessLostError,
  type HarnessOption,
  type HistoryEntry,
  type InputQuery,
  type InputResult,
  type Report,
  type ResumedInput,
  type TokenUsage,
  type ToolResultFile,
  type TurnContext,
} from "./harness.js";
export { createHost, type Host, type HostOptions } from "./host.js";
export type { FetchHandler } from "./http/fetch-handler.js";
export type { NodeHandler, NodeMiddleware, NodeRequest, NodeResponse } from "./http/node-handler.js";
export type { OriginOptions } from "./http/origins.js";
export { createKeyedMutex, type KeyedMutex } from "./keyed-mutex.js";
export { defaultLimits, type HostLimits } from "./limits.js";
export { type ListenOptions, listen, type Server } from "./listen.js";
export { describeError, type Logger } from "./logger.js";
export { importPeer, MissingPackageError } from "./peer.js";
export {
  type Authenticate,
  type AuthenticateRequest,
  type Authorize,
  bearerToken,
  type HostRequest,
  type Permission,
  type Principal,
} from "./rpc/auth.js";
export type { Input, InputHook, InputHookResult } from "./rpc/input.js";
export { type Behavior, resolveMidStreamBehavior } from "./rules/mid-stream-behavior.js";
export type { AgentOptions } from "./session/agents.js";
export { attributeMessages } from "./steps/attribution.js";
export { sanitizeErrorText, toProviderError } from "./steps/provider-errors.js";
export { type SupervisedProcessOptions, spawnSupervisedProcess } from "./steps/tools/supervised-process.js";
export { StoreOpenError } from "./store/format.js";
export { createMemoryStore } from "./store/memory-store.js";
export { openSqliteStore } from "./store/sqlite-store.js";
export type { Store } from "./store/store.js";
export type { ExportOptions } from "./store/transfer/export.js";
export { type ByteSink, ImportError } from "./store/transfer/frames.js";
export { exportSqlite, importSqlite } from "./store/transfer/sqlite.js";
export { createSurrogateBuffer } from "./surrogate-buffer.js";
export { formatTextAttachment, textMediaTypes } from "./text-attachment.js";
