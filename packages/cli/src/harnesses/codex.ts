import { z } from "zod";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { createObjectSchema, environmentVariableName, httpUrl, nonEmptyString } from "./fields/common.js";
import { agentManagedMcpServersField, resolveMcpServers } from "./fields/mcp-servers.js";
import { processFields, resolveProcess } from "./process-fields.js";

/** The Codex app-server. */
export const codex: HarnessEntry = defineHarness({
  name: "codex",
  fields: {
    model: createObjectSchema({
      provider: z.literal("openai").optional().describe("The only supported provider."),
      id: nonEmptyString.describe("The model's name."),
      baseUrl: httpUrl.optional().describe("Overrides the URL of the Responses API."),
      apiKeyEnv: environmentVariableName
        .optional()
        .describe("The environment variable that holds the API key. Default: `OPENAI_API_KEY`."),
    })
      .optional()
      .describe("The model and its endpoint."),
    instructions: z.string().optional().describe("Added to Codex's instructions."),
    mcpServers: agentManagedMcpServersField.optional(),
    approvalPolicy: z
      .enum(["untrusted", "on-request", "never"])
      .optional()
      .describe(
        "`untrusted` requires approval for every command and patch, `on-request` only to leave the sandbox, and `never` for nothing. Default: `untrusted`.",
      ),
    sandbox: z
      .enum(["read-only", "workspace-write", "danger-full-access"])
      .optional()
      .describe(
        "What a command may do without approval. An approved command may run outside the sandbox. Default: `read-only`.",
      ),
    maxRetries: z
      .int32()
      .nonnegative()
      .optional()
      .describe("The maximum number of retries of a failed request to `model`. Default: Codex's default."),
    config: z
      .record(nonEmptyString, z.unknown())
      .optional()
      .describe("Additional settings, named as in Codex's `config.toml`."),
    ...processFields,
  },
  async create({ model, ...agent }, context) {
    const { createCodex } = await import("@midturn/harnesses/codex");
    return createCodex({
      ...agent,
      ...resolveProcess(agent, context),
      model: model && {
        ...model,
        apiKey: context.readVariable(["model", "apiKeyEnv"], model.apiKeyEnv ?? "OPENAI_API_KEY"),
      },
      mcpServers: resolveMcpServers(agent.mcpServers, context),
      project: context.configDirectory,
    });
  },
});
