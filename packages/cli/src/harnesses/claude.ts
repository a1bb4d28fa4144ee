import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { findLargePackage } from "@midturn/harnesses";
import type { ClaudeOptions } from "@midturn/harnesses/claude";
import { z } from "zod";
import type { HarnessContext } from "./context.js";
import { defineHarness, type HarnessEntry } from "./entry.js";
import {
  createObjectSchema,
  environmentVariableName,
  httpUrl,
  nonEmptyString,
  positiveInteger,
} from "./fields/common.js";
import { agentManagedMcpServersField, resolveMcpServers } from "./fields/mcp-servers.js";

const claudeFields = {
  model: createObjectSchema({
    provider: z.literal("anthropic").describe("The only supported provider."),
    id: nonEmptyString.describe("The model's name. Default: Claude Code's default."),
    baseUrl: httpUrl.describe("Overrides the URL of the Messages API."),
    apiKeyEnv: environmentVariableName.describe(
      "The environment variable that holds the API key. Default: `ANTHROPIC_API_KEY`.",
    ),
  })
    .partial()
    .optional()
    .describe("The model and its endpoint."),
  instructions: z.string().optional().describe("Added to Claude Code's system prompt."),
  cwd: nonEmptyString
    .optional()
    .describe(
      "The working directory of Claude and its stdio MCP servers. Default: the config file's directory.",
    ),
  tools: z.array(nonEmptyString).optional().describe("The built-in tools to enable. Default: all."),
  allowedTools: z
    .array(nonEmptyString)
    .optional()
    .describe("Claude's permission rules, such as `Read` or `Bash(git log:*)`. Default: none."),
  mcpServers: agentManagedMcpServersField
    .refine((servers) => Object.values(servers).every((server) => !("cwd" in server)), {
      error: "expected no cwd in a server: Claude starts each in the agent's cwd",
    })
    .optional()
    .describe("MCP servers by name, with no `cwd`: each starts in the agent's."),
  settingSources: z
    .array(z.enum(["user", "project", "local"]))
    .optional()
    .describe("Which of Claude's settings it loads. Default: none."),
  maxRetries: z
    .int32()
    .nonnegative()
    .optional()
    .describe("The maximum number of retries of a failed model request. Default: Claude Code's default, 10."),
  env: z
    .record(nonEmptyString, z.string())
    .optional()
    .describe("Environment variables to set for its process."),
  passEnv: z
    .array(environmentVariableName)
    .optional()
    .describe("The host's environment variables to pass to its process."),
  idleMs: positiveInteger
    .optional()
    .describe("The idle timeout of a session's process between turns. Default: 300000."),
  maxIdle: z.int32().nonnegative().optional().describe("The maximum number of idle processes. Default: 4."),
};

type ClaudeAgent = z.output<z.ZodObject<typeof claudeFields>>;

/** The Claude Agent SDK, steered through its streaming input. */
export const claude: HarnessEntry = defineHarness({
  name: "claude",
  fields: claudeFields,
  mcpServersInheritCwd: true,
  async create(agent, context) {
    const { createClaude } = await import("@midturn/harnesses/claude");
    return createClaude(await createClaudeOptions(agent, context));
  },
});

/** The Claude Agent SDK, steered through tool hooks. */
export const claudeHook: HarnessEntry = defineHarness({
  name: "claude-hook",
  fields: claudeFields,
  mcpServersInheritCwd: true,
  async create(agent, context) {
    const { createClaudeHook } = await import("@midturn/harnesses/claude-hook");
    return createClaudeHook(await createClaudeOptions(agent, context));
  },
});

async function createClaudeOptions(agent: ClaudeAgent, context: HarnessContext): Promise<ClaudeOptions> {
  const sdkDirectory = findLargePackage("@anthropic-ai/claude-agent-sdk", context.configDirectory);
  const { query } = await import(pathToFileURL(join(sdkDirectory, "sdk.mjs")).href);
  const servers = Object.entries(resolveMcpServers(agent.mcpServers, context));
  const preapprovedServers = servers.filter(([, { approval }]) => approval === "never");
  const mcpServers = servers.map(([name, server]) => {
    const transport =
      "url" in server
        ? { type: "http", url: server.url, headers: server.headers }
        : { command: server.command, args: server.args, env: server.env };
    // Without alwaysLoad, the first model request can be sent before the server has listed its tools.
    return [name, { ...transport, timeout: server.timeoutMs, alwaysLoad: true }];
  });
  return {
    query,
    folder: context.dataDirectory,
    idleMs: agent.idleMs,
    maxIdle: agent.maxIdle,
    options: {
      model: agent.model?.id,
      systemPrompt: { type: "preset", preset: "claude_code", append: agent.instructions, snapshot: false },
      cwd: resolve(context.configDirectory, agent.cwd ?? "."),
      tools: agent.tools,
      allowedTools: [
        ...(agent.allowedTools ?? []),
        ...preapprovedServers.map(([name]) => `mcp__${name.replace(/[^\w-]/g, "_")}`),
      ],
      mcpServers: Object.fromEntries(mcpServers),
      settingSources: agent.settingSources,
      env: createEnvironment(agent, context),
    },
  };
}

function createEnvironment(agent: ClaudeAgent, context: HarnessContext): Record<string, string> {
  const { model: { apiKeyEnv, baseUrl } = {}, maxRetries, passEnv = [] } = agent;
  const env = { ...agent.env };
  for (const name of passEnv) env[name] = context.readVariable(["passEnv"], name);
  const hasOtherCredentials = Object.keys(env).some((name) =>
    /^(ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY))$/.test(name),
  );
  if (apiKeyEnv || !hasOtherCredentials) {
    env.ANTHROPIC_API_KEY = context.readVariable(["model", "apiKeyEnv"], apiKeyEnv ?? "ANTHROPIC_API_KEY");
  }
  // Claude appends /v1 itself, and the same baseUrl should work for every harness.
  if (baseUrl) env.ANTHROPIC_BASE_URL = baseUrl.replace(/\/v1\/?$/, "");
  if (maxRetries !== undefined) env.CLAUDE_CODE_MAX_RETRIES = String(maxRetries);
  return env;
}
