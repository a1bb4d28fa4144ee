import { acp } from "./acp.js";
import { createClaudeSetup } from "./claude.js";
import { codexSetup } from "./codex.js";
import type { HarnessSetup } from "./harness-setup.js";
import { createModelAgentSetup } from "./model-agent-setup.js";
import { presetSetups } from "./presets.js";
import { remoteSetups } from "./remote/setups.js";

/** The setups, keyed by the value of `--harness`. */
export const harnessSetups: Readonly<Record<string, HarnessSetup>> = {
  loop: createModelAgentSetup({ harness: "loop" }),
  pi: createModelAgentSetup({ harness: "pi" }),
  langchain: createModelAgentSetup({ harness: "langchain" }),
  deepagents: createModelAgentSetup({ harness: "langchain", deep: true }),
  "ai-sdk": createModelAgentSetup({ harness: "ai-sdk" }),
  "openai-agents": { ...createModelAgentSetup({ harness: "openai-agents" }), formats: ["responses", "chat"] },
  ...remoteSetups,
  claude: createClaudeSetup("claude"),
  "claude-hook": createClaudeSetup("claude-hook"),
  codex: codexSetup,
  acp,
  ...presetSetups,
};
