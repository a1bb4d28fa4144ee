import { randomInt } from "node:crypto";
import {
  type CertifyHostOptions,
  certifyHost,
  createProgress,
  getExitCode,
  listHostCases,
  type Progress,
  readKnownFailing,
} from "@midturn/conformance";
import { type ReportOptions, writeReports } from "../report-options.js";
import type { ProviderFormat } from "./harness-setup.js";
import { createHarnessTarget } from "./harness-target.js";
import { harnessSetups } from "./harnesses.js";
import { type AgentFlags, createAgentTarget } from "./targets/agent-target.js";
import { createCommandTarget } from "./targets/command-target.js";

type ForwardedOption =
  "url" | "providerPort" | "agent" | "token" | "protocol" | "select" | "failFast" | "live" | "sequence";
type ForwardedAdvancedOption =
  "concurrency" | "configuredBehavior" | "strangerToken" | "guestToken" | "rejectedText";

/** The options of `midturn certify`. */
export interface CertifyFlags
  extends ReportOptions,
    AgentFlags,
    Pick<CertifyHostOptions, ForwardedOption | ForwardedAdvancedOption> {
  readonly harness?: string;
  readonly providerFormat?: ProviderFormat;
  readonly header?: string[];
  readonly list?: boolean;
  readonly knownFailing?: string;
  readonly random?: number;
  readonly seed?: number;
  readonly timeout?: number;
  readonly startTimeout?: number;
  readonly retryTimeout?: number;
  readonly sideRequest?: string[];
}

/** Runs the suite, writes its reports and returns the exit code. Calls `exitWithUsageError` for invalid options. */
export async function runCertify(
  command: string[],
  flags: CertifyFlags,
  exitWithUsageError: (message: string) => never,
): Promise<number> {
  let options: CertifyHostOptions;
  try {
    options = toSuiteOptions(command, flags);
    const cases = listHostCases(options);
    if (flags.list) {
      for (const { id, covers, needs } of cases)
        console.log(
          `${id.padEnd(46)} ${covers.join(" ")}${needs.length > 0 ? `  (needs ${needs.join(", ")})` : ""}`,
        );
      return 0;
    }
  } catch (error) {
    return exitWithUsageError((error as Error).message);
  }

  let progress: Progress | undefined;
  const suiteResult = await certifyHost({
    ...options,
    onStart: (total) => (progress = createProgress(process.stderr, total)),
    onCase: (caseResult) => progress?.update(caseResult),
    onNotice: (message) => progress?.log(message),
  });
  progress?.close();
  // The adapter's error names a config field, which the user of --acp did not write.
  const result = suiteResult.error?.includes("does not support MCP over HTTP")
    ? { ...suiteResult, error: `${suiteResult.error}\nPass --mcp-transport stdio.` }
    : suiteResult;

  return (await writeReports(result, flags)) ? getExitCode(result, result) : 2;
}

function toSuiteOptions(command: string[], flags: CertifyFlags): CertifyHostOptions {
  const {
    header,
    knownFailing,
    random,
    seed,
    timeout,
    startTimeout,
    retryTimeout,
    sideRequest,
    ...forwardedOptions
  } = flags;
  if (seed !== undefined && random === undefined) throw new Error("--seed requires --random.");
  return {
    ...(flags.list ? {} : getTargetOptions(command, flags)),
    ...forwardedOptions,
    ...(header && { headers: Object.fromEntries(header.map(parseHeader)) }),
    ...(knownFailing !== undefined && { knownFailing: readKnownFailing(knownFailing) }),
    ...(random && { random: { count: random, seed: seed ?? randomInt(2 ** 31) } }),
    ...(timeout && { timeoutMs: timeout }),
    ...(startTimeout && { startTimeoutMs: startTimeout }),
    ...(retryTimeout !== undefined && { retryTimeoutMs: retryTimeout }),
    ...(sideRequest && { sideRequestTexts: sideRequest }),
  };
}

function getTargetOptions(command: string[], flags: CertifyFlags): CertifyHostOptions {
  const { harness, providerFormat, url, providerPort, live } = flags;
  if (flags.acp || flags.container || flags.config !== undefined) return createAgentTarget(command, flags);
  if ([harness, url, command[0]].filter((value) => value !== undefined).length !== 1)
    throw new Error(
      "Name one host: --acp -- COMMAND, --container -- COMMAND, --config FILE, --harness NAME, --url URL or -- COMMAND.",
    );
  if (flags.set || flags.homeTemplate !== undefined || flags.mcpTransport)
    throw new Error("--set, --home-template and --mcp-transport require --acp, --container or --config.");
  const setup = harness === undefined ? undefined : harnessSetups[harness];
  if (harness && setup) {
    const format = setup.formats.find((format) => format === (providerFormat ?? format));
    if (!format)
      throw new Error(`The harness ${harness} supports only --provider-format ${setup.formats.join(", ")}.`);
    return createHarnessTarget(harness, setup, format);
  }
  if (providerFormat)
    throw new Error("--provider-format requires --harness. Any other host selects its own format.");
  if (!url) return createCommandTarget(command, flags.env);
  if (!live && !providerPort)
    throw new Error(
      "--url needs --provider-port, the port on 127.0.0.1 that the host's agent sends model requests to. Or pass --live.",
    );
  return { token: process.env.MIDTURN_TOKEN || undefined };
}

function parseHeader(text: string): [string, string] {
  const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):[ \t]*([ -~]*)$/.exec(text) ?? [];
  // The error omits the header, which can contain a credential.
  if (name === undefined || value === undefined)
    throw new Error('A --header is not of the form "Name: value".');
  return [name, value];
}
