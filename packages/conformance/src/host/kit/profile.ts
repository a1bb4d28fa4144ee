import { type Capabilities, type Feature, Receipt, Steering } from "@midturn/protocol";
import { scriptedTool } from "../../provider/index.js";
import { truncateText } from "../../text/truncate.js";

/** An agent's declared capabilities, and the tool names detected by the probe turn. */
export interface AgentProfile {
  readonly capabilities: Capabilities;
  /** The agent's id, as returned by `CreateSession`. */
  readonly agentId?: string | undefined;
  /** The agent's name for the scripted tool. Prefers a name that requires no approval. */
  readonly toolName: string | undefined;
  /** A name for the scripted tool that requires approval. */
  readonly approvalToolName: string | undefined;
  /** The names of all tools in the agent's model requests, except side requests. */
  readonly offeredToolNames?: readonly string[] | undefined;
  /** Whether a step of the probe turn had a `finish_reason`. */
  readonly reportsFinishReasons?: boolean | undefined;
}

/** Explains how to fix an agent that offers tools, but did not offer the scripted tool in the probe turn. */
export function describeMissingTool({ offeredToolNames = [] }: AgentProfile): string {
  if (offeredToolNames.some((name) => name.includes(scriptedTool.name)))
    return `The agent offers ${scriptedTool.name}, but not in its first turn. Make it wait for its tool list before its first model request.`;
  return `The agent offers tools (${truncateText(offeredToolNames.join(", "), 100)}), but not the suite's. Add the MCP server at MIDTURN_MCP_URL ({mcpUrl} in --env), or a tool that posts to MIDTURN_TOOL_URL. Its name must contain ${scriptedTool.name}.`;
}

/** Whether the agent declares `feature`. */
export function supportsFeature(
  { capabilities }: Pick<AgentProfile, "capabilities">,
  feature: Feature,
): boolean {
  return capabilities.features.includes(feature);
}

/** Whether the agent declares `NATIVE` or `EMULATED` steering. */
export function supportsSteering({ capabilities }: Pick<AgentProfile, "capabilities">): boolean {
  return capabilities.steering === Steering.NATIVE || capabilities.steering === Steering.EMULATED;
}

/** Whether the agent declares `INFERRED` receipts, which are emitted only after the model's output. */
export function hasInferredReceipts({ capabilities }: Pick<AgentProfile, "capabilities">): boolean {
  return capabilities.receipt === Receipt.INFERRED;
}
