import { Command } from "commander";
import { addStoreOptions, type StoreOptions } from "../storage/store-options.js";
import { UserError } from "../user-error.js";

/** Creates the `midturn export` and `midturn import` commands. */
export function createTransferCommands(): Command[] {
  // Imported lazily, so that other commands do not load the server.
  const loadModule = () => import("./transfer.js");
  return [
    addStoreOptions(new Command("export"))
      .description("Write every session of a store to a file. Hosts may keep running.")
      .argument("<file>", "a new file, or - for standard output")
      .action(async (file: string, _, command) =>
        (await loadModule()).exportSessions(file, getStoreOptions(command)),
      ),
    addStoreOptions(new Command("import"))
      .description("Add the sessions of an export to a store, atomically.")
      .argument("<file>", "a file that export wrote, or - for standard input")
      .action(async (file: string, _, command) =>
        (await loadModule()).importSessions(file, getStoreOptions(command)),
      ),
  ];
}

// A transfer involves two stores, so an explicit --data takes precedence over MIDTURN_DATABASE_URL.
function getStoreOptions(command: Command): StoreOptions {
  const options = command.opts<StoreOptions>();
  if (options.data === undefined) return options;
  if (command.getOptionValueSource("databaseUrl") === "cli")
    throw new UserError("Pass either --data or --database-url, not both.");
  return { data: options.data };
}
