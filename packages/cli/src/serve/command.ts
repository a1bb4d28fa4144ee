import { Command, InvalidArgumentError, Option } from "commander";
import { parsePort } from "../option-values.js";
import { addStoreOptions, createLeaseOption } from "../storage/store-options.js";
import type { ServeOptions } from "./serve.js";

/** Creates the `midturn serve` command. */
export function createServeCommand(): Command {
  return addStoreOptions(new Command("serve"))
    .addOption(createLeaseOption())
    .description("Run a host. With no config file it serves a scripted agent called demo.")
    .option("--config <file>", "a JSON file that defines the agents")
    .option("--host <address>", "the address to listen on", parseAddress, "127.0.0.1")
    .option("--port <number>", "the port to listen on; 0 picks a free one", parsePort, 7420)
    .addOption(
      new Option("--log-level <level>", "the minimum level of the JSON log lines on standard error")
        .choices(["debug", "info", "warn", "error", "silent"])
        .default("info")
        .env("MIDTURN_LOG_LEVEL"),
    )
    .addHelpText(
      "after",
      "\nMIDTURN_TOKEN sets the bearer token. Without it, one is generated and stored in the data directory.",
    )
    .action(async (options: ServeOptions) => {
      // Imported lazily, so that other commands do not load the server.
      const { runServe: serve } = await import("./serve.js");
      await serve(options);
    });
}

// Node treats an empty address, for example from an unset shell variable, as all interfaces.
function parseAddress(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError("Expected an address, such as 127.0.0.1.");
  return text;
}
