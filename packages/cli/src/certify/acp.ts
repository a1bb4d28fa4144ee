import { join } from "node:path";
import { isolateAcpAgent } from "@midturn/harnesses/acp";
import type { HarnessSetup, ProviderFormat } from "./harness-setup.js";

const getAgentName = (format: ProviderFormat) => (format === "responses" ? "codex-acp" : "claude-agent-acp");

/** A real ACP agent in a new home directory: codex-acp for the Responses format, claude-agent-acp for Anthropic's. */
export const acp: HarnessSetup = {
  // codex-acp is the default: it serves every session from one process, so it is much faster.
  formats: ["responses", "anthropic"],
  createAgentConfig: ({ MIDTURN_MODEL_URL: modelUrl, MIDTURN_MCP_URL: url, MIDTURN_DATA: data }, format) => ({
    harness: "acp",
    ...isolateAcpAgent(getAgentName(format), join(data, "acp"), modelUrl),
    mcpServers: { work: { url } },
    trafficLog: join(data, "traffic.jsonl"),
    idleMs: 20_000,
  }),
  getLargePackage: (format) => `@agentclientprotocol/${getAgentName(format)}`,
  options: {
    concurrency: 6,
    timeoutMs: 30_000,
    // codex-acp requests a title from another model, and that request includes the tools.
    isSideRequest: ({ json }) => String(json.model).startsWith("gpt-"),
  },
};
