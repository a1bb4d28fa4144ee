import { Command } from "commander";
import { createAcpCommand } from "./acp/command.js";
import { createCertifyCommand } from "./certify/command.js";
import { createCertifyClientCommand } from "./certify-client/command.js";
import { createDocsCommand } from "./docs/command.js";
import { createServeCommand } from "./serve/command.js";
import { createTokenCommand } from "./storage/token-command.js";
import { createTerminalCommands } from "./terminal/commands.js";
import { createTransferCommands } from "./transfer/commands.js";
import { version } from "./version.js";
import { createWorkerCommand } from "./worker/command.js";

/** The `midturn` command and its subcommands. */
export const program: Command = new Command("midturn")
  .description("Queue, steer and replay the messages that users send while an agent is working.")
  .version(version)
  .addCommand(createServeCommand())
  .addCommand(createTokenCommand())
  .addCommand(createWorkerCommand());
for (const command of [
  ...createTerminalCommands(),
  createAcpCommand(),
  ...createTransferCommands(),
  createCertifyCommand(),
  createCertifyClientCommand(),
  createDocsCommand(),
])
  program.addCommand(command);
