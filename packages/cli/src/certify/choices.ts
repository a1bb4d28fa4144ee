// Every command loads this file at startup, so it is separate from the setups, which import the host.

/** The values of `--harness`. Each has a `HarnessSetup`. */
export const harnessNames: readonly string[] = [
  "loop",
  "pi",
  "langchain",
  "deepagents",
  "ai-sdk",
  "openai-agents",
  "container",
  "container-callback",
  "agentcore",
  "worker",
  "claude",
  "claude-hook",
  "codex",
  "acp",
  "opencode",
  "qwen",
  "copilot",
  "gemini",
];

/** The model APIs that the scripted provider implements. */
export const providerFormats = ["anthropic", "chat", "responses", "gemini"] as const;
