import { Command, InvalidArgumentError, Option } from "commander";
import { collectValues, createIntegerParser, parsePort } from "../option-values.js";
import { addReportOptions } from "../report-options.js";
import type { CertifyFlags } from "./certify.js";
import { harnessNames, providerFormats } from "./choices.js";

/** Creates the `midturn certify` command. */
export function createCertifyCommand(): Command {
  const otherTargets = ["harness", "url", "providerFormat", "live"];
  const command = new Command("certify")
    .description(
      "Check an agent or a host against the specification, with the suite as its model and its tool.",
    )
    .usage("[options] (--config FILE | --harness NAME | --url URL | [--acp | --container] -- COMMAND...)")
    .argument("[command...]", "a command that starts the host, or the agent with --acp or --container")
    .addOption(
      new Option("--acp", "the command starts an ACP agent").conflicts([
        ...otherTargets,
        "container",
        "config",
      ]),
    )
    .addOption(
      new Option("--container", "the command serves POST /invocations on $PORT").conflicts(otherTargets),
    )
    .addOption(
      new Option(
        "--config <file>",
        "test an agent of this config, with the suite's model and tool",
      ).conflicts(otherTargets),
    )
    .addOption(
      new Option(
        "--env <name=value>",
        "an environment variable of the command, such as 'BASE_URL={modelUrl}'; may be repeated",
      )
        .argParser(collectValues)
        .conflicts(["harness", "url"]),
    )
    .option(
      "--set <field=value>",
      "a field of the agent's config, as JSON or text; may be repeated",
      collectValues,
    )
    .option("--home-template <directory>", "files to copy to the agent's new home directory")
    .addOption(
      new Option(
        "--mcp-transport <transport>",
        "how the agent reaches the suite's tool; default: http",
      ).choices(["http", "stdio"]),
    )
    .addOption(new Option("--harness <name>", "start midturn serve with this harness").choices(harnessNames))
    .addOption(
      new Option("--provider-format <format>", "the model API that --harness uses").choices(providerFormats),
    )
    .option("--url <url>", "a host that is already running", parseUrl)
    .option("--provider-port <number>", "the port on 127.0.0.1 for the scripted model and tool", parsePort)
    .option("--agent <id>", "the agent to test, if not the default one")
    .option("--token <token>", "the bearer token; with --url, the default is MIDTURN_TOKEN")
    .option("--header <name: value>", "a header for every call; may be repeated", collectValues)
    .addOption(
      new Option("--protocol <protocol>", "default: connect-json").choices([
        "connect-json",
        "connect",
        "grpc",
        "grpc-web",
      ]),
    )
    .option(
      "--select <glob>",
      "run only these cases; may be repeated, and !glob excludes cases",
      collectValues,
    )
    .option("--list", "list the cases, without running them")
    .option("--fail-fast", "start no more cases after a failure")
    .option("--known-failing <file>", "cases that are expected to fail, one per line")
    .addOption(
      new Option("--live", "the host uses a real model; no certificate is issued").conflicts([
        "harness",
        "random",
        "sequence",
      ]),
    )
    .option(
      "--random <count>",
      "run this many random sequences instead of the cases",
      createIntegerParser(1, 100_000),
    )
    .option(
      "--seed <number>",
      "the first seed of --random; default: a new one",
      createIntegerParser(0, 2 ** 32),
    )
    .addOption(
      new Option("--sequence <actions>", "run one sequence that --random printed").conflicts("random"),
    )
    .option(
      "--timeout <ms>",
      "the timeout for each host operation; default: 15000",
      createIntegerParser(1, 3_600_000),
    )
    .option(
      "--start-timeout <ms>",
      "the timeout for the host's ready line and each session's first model request; default: 60000",
      createIntegerParser(1, 3_600_000),
    )
    .option(
      "--retry-timeout <ms>",
      "the timeout for the agent's retries after a model error; default: 120000",
      createIntegerParser(0, 3_600_000),
    )
    .option(
      "--concurrency <count>",
      "the number of cases that run concurrently; default: 16",
      createIntegerParser(1, 1000),
    )
    .option(
      "--side-request <text>",
      "text that identifies model requests that are not steps, such as title generation",
      collectValues,
    )
    .addOption(
      new Option(
        "--configured-behavior <behavior>",
        "the agent's mid_stream_behavior in the host's configuration",
      ).choices(["queue", "steer", "none"]),
    )
    .option("--stranger-token <token>", "a second sender, who may not read the suite's sessions")
    .option("--guest-token <token>", "a second sender, who may only read them and send messages")
    .option("--rejected-text <text>", "a text that the host's screening rejects")
    .addHelpText(
      "after",
      "\nPlaceholders: {modelUrl}, {modelOrigin}, {mcpUrl}, {toolUrl}, {home} and {port}.\nExits with 0 when certified, 1 when not, and 2 when the suite could not run.",
    )
    // Commander exits with 1 on a usage error, which would mean "not certified".
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .action(async (hostCommand: string[], flags: CertifyFlags) => {
      // Imported lazily, so that other commands do not load the suite.
      const { runCertify: certify } = await import("./certify.js");
      process.exitCode = await certify(hostCommand, flags, (message) => command.error(`midturn: ${message}`));
    });
  return addReportOptions(command);
}

function parseUrl(text: string): string {
  if (URL.canParse(text) && /^https?:\/\//.test(text)) return text;
  throw new InvalidArgumentError("Expected an http:// or https:// URL.");
}
