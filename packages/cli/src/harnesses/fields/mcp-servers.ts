import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import type { McpServerOptions } from "@midturn/sdk-server/loop";
import { z } from "zod";
import type { HarnessContext } from "../context.js";
import {
  createObjectSchema,
  environmentVariableName,
  httpUrl,
  nonEmptyString,
  positiveInteger,
} from "./common.js";
import { addPlaceholderBraces, expandPlaceholders } from "./mcp-placeholders.js";

/** An MCP server's config. Its strings can have placeholders. `mcpServersField` describes each field. */
export interface McpServerConfig
  extends Pick<
    McpServerOptions,
    "approval" | "timeoutMs" | "startupTimeoutMs" | "required" | "includeTools" | "excludeTools"
  > {
  readonly url?: string;
  readonly httpUrl?: string;
  readonly serverUrl?: string;
  readonly headers?: Record<string, string>;
  readonly tokenEnv?: string;
  readonly command?: string;
  readonly args?: readonly string[];
  readonly env?: Record<string, string | number | boolean>;
  readonly envFile?: string;
  readonly passEnv?: readonly string[];
  readonly cwd?: string;
  readonly type?: string;
  readonly transportType?: string;
  readonly disabled?: boolean;
  readonly disabledTools?: readonly string[];
  readonly timeout?: number;
  readonly autoApprove?: readonly string[] | boolean;
  readonly alwaysAllow?: readonly string[] | boolean;
  readonly trust?: boolean;
}

const urlError = "expected an http:// or https:// URL";
const urlTemplate = z
  .string()
  .refine((url) => url.includes("${") || httpUrl.safeParse(url).success, urlError);
const transportName = z.enum(["stdio", "http", "streamable-http", "streamableHttp", "sse"]);
const toolNames = z.array(z.string());
const ignoredApproval = z
  .union([toolNames, z.boolean()])
  .describe("Ignored, with a warning. See `approval`.");
/** Cline's `timeout` is in seconds, and that of Gemini CLI and Claude in milliseconds. */
const maxTimeoutSeconds = 3600;

const httpFields = {
  url: urlTemplate.describe("The URL of an HTTP server. Set this or `command`."),
  httpUrl: urlTemplate.describe("The same as `url`."),
  serverUrl: urlTemplate.describe("The same as `url`."),
  headers: z.record(nonEmptyString, z.string()).describe("With `url`: headers for each request."),
  tokenEnv: environmentVariableName.describe(
    "With `url`: the environment variable that holds its bearer token.",
  ),
};
const stdioFields = {
  command: nonEmptyString.describe("The command of a stdio server. Set this or `url`."),
  args: z.array(z.string()).describe("With `command`: its arguments."),
  env: z
    .record(nonEmptyString, z.union([z.string(), z.number(), z.boolean()], "expected a string"))
    .describe(
      "With `command`: environment variables to set. Apart from these and `passEnv`, it inherits only a few, such as `PATH`.",
    ),
  envFile: nonEmptyString.describe("With `command`: a `.env` file whose variables are added to `env`."),
  passEnv: z
    .array(environmentVariableName)
    .describe("With `command`: the host's environment variables to pass to it."),
  cwd: nonEmptyString.describe(
    "With `command`: its working directory. Default: the config file's directory.",
  ),
};

const mcpServer = createObjectSchema({
  ...httpFields,
  ...stdioFields,
  approval: z
    .enum(["always", "never"])
    .describe("`never` runs its tools without approval. Default: `always`."),
  timeoutMs: positiveInteger.describe(
    "The timeout of a tool call, which each progress notification resets. Default: 600000.",
  ),
  startupTimeoutMs: positiveInteger.describe("How long a turn waits for its tool list. Default: 20000."),
  required: z.boolean().describe("Fails a turn if it is unavailable. Default: false."),
  includeTools: toolNames.describe("The only tools that the model may call. Default: all."),
  excludeTools: toolNames.describe("Tools that the model may not call. Default: none."),
  disabledTools: toolNames.describe("Added to `excludeTools`."),
  disabled: z.boolean().describe("Omits the server. Default: false."),
  type: transportName.describe("Must agree with `url` or `command`. The HTTP transport is detected."),
  transportType: transportName.describe("The same as `type`."),
  timeout: positiveInteger.describe("`timeoutMs`, in seconds up to 3600 and in milliseconds above that."),
  description: z.string().describe("Ignored."),
  gallery: z.union([z.string(), z.boolean()]).describe("Ignored."),
  version: z.string().describe("Ignored."),
  autoApprove: ignoredApproval,
  alwaysAllow: ignoredApproval,
  trust: z.boolean().describe("Ignored, with a warning. See `approval`."),
})
  .partial()
  .superRefine((server, context) => {
    const addFieldIssue = (field: string, message: string) =>
      context.addIssue({ code: "custom", path: [field], message });
    const [urlField, ...otherUrlFields] = ["url", "httpUrl", "serverUrl"].filter((key) => key in server);
    if (!urlField && !server.command) return context.addIssue("expected a url or a command");
    const [kind, otherTransportFields] = urlField ? ["url", stdioFields] : ["command", httpFields];
    for (const field of [...Object.keys(otherTransportFields), ...otherUrlFields].filter(
      (key) => key in server,
    ))
      addFieldIssue(field, `not expected in a server that has a ${kind}`);
    for (const field of ["type", "transportType"] as const) {
      if (server[field] && (server[field] === "stdio") !== (kind === "command"))
        addFieldIssue(field, `${server[field]} is not expected in a server that has a ${kind}`);
    }
  });

/** An agent's `mcpServers`. */
export const mcpServersField: z.ZodType<Record<string, McpServerConfig>> = z
  .record(nonEmptyString, mcpServer as z.ZodType<McpServerConfig>)
  .describe("The MCP servers that provide the agent's tools, by name.");

/** The `mcpServers` of an agent that connects to the servers itself, and would ignore some fields. */
export const agentManagedMcpServersField: z.ZodType<Record<string, McpServerConfig>> =
  mcpServersField.superRefine((servers, context) => {
    for (const [name, server] of Object.entries(servers).filter(([, { disabled }]) => !disabled)) {
      const unsupportedFields = [
        ...(["required", "startupTimeoutMs", "includeTools"] as const).filter((key) => key in server),
        ...(["excludeTools", "disabledTools"] as const).filter((key) => server[key]?.length),
        ...(["type", "transportType"] as const).filter((key) => server[key] === "sse"),
      ];
      for (const field of unsupportedFields) {
        const message = `${JSON.stringify(server[field])} is not supported: this harness's agent connects to the server itself`;
        context.addIssue({ code: "custom", path: [name, field], message });
      }
    }
  });

/**
 * Converts the enabled servers to options: expands placeholders, and resolves variables and directories.
 *
 * @throws UserError if a variable is unset, or its value makes a field invalid. The message never has the value.
 */
export function resolveMcpServers(
  servers: Readonly<Record<string, McpServerConfig>> | undefined,
  context: HarnessContext,
): Record<string, McpServerOptions> {
  const enabledServers = Object.entries(servers ?? {}).filter(([, server]) => !server.disabled);
  return Object.fromEntries(
    enabledServers.map(([name, server]) => {
      const path = ["mcpServers", name];
      return [name, { ...resolvePolicy(server, path, context), ...resolveTransport(server, path, context) }];
    }),
  );
}

/** Returns a server's `cwd` relative to the config file, or `undefined` unless it is an enabled stdio server. */
export function getServerDirectory(server: McpServerConfig, configDirectory: string): string | undefined {
  if (!server.command || server.disabled) return undefined;
  // `resolveMcpServers` reports a placeholder that has no value.
  return expandPlaceholders(server.cwd ?? ".", { configDirectory, getVariable, handleError: () => "unset" });
}

function getVariable(name: string): string | undefined {
  return (Object.hasOwn(process.env, name) && process.env[name]?.trim()) || undefined;
}

function resolvePolicy(server: McpServerConfig, path: readonly string[], context: HarnessContext) {
  const { approval, startupTimeoutMs, required, includeTools, timeout } = server;
  for (const field of ["autoApprove", "alwaysAllow", "trust"] as const) {
    const value = server[field];
    if (approval === undefined && (typeof value === "object" ? value.length > 0 : value))
      context.warn(
        [...path, field],
        'ignored, so each call requires approval; set "approval" to "never" or "always"',
      );
  }
  let { timeoutMs } = server;
  if (timeoutMs === undefined && timeout !== undefined) {
    timeoutMs = timeout <= maxTimeoutSeconds ? timeout * 1000 : timeout;
    context.warn([...path, "timeout"], `its unit differs between clients; read as "timeoutMs": ${timeoutMs}`);
  }
  const excludedTools = [...(server.excludeTools ?? []), ...(server.disabledTools ?? [])];
  const excludeTools = excludedTools.length > 0 ? excludedTools : undefined;
  return { approval, timeoutMs, startupTimeoutMs, required, includeTools, excludeTools };
}

function resolveTransport(
  server: McpServerConfig,
  path: readonly string[],
  context: HarnessContext,
): McpServerOptions {
  const { configDirectory } = context;
  const secrets: Record<string, string> = {};
  function throwFieldError(field: readonly PropertyKey[], description: string): never {
    throw context.createError([...path, ...field], description);
  }
  function readSecret(field: string, name: string): string {
    secrets[name] = context.readVariable([...path, field], name);
    return secrets[name];
  }
  function expandField(text: string, ...field: PropertyKey[]): string {
    return expandPlaceholders(text, {
      configDirectory,
      getVariable(name) {
        const value = getVariable(name);
        if (value) secrets[name] = value;
        return value;
      },
      handleError: (description) => throwFieldError(field, description),
    });
  }
  function expandRecord(field: "headers" | "env"): Record<string, string> {
    const entries = Object.entries(server[field] ?? {});
    return Object.fromEntries(
      entries.map(([key, value]) => [key, expandField(addPlaceholderBraces(String(value)), field, key)]),
    );
  }
  function readEnvFile(file: string): Record<string, string> {
    const filePath = resolve(configDirectory, expandField(file, "envFile"));
    try {
      return parseEnv(new TextDecoder().decode(readFileSync(filePath))) as Record<string, string>;
    } catch (error) {
      throwFieldError(["envFile"], `cannot read ${file} (${(error as NodeJS.ErrnoException).code})`);
    }
  }

  if (server.command) {
    const fileVariables = server.envFile ? readEnvFile(server.envFile) : {};
    Object.assign(secrets, fileVariables);
    const passedVariables = (server.passEnv ?? []).map((name) => [name, readSecret("passEnv", name)]);
    return {
      command: expandField(server.command, "command"),
      args: server.args?.map((argument, index) => expandField(argument, "args", index)),
      env: { ...fileVariables, ...expandRecord("env"), ...Object.fromEntries(passedVariables) },
      cwd: resolve(configDirectory, expandField(server.cwd ?? ".", "cwd")),
      secrets,
    };
  }

  const urlField = server.httpUrl ? "httpUrl" : server.serverUrl ? "serverUrl" : "url";
  const url = expandField(server[urlField] ?? "", urlField);
  if (!httpUrl.safeParse(url).success)
    throwFieldError([urlField], `${urlError} after its placeholders are expanded`);
  const headers = expandRecord("headers");
  if (server.tokenEnv) headers.authorization = `Bearer ${readSecret("tokenEnv", server.tokenEnv)}`;
  for (const [name, value] of Object.entries(headers)) {
    if (/[^\t\x20-\x7e\x80-\xff]/.test(value))
      throwFieldError(["headers", name], "the value has a character that is invalid in an HTTP header");
  }
  return { url, headers, secrets };
}
