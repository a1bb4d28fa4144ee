import { hash } from "node:crypto";
import { join, resolve } from "node:path";
import type { SupervisedProcessOptions } from "@midturn/sdk-server";
import type { McpServerOptions } from "@midturn/sdk-server/loop";
import { createChildEnvironment } from "../environment.js";
import { findLargePackage } from "../find-package.js";
import type { ThreadOptions } from "../stdio/thread-manager.js";

/** Options for `createCodex`. */
export interface CodexOptions extends ThreadOptions {
  /**
   * A model served through the Responses API.
   *
   * @defaultValue the model and the sign-in configured in `CODEX_HOME`
   */
  readonly model?:
    | {
        readonly id: string;
        readonly apiKey: string;
        /** @defaultValue `https://api.openai.com/v1` */
        readonly baseUrl?: string | undefined;
      }
    | undefined;
  /**
   * Appended to Codex's own instructions.
   *
   * @defaultValue none
   */
  readonly instructions?: string | undefined;
  /**
   * The agent's working directory.
   *
   * @defaultValue `process.cwd()`
   */
  readonly cwd?: string | undefined;
  /**
   * MCP servers by name, in addition to those configured in `CODEX_HOME`.
   *
   * @defaultValue none
   */
  readonly mcpServers?: Readonly<Record<string, McpServerOptions>> | undefined;
  /**
   * When Codex requests approval for a command or a patch.
   *
   * @defaultValue `untrusted`, which is every time
   */
  readonly approvalPolicy?: "untrusted" | "on-request" | "never" | undefined;
  /**
   * What a command may do without approval.
   *
   * @defaultValue `read-only`
   */
  readonly sandbox?: "read-only" | "workspace-write" | "danger-full-access" | undefined;
  /**
   * The maximum number of retries of a failed model request. Requires `model`.
   *
   * @defaultValue Codex's own limits
   */
  readonly maxRetries?: number | undefined;
  /**
   * Further Codex settings, named as in its `config.toml`.
   *
   * @defaultValue none
   */
  readonly config?: Readonly<Record<string, unknown>> | undefined;
  /** Environment variables. Codex inherits only basic ones such as `PATH`. `CODEX_HOME` defaults to `<folder>/home`. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  /**
   * The project directory in which `@openai/codex` is installed, if Midturn's own project lacks it.
   *
   * @defaultValue `process.cwd()`
   */
  readonly project?: string | undefined;
}

const apiKeyVariable = "MIDTURN_CODEX_API_KEY";

/** Process-wide settings. The `config` option can override them for threads. */
const defaultSettings = {
  // With these off, Codex connects only to the model and the MCP servers.
  "analytics.enabled": false,
  "feedback.enabled": false,
  check_for_update_on_startup: false,
  "features.apps": false,
  "features.plugins": false,
  // A goal starts turns until it is met, with no limit on their cost.
  "features.goals": false,
  // A subagent runs in its own thread, where no client sees its output or can approve its actions.
  "features.multi_agent": false,
  // `instant_interrupt` would abort the model stream on every steer.
  "features.instant_interrupt": false,
  // Commands get no variable whose name suggests a secret. A shell snapshot would restore those variables.
  "shell_environment_policy.ignore_default_excludes": false,
  "features.shell_snapshot": false,
};

/** Returns how to start the app-server. The arguments contain no secret, since any local user can read them. */
export function getLaunchOptions({
  folder,
  model,
  env,
  cwd = ".",
  project = ".",
}: CodexOptions): SupervisedProcessOptions {
  const launcher = join(findLargePackage("@openai/codex", project), "bin", "codex.js");
  const settings = Object.entries(defaultSettings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  return {
    command: process.execPath,
    args: [launcher, "app-server", ...settings],
    cwd: resolve(cwd),
    env: createChildEnvironment({
      ...(env?.CODEX_HOME === undefined && getHomeVariables(resolve(folder))),
      ...env,
      ...(model && { [apiKeyVariable]: model.apiKey }),
    }),
  };
}

/**
 * Codex's SQLite index stores the absolute paths of thread files. With one index for each path of `directory`,
 * Codex rebuilds it from the thread files after the directory is moved or copied.
 */
function getHomeVariables(directory: string): Record<string, string> {
  return {
    CODEX_HOME: join(directory, "home"),
    CODEX_SQLITE_HOME: join(directory, "index", hash("sha256", directory).slice(0, 16)),
  };
}

/** Returns the parameters of `thread/start` and `thread/resume`. */
export function getThreadParams(options: CodexOptions, unavailableServers: readonly string[]): object {
  const { model, maxRetries, mcpServers = {} } = options;
  const provider = model && {
    name: "Midturn",
    base_url: model.baseUrl ?? "https://api.openai.com/v1",
    wire_api: "responses",
    env_key: apiKeyVariable,
    // Codex multiplies the two retry counts, and `stream_max_retries` covers every kind of failure.
    ...(maxRetries !== undefined && { stream_max_retries: maxRetries, request_max_retries: 0 }),
  };
  const servers = Object.entries(mcpServers).map(([name, server]) => [
    `mcp_servers.${name}`,
    getServerSettings(server, unavailableServers.includes(name)),
  ]);
  return {
    cwd: resolve(options.cwd ?? "."),
    approvalPolicy: options.approvalPolicy ?? "untrusted",
    approvalsReviewer: "user",
    sandbox: options.sandbox ?? "read-only",
    developerInstructions: options.instructions,
    ...(model && { model: model.id, modelProvider: "midturn" }),
    config: {
      ...flattenConfig(options.config ?? {}),
      "model_providers.midturn": provider,
      ...Object.fromEntries(servers),
    },
  };
}

function getServerSettings(server: McpServerOptions, isUnavailable: boolean): object {
  const transport =
    "url" in server
      ? { url: server.url, http_headers: server.headers }
      : { command: server.command, args: server.args, env: server.env, cwd: server.cwd };
  return {
    ...transport,
    // Otherwise Codex can send the first request before the server has listed its tools.
    required: !isUnavailable || server.required === true,
    default_tools_approval_mode: "prompt",
    tool_timeout_sec: (server.timeoutMs ?? 600_000) / 1000,
  };
}

/** Converts tables to dotted keys. A table would replace all defaults in it, whereas a dotted key overrides one. */
function flattenConfig(config: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const entries = Object.entries(config).flatMap(([table, value]) =>
    Object.keys(defaultSettings).some((name) => name.startsWith(`${table}.`))
      ? Object.entries(value as object).map(([name, setting]) => [`${table}.${name}`, setting])
      : [[table, value]],
  );
  return Object.fromEntries(entries);
}
