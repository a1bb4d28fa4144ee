import { fileURLToPath } from "node:url";
import type { HarnessSetup } from "../harness-setup.js";

const launcher = fileURLToPath(new URL("launch.js", import.meta.url));
const mediaTypes = ["image/png", "application/pdf", "text/*"];

const historyFeatures = ["rewind", "history_import", "context_messages"];

/** The capabilities of the loop when it can call the host from its remote process. */
const steeringCapabilities = {
  steering: "native",
  steerPlacement: "after_tool_results",
  receipt: "model_request",
  features: [
    "steer_now",
    "extends_turns",
    "reports_steps",
    "approvals",
    "resumes_turns",
    "input_requests",
    "agent_turns",
    ...historyFeatures,
  ],
  mediaTypes,
};

/** The harnesses that run in a remote process. Their launcher starts that process and adds its URL to the config. */
export const remoteSetups: Readonly<Record<string, HarnessSetup>> = {
  container: {
    formats: ["chat"],
    launcher,
    createAgentConfig: () => ({
      harness: "container",
      capabilities: { receipt: "model_request", features: historyFeatures, mediaTypes },
    }),
  },
  "container-callback": {
    formats: ["chat"],
    launcher,
    createAgentConfig: () => ({ harness: "container", capabilities: steeringCapabilities, maxSteps: 5 }),
  },
  agentcore: {
    formats: ["chat"],
    launcher,
    createAgentConfig: ({ MIDTURN_MCP_URL: url }) => ({
      harness: "agentcore",
      harnessArn: "arn:aws:bedrock-agentcore:us-east-1:000000000000:harness/mock",
      mcpServers: { free: { url, approval: "never" }, asking: { url, approval: "always" } },
      maxSteps: 5,
    }),
  },
  worker: {
    formats: ["chat"],
    launcher,
    // No case waits for a lease to expire, and a loaded machine must not cause an expiry.
    createAgentConfig: () => ({
      harness: "worker",
      capabilities: steeringCapabilities,
      maxSteps: 5,
      leaseMs: 120_000,
    }),
  },
};
