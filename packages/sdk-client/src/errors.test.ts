import { Code, ConnectError } from "@connectrpc/connect";
import { RefusalDetailSchema } from "@midturn/protocol";
import { expect, it } from "vitest";
import { isPermanentError, reclassifyAfterUnknownOutcome, toMidturnError } from "./errors.js";

it.each([
  ["rate_limited", "Too much.", "unknown", false],
  [undefined, "Too much.", "unknown", false],
  ["limit_exceeded", "Too much.", "refused", true],
  [undefined, "message size 9 is larger than configured readMaxBytes 8", "refused", true],
])(
  "classifies resource_exhausted (%s, %j) after an unknown outcome as %s",
  (reason, message, kind, isPermanent) => {
    const details = reason ? [{ desc: RefusalDetailSchema, value: { reason } }] : [];
    const error = toMidturnError(new ConnectError(message, Code.ResourceExhausted, undefined, details));
    expect([reclassifyAfterUnknownOutcome(error).kind, isPermanentError(error)]).toEqual([kind, isPermanent]);
  },
);
