import { FinishReason } from "@midturn/protocol";
import type { HarnessError } from "@midturn/sdk-server";
import { toProviderError } from "@midturn/sdk-server";
import type { TurnError } from "./protocol.js";

const policyErrorKinds = ["cyberPolicy", "bioPolicy", "misalignmentPolicyViolation"];

/** The provider's error codes that correspond to Codex's error kinds. */
const codesByErrorKind: Record<string, string> = {
  badRequest: "invalid_request_error",
  modelNotFound: "invalid_request_error",
  contextWindowExceeded: "context_length_exceeded",
};

/** Returns the finish reason if `error` represents a truncated or filtered response, which Codex treats as failed. */
export function getIncompleteReason(error: TurnError): string | undefined {
  if (policyErrorKinds.includes(`${error.codexErrorInfo}`)) return FinishReason.CONTENT_FILTER;
  const text = `${error.message} ${error.additionalDetails}`;
  const reason = /Incomplete response returned, reason: (\w+)/.exec(text)?.[1];
  if (reason === "max_output_tokens") return FinishReason.LENGTH;
  return reason === "content_filter" ? FinishReason.CONTENT_FILTER : undefined;
}

/** Classifies the error of a failed Codex turn. For HTTP 400, `message` is the response body. */
export function toHarnessError({ message, codexErrorInfo: info }: TurnError): HarnessError {
  if (info === "unauthorized") return toProviderError({ message, statusCode: 401 });
  if (typeof info === "string") return toProviderError({ message, code: codesByErrorKind[info] });
  return toProviderError({ message, statusCode: Object.values(info ?? {})[0]?.httpStatusCode });
}
