import { quoteShellArguments, redactCredentials, redactValues } from "../../text/index.js";
import type { CertifyHostOptions } from "../options.js";

/** Redacts the run's tokens and header values from `text`, such as the host's standard error. */
export function redactSecrets(
  text: string,
  { token, strangerToken, guestToken, headers = {} }: CertifyHostOptions,
): string {
  const headerSecrets = Object.values(headers).map((value) => value.replace(/^\w+ /, ""));
  return redactValues(text, [token, strangerToken, guestToken, ...headerSecrets]);
}

/** Returns the host's name for reports, with credentials redacted. */
export function describeSubject(options: CertifyHostOptions): string {
  return redactSecrets(
    options.subject ?? quoteShellArguments(getSubjectArguments(options).slice(1)),
    options,
  );
}

/** Builds the shell command that reruns `selection`. Each credential is replaced by a shell variable. */
export function buildRerunCommand(options: CertifyHostOptions, selection: readonly string[]): string {
  const valueByFlag = {
    "--provider-port": options.providerPort,
    "--agent": options.agent,
    "--protocol": options.protocol,
    "--configured-behavior": options.configuredBehavior,
    "--rejected-text": options.rejectedText,
    "--timeout": options.timeoutMs,
    "--start-timeout": options.startTimeoutMs,
    "--retry-timeout": options.retryTimeoutMs,
  };
  const credentialArguments = [
    options.url && options.token && '--token "$MIDTURN_TOKEN"',
    options.strangerToken && '--stranger-token "$STRANGER_TOKEN"',
    options.guestToken && '--guest-token "$GUEST_TOKEN"',
    ...Object.keys(options.headers ?? {}).map(
      (name) =>
        `--header ${quoteShellArguments([`${name}: `])}"$HEADER_${name.toUpperCase().replace(/\W/g, "_")}"`,
    ),
  ];
  const settingArguments = Object.entries(valueByFlag).flatMap(([flag, value]) =>
    value === undefined ? [] : [flag, `${value}`],
  );
  const sideRequestArguments = options.sideRequestTexts?.flatMap((text) => ["--side-request", text]) ?? [];
  return [
    quoteShellArguments([
      "midturn",
      "certify",
      ...selection,
      ...settingArguments,
      ...sideRequestArguments,
      ...(options.live ? ["--live"] : []),
    ]),
    ...credentialArguments.filter(Boolean),
    quoteShellArguments(getSubjectArguments(options)),
  ].join(" ");
}

function getSubjectArguments(options: CertifyHostOptions): string[] {
  const { url, command } = options;
  const args =
    options.subjectArguments ??
    (url ? ["--url", url] : ["--", ...(Array.isArray(command) ? command : ["COMMAND"])]);
  return redactCredentials(args).map((arg) => redactSecrets(arg, options));
}
