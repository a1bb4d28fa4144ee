import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Isolation, isolate } from "../environment.js";
import { findLargePackage } from "../find-package.js";

/** The ACP agents whose versions Midturn pins. */
export type PinnedAcpAgent = "codex-acp" | "claude-agent-acp";

/** Returns the command line of a pinned agent, isolated as by `isolate`, for a certification or a test. */
export function isolateAcpAgent(
  name: PinnedAcpAgent,
  directory: string,
  modelUrl: string,
): Isolation & { readonly command: string; readonly args: string[] } {
  const scriptPath = join(findLargePackage(`@agentclientprotocol/${name}`, "."), "dist", "index.js");
  const { cwd, env } = isolate(directory, modelUrl);
  writeFileSync(join(env.CODEX_HOME as string, "config.toml"), createCodexConfig(modelUrl));
  return { command: process.execPath, args: [scriptPath], cwd, env: { ...env, ...claudeVariables } };
}

// The agent does not report retries, so a truncated response would appear complete in the transcript.
const claudeVariables = {
  ENABLE_TOOL_SEARCH: "false",
  CLAUDE_CODE_MAX_RETRIES: "0",
  CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: "1",
};

function createCodexConfig(modelUrl: string): string {
  return `
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { apps = false, plugins = false, shell_snapshot = false, instant_interrupt = false }

[model_providers.scripted]
name = "Scripted"
base_url = ${JSON.stringify(modelUrl)}
wire_api = "responses"
env_key = "OPENAI_API_KEY"
stream_max_retries = 1
request_max_retries = 0
`;
}
