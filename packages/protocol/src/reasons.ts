// Every set of values here is extensible: a host may return a value that is not listed.

/** Why a call was refused: `RefusalDetail.reason`. */
export const RefusalReason = {
  INVALID_REQUEST: "invalid_request",
  UNAUTHENTICATED: "unauthenticated",
  PERMISSION_DENIED: "permission_denied",
  AGENT_NOT_FOUND: "agent_not_found",
  SESSION_NOT_FOUND: "session_not_found",
  SESSION_DELETED: "session_deleted",
  MESSAGE_NOT_FOUND: "message_not_found",
  TURN_NOT_FOUND: "turn_not_found",
  APPROVAL_NOT_FOUND: "approval_not_found",
  INPUT_NOT_FOUND: "input_not_found",
  FILE_NOT_FOUND: "file_not_found",
  SESSION_CONFLICT: "session_conflict",
  MESSAGE_CONFLICT: "message_conflict",
  REQUEST_CONFLICT: "request_conflict",
  REVISION_CONFLICT: "revision_conflict",
  SESSION_BUSY: "session_busy",
  TOO_LATE: "too_late",
  MOVE_ACROSS_GROUPS: "move_across_groups",
  FEATURE_UNSUPPORTED: "feature_unsupported",
  MEDIA_TYPE_UNSUPPORTED: "media_type_unsupported",
  INPUT_REJECTED: "input_rejected",
  CURSOR_EXPIRED: "cursor_expired",
  QUEUE_FULL: "queue_full",
  LIMIT_EXCEEDED: "limit_exceeded",
  RATE_LIMITED: "rate_limited",
  UNAVAILABLE: "unavailable",
  DATA_CORRUPT: "data_corrupt",
} as const;

/** One of the refusal reasons that the spec lists. */
export type RefusalReason = (typeof RefusalReason)[keyof typeof RefusalReason];

/** Why a steer or an interrupt did not reach its turn: `UserMessage.fallback_reason`. */
export const FallbackReason = {
  /** The agent does not support steering. */
  STEERING_UNSUPPORTED: "steering_unsupported",
  /** The agent does not accept the media type of one of the message's files in a steer. */
  CONTENT_UNSTEERABLE: "content_unsteerable",
  /** The harness did not take the steer, or returned it undelivered. */
  STEER_UNDELIVERED: "steer_undelivered",
  /** The turn ended, was stopping or reached its step limit first. */
  TURN_ENDED: "turn_ended",
  /** An earlier message from the same sender is itself waiting for a turn. */
  EARLIER_MESSAGE_WAITING: "earlier_message_waiting",
  /** The turn belongs to another sender. */
  NOT_PERMITTED: "not_permitted",
  /** The message's options differ from the turn's. */
  OPTIONS_DIFFER: "options_differ",
} as const;

/** One of the fallback reasons that the spec lists. */
export type FallbackReason = (typeof FallbackReason)[keyof typeof FallbackReason];

/**
 * Why a message is `HELD`, `UNCONFIRMED` or `FAILED`: `UserMessage.reason`. A steer that fails by
 * `FALLBACK_FAIL` has its fallback reason in that field instead.
 */
export const StateReason = {
  /** `HELD`: a client requested the hold. */
  HELD_BY_REQUEST: "held_by_request",
  /** `HELD`: a turn was stopped. */
  TURN_STOPPED: "turn_stopped",
  /** `HELD`: a turn failed. */
  TURN_FAILED: "turn_failed",
  /** `HELD`: a turn ended `LOST`, and another message became `UNCONFIRMED`. */
  TURN_LOST: "turn_lost",
  /** `HELD`: the conversation was rewound. */
  REWOUND: "rewound",
  /** `UNCONFIRMED`: the harness took the message, and reported no receipt. */
  NO_RECEIPT: "no_receipt",
  /** `FAILED`: the provider refused the request that contained the message. */
  PROVIDER_REFUSED: "provider_refused",
  /** `FAILED`: the harness could not start, or returned the message undelivered in too many turns. */
  QUEUED_MESSAGE_REPLAY_FAILED: "queued_message_replay_failed",
} as const;

/** One of the state reasons that the spec lists. */
export type StateReason = (typeof StateReason)[keyof typeof StateReason];

/** The cause of a failure: `Failure.code`. */
export const FailureCode = {
  /** A retryable provider error, such as a rate limit or an outage. */
  PROVIDER_UNAVAILABLE: "provider_unavailable",
  /** The provider refused the request with a permanent error. */
  PROVIDER_REFUSED: "provider_refused",
  /** The harness could not start. */
  HARNESS_START_FAILED: "harness_start_failed",
  /** Any other harness failure. */
  HARNESS_ERROR: "harness_error",
  /** The host crashed repeatedly during this turn. */
  HOST_CRASHED: "host_crashed",
  /** The model refused to answer, or the provider's content filter removed the answer. */
  CONTENT_FILTERED: "content_filtered",
  /** The request does not fit in the model's context window, even after compaction. */
  CONTEXT_OVERFLOW: "context_overflow",
} as const;

/** One of the failure codes that the spec lists. */
export type FailureCode = (typeof FailureCode)[keyof typeof FailureCode];

/** Why a model stopped generating: `Step.finish_reason`. */
export const FinishReason = {
  /** The answer is complete. */
  STOP: "stop",
  /** The model called tools. */
  TOOL_CALLS: "tool_calls",
  /** The answer was truncated at the output token limit or the end of the context window. */
  LENGTH: "length",
  /** The model refused to answer, or the provider filtered the answer. */
  CONTENT_FILTER: "content_filter",
} as const;

/** One of the finish reasons that the spec lists. */
export type FinishReason = (typeof FinishReason)[keyof typeof FinishReason];
