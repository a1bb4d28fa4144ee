import { z } from "zod";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { clientToolsField } from "./fields/client-tools.js";
import { compactionField, mediaTypes } from "./fields/common.js";
import { mcpServersField, resolveMcpServers } from "./fields/mcp-servers.js";
import { aiSdkModelField, createModel, getCallSettings } from "./fields/model.js";
import { createModelChoices, createModelsField } from "./fields/models.js";
import { requestFields } from "./fields/requests.js";

/** The reference harness. */
export const loop: HarnessEntry = defineHarness({
  name: "loop",
  fields: {
    model: aiSdkModelField,
    models: createModelsField(aiSdkModelField),
    instructions: z.string().optional().describe("The system prompt."),
    mcpServers: mcpServersField.optional(),
    clientTools: clientToolsField,
    ...requestFields,
    mediaTypes: mediaTypes
      .optional()
      .describe(
        "The media types of files that the model accepts. Others are refused when sent. Default: PNG, JPEG, GIF, WebP, PDF, `text/*` and JSON.",
      ),
    compaction: compactionField,
    bridgeAfterTools: z
      .boolean()
      .optional()
      .describe(
        "Inserts a short assistant message between tool results and a steer, in the request only. Default: on for Bedrock and Mistral models.",
      ),
  },
  async create(agent, context) {
    const mcpServers = resolveMcpServers(agent.mcpServers, context);
    const { harnessOptions, selectForTurn } = await createModelChoices(
      agent,
      context,
      async (config, modelContext) => ({
        model: await createModel(config, modelContext),
        settings: getCallSettings(config),
      }),
    );
    const { createLoop } = await import("@midturn/sdk-server/loop");
    return createLoop({
      ...agent,
      ...harnessOptions,
      mcpServers,
      model: (turn) => selectForTurn(turn).model,
      settings: (turn) => selectForTurn(turn).settings,
    });
  },
});
