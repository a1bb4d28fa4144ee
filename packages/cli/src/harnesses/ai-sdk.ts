import { defineHarness, type HarnessEntry } from "./entry.js";
import { resolveMcpServers } from "./fields/mcp-servers.js";
import { aiSdkModelField, createModel, getCallSettings } from "./fields/model.js";
import { createModelChoices, createModelsField } from "./fields/models.js";
import { modelAgentFields } from "./model-agent.js";

/** The AI SDK's `ToolLoopAgent`. `ai` is a dependency of this package, so it is always installed. */
export const aiSdk: HarnessEntry = defineHarness({
  name: "ai-sdk",
  fields: { ...modelAgentFields, model: aiSdkModelField, models: createModelsField(aiSdkModelField) },
  async create(agent, context) {
    const mcpServers = resolveMcpServers(agent.mcpServers, context);
    const { ToolLoopAgent } = await import("ai");
    const { createAiSdk } = await import("@midturn/harnesses/ai-sdk");
    const { harnessOptions, selectForTurn } = await createModelChoices(
      agent,
      context,
      async (config, modelContext) => {
        const model = await createModel(config, modelContext);
        return new ToolLoopAgent({ model, instructions: agent.instructions, ...getCallSettings(config) });
      },
    );
    return createAiSdk({ ...agent, ...harnessOptions, mcpServers, agent: selectForTurn });
  },
});
