import { Code, ConnectError } from "@connectrpc/connect";
import type { RefusalReason } from "@midturn/protocol";
import { RefusalDetailSchema } from "@midturn/protocol";
import { codeToString } from "../connect-internals.js";
import { describeError, type Logger } from "../logger.js";
import { RefusalError } from "../refusal.js";
import { StoreError } from "../store/errors.js";

const codesByReason: Record<RefusalReason, Code> = {
  invalid_request: Code.InvalidArgument,
  unauthenticated: Code.Unauthenticated,
  permission_denied: Code.PermissionDenied,
  agent_not_found: Code.NotFound,
  session_not_found: Code.NotFound,
  session_deleted: Code.NotFound,
  message_not_found: Code.NotFound,
  turn_not_found: Code.NotFound,
  approval_not_found: Code.NotFound,
  input_not_found: Code.NotFound,
  file_not_found: Code.NotFound,
  session_conflict: Code.AlreadyExists,
  message_conflict: Code.AlreadyExists,
  request_conflict: Code.AlreadyExists,
  revision_conflict: Code.Aborted,
  session_busy: Code.FailedPrecondition,
  too_late: Code.FailedPrecondition,
  move_across_groups: Code.FailedPrecondition,
  feature_unsupported: Code.FailedPrecondition,
  media_type_unsupported: Code.InvalidArgument,
  input_rejected: Code.InvalidArgument,
  cursor_expired: Code.OutOfRange,
  queue_full: Code.ResourceExhausted,
  limit_exceeded: Code.ResourceExhausted,
  rate_limited: Code.ResourceExhausted,
  unavailable: Code.Unavailable,
  data_corrupt: Code.DataLoss,
};

/** Returns the Connect code of a refusal reason in its wire form, such as `not_found`. */
export function getErrorCode(reason: RefusalReason): string {
  return codeToString(codesByReason[reason]);
}

/** Converts a refusal to a Connect error with its code and a `RefusalDetail`. */
export function toConnectError(error: RefusalError): ConnectError {
  const { reason, message, detail } = error;
  const details = [{ desc: RefusalDetailSchema, value: { reason, ...detail } }];
  return new ConnectError(message, codesByReason[reason], undefined, details, error);
}

/**
 * Logs the error of a call, and throws it in the form that Connect sends. Connect replaces an
 * unexpected error with `internal`, so its message, which could contain a secret, is only logged.
 */
export function failCall(logger: Logger, call: string, error: unknown): never {
  if (error instanceof ConnectError) throw error;
  if (error instanceof RefusalError && !(error instanceof StoreError)) {
    logger.debug?.({ call, reason: error.reason }, "A call was refused.");
  } else {
    logger.error({ call, error: describeError(error) }, "A call failed.");
  }
  throw error instanceof RefusalError ? toConnectError(error) : error;
}
