import type { Harness } from "@midturn/sdk-server";
import { createCopilotHarness } from "../copilot/harness.js";
import { getCommandLine } from "./command-line.js";
import type { PresetOptions } from "./options.js";

/** A process slows down with each session that it has served, even after that session is detached. */
const defaultSessionsPerProcess = 24;

/**
 * Creates a harness that runs Copilot CLI, which starts with the first turn. It uses the protocol of Copilot's SDK,
 * because over ACP a second prompt cancels the first.
 *
 * @throws MissingPackageError if `command` is unset and `@github/copilot` is not installed.
 */
export async function createCopilot(options: PresetOptions): Promise<Harness> {
  const { sessionsPerProcess = defaultSessionsPerProcess } = options;
  return createCopilotHarness({ ...options, sessionsPerProcess, ...getCopilotCommandLine(options) });
}

/** Returns the command line that serves the SDK protocol on the standard streams. */
export function getCopilotCommandLine(options: PresetOptions): { command: string; args: string[] } {
  return getCommandLine(options, "@github/copilot", "npm-loader.js", [
    "--headless",
    "--stdio",
    "--no-auto-update",
  ]);
}
