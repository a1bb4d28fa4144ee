import type { AgentDialect } from "./dialect.js";
import { geminiDialect } from "./gemini.js";
import { opencodeDialect } from "./opencode.js";
import { qwenDialect } from "./qwen.js";

const dialectsByAgentName = new Map<string | undefined, AgentDialect>([
  ["Copilot", { errorChunkPattern: /^Error: / }],
  ["gemini-cli", geminiDialect],
  ["OpenCode", opencodeDialect],
  ["qwen-code", qwenDialect],
]);

/** Returns the dialect for `agentInfo.name` in the response to `initialize`. An unknown agent has an empty one. */
export function getDialect(agentName: string | undefined): AgentDialect {
  return dialectsByAgentName.get(agentName) ?? {};
}
