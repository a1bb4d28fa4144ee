import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Harness } from "@midturn/sdk-server";
import { createAcpWithHooks } from "../acp/acp.js";
import type { AcpOptions } from "../acp/options.js";
import { createConcurrentPromptChannel } from "../acp/steering/concurrent-prompt.js";
import { findLargePackage } from "../find-package.js";
import type { PresetOptions } from "./options.js";

/**
 * Creates a harness that runs opencode over ACP, with an approval for every tool call, and steers it with a prompt
 * that joins the running one.
 *
 * @throws MissingPackageError if `command` is unset and `opencode-ai` is not installed.
 * @throws HarnessError with the code `harness_start_failed` if the agent cannot start.
 */
export async function createOpencode(options: PresetOptions): Promise<Harness> {
  return createAcpWithHooks(getOpencodeOptions(options), {
    createSteerChannel: createConcurrentPromptChannel,
  });
}

/** Adds opencode's command line and settings to `options`. */
export function getOpencodeOptions(options: PresetOptions): AcpOptions {
  const { command = findExecutable(options.project), args = [], env } = options;
  return {
    ...options,
    command,
    args: ["acp", ...args],
    mode: "build",
    env: {
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      // opencode does not forward a subagent's permission requests over ACP, so a `task` call would never finish.
      OPENCODE_PERMISSION: JSON.stringify({ "*": "ask", task: "deny" }),
      // opencode also serves its whole API on a loopback port, by default without authentication.
      OPENCODE_SERVER_PASSWORD: randomBytes(24).toString("hex"),
      ...env,
      OPENCODE_CONFIG_CONTENT: addRequiredSettings(env?.OPENCODE_CONFIG_CONTENT),
    },
  };
}

/** The package's own `bin` is a placeholder until its install script has run, so this uses the platform's package. */
function findExecutable(project: string | undefined): string {
  const isWindows = process.platform === "win32";
  const platformPackage = `opencode-${isWindows ? "windows" : process.platform}-${process.arch}`;
  const require = createRequire(join(findLargePackage("opencode-ai", project), "package.json"));
  const directory = dirname(require.resolve(`${platformPackage}/package.json`));
  return join(directory, "bin", isWindows ? "opencode.exe" : "opencode");
}

/** By default a denial ends the prompt, which would leave a steer in the history without an answer. */
function addRequiredSettings(configContent = "{}"): string {
  try {
    const config = JSON.parse(configContent);
    return JSON.stringify({
      ...config,
      experimental: { ...config.experimental, continue_loop_on_deny: true },
    });
  } catch {
    // The parser's message would quote the value, which can contain an API key.
    throw new Error("env.OPENCODE_CONFIG_CONTENT must be a JSON object, without comments.");
  }
}
