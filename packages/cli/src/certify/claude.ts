import { join } from "node:path";
import { isolate } from "@midturn/harnesses";
import type { HarnessSetup } from "./harness-setup.js";

/** Creates the setup for `claude` or `claude-hook`. */
export function createClaudeSetup(harness: string): HarnessSetup {
  return {
    formats: ["anthropic"],
    createAgentConfig: ({ MIDTURN_DATA, MIDTURN_MODEL_URL, MIDTURN_MCP_URL: url }) => ({
      harness,
      ...isolate(join(MIDTURN_DATA, "claude"), MIDTURN_MODEL_URL),
      tools: [],
      mcpServers: { free: { url, approval: "never" }, asking: { url, approval: "always" } },
      maxRetries: 1,
      maxSteps: 8,
    }),
    getLargePackage: () => "@anthropic-ai/claude-agent-sdk",
    // Each session runs its own process, whose startup uses a core for about a second.
    options: { concurrency: 3, timeoutMs: 45_000 },
  };
}
