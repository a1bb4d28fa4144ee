import type { AcpOptions } from "../acp/options.js";

/** Returns the parameters of `session.create` and `session.resume`, except the session's id. */
export function getSessionParams(
  workingDirectory: string,
  { env = {}, mcpServers = {} }: Pick<AcpOptions, "env" | "mcpServers">,
): object {
  return {
    clientName: "midturn",
    workingDirectory,
    model: env.COPILOT_MODEL,
    provider: env.COPILOT_PROVIDER_BASE_URL ? getProvider(env) : undefined,
    streaming: true,
    requestPermission: true,
    // Otherwise the `env` values of an MCP server are read as the names of variables.
    envValueMode: "direct",
    mcpServers: Object.fromEntries(
      Object.entries(mcpServers).map(([name, server]) => [
        name,
        { ...server, type: "url" in server ? "http" : "local", tools: ["*"] },
      ]),
    ),
  };
}

/** A headless process ignores the documented variables of a custom provider, so they are passed as parameters. */
function getProvider(env: Readonly<Record<string, string>>): object {
  const getVariable = (suffix: string) => env[`COPILOT_PROVIDER_${suffix}`];
  const apiVersion = getVariable("AZURE_API_VERSION");
  const headerMatches = (getVariable("HEADERS") ?? "")
    .replaceAll("\\n", "\n")
    .matchAll(/^\s*([^:\s]+):\s*(.*)$/gm);
  return {
    baseUrl: getVariable("BASE_URL"),
    type: getVariable("TYPE"),
    apiKey: getVariable("API_KEY"),
    apiKeyCommand: getVariable("API_KEY_COMMAND"),
    bearerToken: getVariable("BEARER_TOKEN"),
    wireApi: getVariable("WIRE_API"),
    transport: getVariable("TRANSPORT"),
    modelId: getVariable("MODEL_ID"),
    wireModel: getVariable("WIRE_MODEL"),
    maxPromptTokens: Number(getVariable("MAX_PROMPT_TOKENS")) || undefined,
    maxOutputTokens: Number(getVariable("MAX_OUTPUT_TOKENS")) || undefined,
    azure: apiVersion ? { apiVersion } : undefined,
    headers: Object.fromEntries(headerMatches.map(([, name, value]) => [name, value])),
  };
}
