import type { ConnectError } from "@connectrpc/connect";
import { codeToString } from "@connectrpc/connect/protocol-connect";
import type { RefusalReason, StreamError } from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import { formatValue } from "./describe.js";
import { getRefusalDetail } from "./expect.js";

const codeByReason: Record<RefusalReason, string> = {
  invalid_request: "invalid_argument",
  unauthenticated: "unauthenticated",
  permission_denied: "permission_denied",
  agent_not_found: "not_found",
  session_not_found: "not_found",
  session_deleted: "not_found",
  message_not_found: "not_found",
  turn_not_found: "not_found",
  approval_not_found: "not_found",
  input_not_found: "not_found",
  file_not_found: "not_found",
  session_conflict: "already_exists",
  message_conflict: "already_exists",
  request_conflict: "already_exists",
  revision_conflict: "aborted",
  session_busy: "failed_precondition",
  too_late: "failed_precondition",
  move_across_groups: "failed_precondition",
  feature_unsupported: "failed_precondition",
  media_type_unsupported: "invalid_argument",
  input_rejected: "invalid_argument",
  cursor_expired: "out_of_range",
  queue_full: "resource_exhausted",
  limit_exceeded: "resource_exhausted",
  rate_limited: "resource_exhausted",
  unavailable: "unavailable",
  data_corrupt: "data_loss",
};

/** Validates the code and message of `error`, if it has a `RefusalDetail`. */
export function checkRefusal(error: ConnectError): void {
  const reason = getRefusalDetail(error)?.reason;
  if (reason !== undefined)
    checkRefusalFields({ reason, code: codeToString(error.code), message: error.rawMessage }, "CALL-4");
}

/**
 * Asserts that `code` is the one specified for `reason`, and that `message` is human-readable text. A failure
 * is attributed to `requirementId`.
 */
export function checkRefusalFields(
  { reason, code, message }: Pick<StreamError, "reason" | "code" | "message">,
  requirementId: string,
): void {
  const expected = Object.hasOwn(codeByReason, reason) ? codeByReason[reason as RefusalReason] : code;
  if (code !== expected)
    throw new CaseAssertionError(`code ${expected} for reason ${reason}`, code, [requirementId]);
  if (!message.trim() || message === reason)
    throw new CaseAssertionError(
      `a human-readable error message for reason ${reason}`,
      formatValue(message),
      [requirementId],
    );
}
