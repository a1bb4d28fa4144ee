// Errors that carry a reason (CALL-4).
import { Code, ConnectError } from "@connectrpc/connect";
import { RefusalDetailSchema } from "@midturn/protocol";

const codes = {
  invalid_request: Code.InvalidArgument,
  unauthenticated: Code.Unauthenticated,
  permission_denied: Code.PermissionDenied,
  agent_not_found: Code.NotFound,
  session_not_found: Code.NotFound,
  message_not_found: Code.NotFound,
  turn_not_found: Code.NotFound,
  message_conflict: Code.AlreadyExists,
  request_conflict: Code.AlreadyExists,
  session_busy: Code.FailedPrecondition,
  too_late: Code.FailedPrecondition,
  feature_unsupported: Code.FailedPrecondition,
  cursor_expired: Code.OutOfRange,
};

/** Creates an error with the status code for `reason`. `detail` has any other fields of the `RefusalDetail`. */
export function createRefusal(reason, errorMessage, detail = {}) {
  const details = [{ desc: RefusalDetailSchema, value: { reason, ...detail } }];
  return Object.assign(new ConnectError(errorMessage, codes[reason], undefined, details), { reason });
}

/** Refuses the request if `features` is not empty, since this agent supports no optional feature (CAP-2, CAP-3). */
export function refuseFeatures(features) {
  const missingFeatures = [...new Set(features)];
  if (missingFeatures.length === 0) return;
  throw createRefusal("feature_unsupported", `This agent lacks ${missingFeatures.join(", ")}.`, {
    missingFeatures,
  });
}

/** Looks up a session, message or turn by id, and throws `<kind>_not_found` if there is none (CALL-8). */
export function getOrThrow(kind, byId, id) {
  if (!byId.has(id)) throw createRefusal(`${kind}_not_found`, `There is no ${kind} "${id}".`);
  return byId.get(id);
}
