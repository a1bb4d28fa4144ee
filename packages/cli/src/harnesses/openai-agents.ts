import { importPeer } from "@midturn/harnesses";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { modelAgentFields, resolveModelAgent } from "./model-agent.js";

const packages = ["@openai/agents@0.20.0", "openai@7.59.0"];

/** An agent of the OpenAI Agents SDK, with OpenAI's client. */
export const openAiAgents: HarnessEntry = defineHarness({
  name: "openai-agents",
  fields: modelAgentFields,
  async create(agent, context) {
    const { createOpenAiAgents, createPlainOpenAiAgent } = await importPeer(
      packages,
      () => import("@midturn/harnesses/openai-agents"),
    );
    const { harnessOptions, selectForTurn } = await resolveModelAgent(agent, context, createPlainOpenAiAgent);
    return createOpenAiAgents({ ...harnessOptions, agent: selectForTurn });
  },
});
