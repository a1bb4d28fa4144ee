import { HarnessError, sanitizeErrorText } from "@midturn/sdk-server";
import { toProviderError } from "@midturn/sdk-server/steps";

const statusCodesByErrorName: Record<string, number> = {
  ThrottlingException: 429,
  ServiceQuotaExceededException: 429,
  ValidationException: 400,
};
const startErrorNames = ["AccessDeniedException", "ResourceNotFoundException", "CredentialsProviderError"];

/**
 * Maps an `InvokeHarness` error to a `HarnessError` if it proves that the messages were not accepted. After any
 * other error, the invocation may have started.
 */
export function toHarnessError(cause: Error): Error {
  const { name, message } = cause;
  const statusCode = statusCodesByErrorName[name];
  if (statusCode) return toProviderError({ message, statusCode });
  if (!startErrorNames.includes(name)) return cause;
  const text = `AgentCore refused the invocation (${name}): ${sanitizeErrorText(message)}`;
  return new HarnessError("harness_start_failed", text, { cause });
}
