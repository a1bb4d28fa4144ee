import { join } from "node:path";
import { isolate } from "@midturn/harnesses";
import type { HarnessSetup } from "./harness-setup.js";

/** Runs one Codex app-server for all cases, with a temporary home directory. */
export const codexSetup: HarnessSetup = {
  formats: ["responses"],
  createAgentConfig: ({ MIDTURN_MODEL_URL: baseUrl, MIDTURN_MCP_URL: url, MIDTURN_DATA: data }) => ({
    harness: "codex",
    ...isolate(join(data, "codex"), baseUrl),
    model: { id: "scripted", baseUrl, apiKeyEnv: "SCRIPTED_KEY" },
    mcpServers: { free: { url, approval: "never" }, asking: { url, approval: "always" } },
    maxRetries: 1,
  }),
  getLargePackage: () => "@openai/codex",
  options: { concurrency: 6, timeoutMs: 30_000 },
};
