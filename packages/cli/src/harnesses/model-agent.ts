import type { ClientToolOptions, RequestOptions, StepHarnessOptions } from "@midturn/sdk-server/steps";
import { z } from "zod";
import type { HarnessContext } from "./context.js";
import { clientToolsField } from "./fields/client-tools.js";
import { compactionField, mediaTypes } from "./fields/common.js";
import { type McpServerConfig, mcpServersField, resolveMcpServers } from "./fields/mcp-servers.js";
import { getApiKey, type ModelConfig, modelField } from "./fields/model.js";
import { createModelChoices, createModelsField, type ModelChoices } from "./fields/models.js";
import { requestFields } from "./fields/requests.js";

/** An agent that consists of a model, instructions and MCP tools. */
interface ModelAgent extends RequestOptions {
  readonly model: ModelConfig;
  readonly models?: Record<string, ModelConfig> | undefined;
  readonly clientTools?: Record<string, ClientToolOptions> | undefined;
  readonly instructions?: string | undefined;
  readonly mcpServers?: Record<string, McpServerConfig> | undefined;
  readonly mediaTypes?: string[] | undefined;
  readonly compaction?: boolean | undefined;
}

interface PlainAgentOptions extends Pick<ModelAgent, "instructions"> {
  readonly model: ModelConfig & { readonly apiKey: string | undefined };
}

/** The config fields of a `ModelAgent`. */
export const modelAgentFields: { [Field in keyof ModelAgent]-?: z.ZodType<ModelAgent[Field]> } = {
  model: modelField,
  models: createModelsField(modelField),
  instructions: z.string().optional().describe("The system prompt."),
  mcpServers: mcpServersField.optional(),
  clientTools: clientToolsField,
  ...requestFields,
  compaction: compactionField,
  mediaTypes: mediaTypes
    .optional()
    .describe(
      "The media types of files that the model accepts. Others are refused when sent. Default: as for `loop`, but without PDF for `pi`.",
    ),
};

/** Resolves the API keys and MCP servers of `agent`, and calls `convertOptions` with each model and `instructions`. */
export async function resolveModelAgent<Value>(
  agent: ModelAgent,
  context: HarnessContext,
  convertOptions: (options: PlainAgentOptions) => Value | Promise<Value>,
): Promise<ModelChoices<Value> & { harnessOptions: StepHarnessOptions }> {
  const mcpServers = resolveMcpServers(agent.mcpServers, context);
  const choices = await createModelChoices(agent, context, (model, modelContext) =>
    convertOptions({
      model: { ...model, apiKey: getApiKey(model, modelContext) },
      instructions: agent.instructions,
    }),
  );
  return { ...choices, harnessOptions: { ...agent, ...choices.harnessOptions, mcpServers } };
}
