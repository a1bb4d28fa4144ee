import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Harness } from "@midturn/sdk-server";
import { createAcpWithHooks } from "../acp/acp.js";
import type { AcpOptions } from "../acp/options.js";
import { createDrainChannel } from "../acp/steering/drain.js";
import { getCommandLine } from "./command-line.js";
import type { PresetOptions } from "./options.js";
import { removeStaleLock } from "./stale-lock.js";

/** The lock holder refreshes it every 5 s. Qwen Code considers it stale only after 60 s, but times out earlier. */
const staleLockMs = 10_000;

/**
 * Creates a harness that runs Qwen Code over ACP, and steers it when it polls for mid-turn input.
 *
 * @throws MissingPackageError if `command` is unset and `@qwen-code/qwen-code` is not installed.
 * @throws HarnessError with the code `harness_start_failed` if the agent cannot start.
 */
export async function createQwen(options: PresetOptions): Promise<Harness> {
  const { env, cwd = "." } = options;
  const qwenHome = resolve(cwd, env?.QWEN_HOME ?? join(env?.HOME ?? homedir(), ".qwen"));
  return createAcpWithHooks(getQwenOptions(options), {
    createSteerChannel: createDrainChannel,
    prepareProcess: () => removeStaleLock(join(qwenHome, "extension-store", "lock.lock"), staleLockMs),
  });
}

/** Adds Qwen Code's command line and settings to `options`. */
export function getQwenOptions(options: PresetOptions): AcpOptions {
  return {
    ...options,
    ...getCommandLine(options, "@qwen-code/qwen-code", "cli-entry.js", ["--acp"]),
    env: {
      // Without this, a session's first model request lacks the MCP tools.
      QWEN_CODE_LEGACY_MCP_BLOCKING: "1",
      QWEN_CODE_NO_RELAUNCH: "1",
      // A scheduled prompt would run between turns, where no client sees it.
      QWEN_CODE_DISABLE_CRON: "1",
      ...options.env,
    },
  };
}
