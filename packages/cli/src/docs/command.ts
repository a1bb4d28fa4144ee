import { Command, Option } from "commander";
import { collectValues } from "../option-values.js";
import { addHostOptions } from "../terminal/commands.js";
import { runAndExit } from "../terminal/exit.js";

/** Creates the `midturn docs` command. */
export function createDocsCommand(): Command {
  return addHostOptions(new Command("docs"))
    .description("Print an integrator's guide to a running host.")
    .addOption(
      new Option("--format <format>", "the output format; html is one self-contained page")
        .choices(["markdown", "html"])
        .default("markdown"),
    )
    .option(
      "--report <file>",
      "a report from midturn certify --json; may be repeated, once for each agent",
      collectValues,
    )
    .option(
      "--same-build",
      "assert that a report for another address tested this host's build and configuration",
    )
    .action((options) => runAndExit(async () => (await import("./docs.js")).printGuide(options)));
}
