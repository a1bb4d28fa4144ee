import type { Capabilities } from "./gen/midturn/v1/capabilities_pb.js";

/** The features that the spec lists. The set is open: a host may declare others. */
export const Feature = {
  /** `TIMING_NOW` aborts the model's stream. */
  STEER_NOW: "steer_now",
  /** A steer that arrives during the final answer extends the turn. */
  EXTENDS_TURNS: "extends_turns",
  /** Each step is one model request. */
  REPORTS_STEPS: "reports_steps",
  /** `MODE_INTERRUPT` and `FALLBACK_INTERRUPT`. */
  INTERRUPT: "interrupt",
  /** `StopTurn` with `graceful`. */
  GRACEFUL_STOP: "graceful_stop",
  /** Approvals and `AnswerApproval`. */
  APPROVALS: "approvals",
  /** `UpdateMessage`. */
  QUEUE_EDITING: "queue_editing",
  /** File parts and `GetFile`. */
  FILES: "files",
  /** Acknowledged writes survive a crash. */
  DURABLE: "durable",
  /** A turn resumes after a crash. */
  RESUMES_TURNS: "resumes_turns",
  /** `ListSessions`, `WatchSessions`, `UpdateSession` and `DeleteSession`. */
  SESSION_MANAGEMENT: "session_management",
  /** `ListAgents` and `UpdateAgent`. */
  AGENT_SETTINGS: "agent_settings",
  /** The harness summarizes a conversation that exceeds its context window, and emits `context_compacted`. */
  COMPACTION: "compaction",
  /** `SendMessage` with `replaces_message_id`. */
  REWIND: "rewind",
  /** `CreateSession` with `history` or `fork_from`. */
  HISTORY_IMPORT: "history_import",
  /** `MODE_CONTEXT`. */
  CONTEXT_MESSAGES: "context_messages",
  /** `MODE_COLLECT`. */
  COLLECT: "collect",
  /** `SendMessage` and `Steer` with `options`. */
  MESSAGE_OPTIONS: "message_options",
  /** Input requests and `AnswerInput`. */
  INPUT_REQUESTS: "input_requests",
  /** The harness can start a turn that has no opening message. */
  AGENT_TURNS: "agent_turns",
} as const;

/** One of the features that the spec lists. */
export type Feature = (typeof Feature)[keyof typeof Feature];

/** Whether an agent declares a feature. */
export function hasFeature(capabilities: Pick<Capabilities, "features">, feature: Feature): boolean {
  return capabilities.features.includes(feature);
}

/** Whether `mediaType` matches one of `patterns`, as in `Capabilities`. Case and parameters are ignored. */
export function matchesMediaType(patterns: readonly string[], mediaType: string): boolean {
  const essence = getMediaTypeEssence(mediaType);
  const wildcardType = essence.replace(/\/.*/s, "/*");
  return patterns.some((pattern) => pattern === essence || pattern === wildcardType || pattern === "*/*");
}

/** Returns `mediaType` in lower case, without its parameters. */
export function getMediaTypeEssence(mediaType: string): string {
  return mediaType.replace(/;.*/s, "").trim().toLowerCase();
}
