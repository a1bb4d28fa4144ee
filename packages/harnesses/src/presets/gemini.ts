import type { Harness } from "@midturn/sdk-server";
import { createAcp } from "../acp/acp.js";
import type { AcpOptions } from "../acp/options.js";
import { getCommandLine } from "./command-line.js";
import type { PresetOptions } from "./options.js";

/**
 * Creates a harness that runs Gemini CLI over ACP. The agent has no mid-turn input there, so a steer falls back.
 *
 * @throws MissingPackageError if `command` is unset and `@google/gemini-cli` is not installed.
 * @throws HarnessError with the code `harness_start_failed` if the agent cannot start.
 */
export async function createGemini(options: PresetOptions): Promise<Harness> {
  return createAcp(getGeminiOptions(options));
}

/** Adds Gemini CLI's command line and settings to `options`. */
export function getGeminiOptions(options: PresetOptions): AcpOptions {
  return {
    ...options,
    ...getCommandLine(options, "@google/gemini-cli", "bundle/gemini.js", ["--acp"]),
    // Without this, a second Node.js process only supervises the first.
    env: { GEMINI_CLI_NO_RELAUNCH: "1", ...options.env },
  };
}
