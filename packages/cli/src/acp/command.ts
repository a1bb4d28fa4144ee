import { Command } from "commander";
import { parseNonEmpty } from "../option-values.js";
import { addHostOptions } from "../terminal/commands.js";
import { runAndExit } from "../terminal/exit.js";

/** Creates `midturn acp`. It imports its implementation lazily. */
export function createAcpCommand(): Command {
  return addHostOptions(new Command("acp"))
    .description(
      "Serve a host's agent to an editor, over the Agent Client Protocol on standard input and output.",
    )
    .option("--agent <name>", "the agent of new sessions (default: the host's first)", parseNonEmpty)
    .action((options) => runAndExit(async () => (await import("./acp.js")).runAcp(options)));
}
