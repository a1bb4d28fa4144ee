import { Command } from "commander";
import { createDataOption } from "../storage/store-options.js";
import type { WorkerCommandOptions } from "./worker.js";

/** Creates the `midturn worker` command. */
export function createWorkerCommand(): Command {
  return new Command("worker")
    .description("Run a configured agent's harness in this process, on turns claimed from a host.")
    .requiredOption("--config <file>", "a config file, as for serve")
    .requiredOption(
      "--url <url>",
      "the URL of the host's worker agent, such as http://127.0.0.1:7420/workers/main",
    )
    .option("--agent <name>", "the agent of the config file to run (default: the first)")
    .addOption(createDataOption())
    .addHelpText("after", "\nMIDTURN_WORKER_TOKEN holds the worker token.")
    .action(async (options: WorkerCommandOptions) => (await import("./worker.js")).runWorkerCommand(options));
}
