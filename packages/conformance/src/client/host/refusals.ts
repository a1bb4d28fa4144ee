import { Code, ConnectError } from "@connectrpc/connect";
import { RefusalDetailSchema, type UserMessage } from "@midturn/protocol";

/** Creates an error with a `RefusalDetail`. */
export function createRefusal(code: Code, reason: string, message?: UserMessage): ConnectError {
  const detail = { desc: RefusalDetailSchema, value: { reason, message } };
  return new ConnectError(`The scripted host refuses with ${reason}.`, code, undefined, [detail]);
}

/** Creates an `unavailable` error, after which the call's outcome is unknown. */
export function createUnavailableError(): ConnectError {
  return createRefusal(Code.Unavailable, "unavailable");
}
