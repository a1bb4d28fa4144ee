import type { Progress } from "@midturn/conformance";
import { Command } from "commander";
import { collectValues, createIntegerParser } from "../option-values.js";
import { addReportOptions, type ReportOptions, writeReports } from "../report-options.js";

interface CertifyClientCommandOptions extends ReportOptions {
  readonly select?: string[];
  readonly list?: boolean;
  readonly failFast?: boolean;
  readonly knownFailing?: string;
  readonly timeout?: number;
  readonly startTimeout?: number;
  readonly concurrency?: number;
}

const setupErrorExitCode = 2;

async function runCertifyClient(command: string[], options: CertifyClientCommandOptions): Promise<number> {
  // Imported lazily, so that other commands do not load the suite.
  const suite = await import("@midturn/conformance");
  const cases = suite.listClientCases(options.select);
  if (options.list) {
    for (const { id, requirements } of cases) console.log(`${id.padEnd(40)} ${requirements.join(" ")}`);
    return 0;
  }
  if (command.length === 0)
    throw new Error("Missing the adapter's command: midturn certify-client -- COMMAND");

  let progress: Progress | undefined;
  const result = await suite.certifyClient({
    command,
    select: options.select,
    knownFailing: options.knownFailing === undefined ? [] : suite.readKnownFailing(options.knownFailing),
    failFast: options.failFast,
    timeoutMs: options.timeout,
    startTimeoutMs: options.startTimeout,
    concurrency: options.concurrency,
    onStart(total) {
      progress = suite.createProgress(process.stderr, total);
    },
    onCase: (caseResult) => progress?.update(caseResult),
  });
  progress?.close();
  return (await writeReports(result, options)) ? suite.getExitCode(result, result) : setupErrorExitCode;
}

/** Creates the `midturn certify-client` command. */
export function createCertifyClientCommand(): Command {
  const command = new Command("certify-client")
    .description("Check a client, in any language, against the specification.")
    .usage("[options] -- COMMAND...")
    .argument("[command...]", "the command that starts the client's JSON-lines adapter")
    .option("--select <glob>", "run only these cases; may be repeated", collectValues)
    .option("--list", "print the cases and their requirements, without running them")
    .option("--fail-fast", "start no more cases after a failure")
    .option("--known-failing <file>", "cases that are expected to fail, one id or glob per line")
    .option(
      "--timeout <ms>",
      "the timeout for each client operation (default: 15000)",
      createIntegerParser(1, 3_600_000),
    )
    .option(
      "--start-timeout <ms>",
      "the timeout for the adapter's ready line (default: 60000)",
      createIntegerParser(1, 3_600_000),
    )
    .option(
      "--concurrency <n>",
      "the number of cases that run concurrently (default: 6)",
      createIntegerParser(1, 1000),
    )
    // Exit code 1 means "not certified", so a usage error must not use it.
    .exitOverride(({ exitCode }) => process.exit(exitCode && setupErrorExitCode))
    .action(async (adapterCommand: string[], options: CertifyClientCommandOptions) => {
      process.exitCode = await runCertifyClient(adapterCommand, options).catch((error) => {
        console.error(`midturn: ${error.message}`);
        return setupErrorExitCode;
      });
    });
  return addReportOptions(command);
}
