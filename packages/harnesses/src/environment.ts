import { mkdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

const inheritedVariableNames = [
  ...["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"],
  ...(process.platform === "win32" ? ["APPDATA", "LOCALAPPDATA", "SYSTEMROOT", "TEMP", "USERPROFILE"] : []),
];

/**
 * Returns the environment for an agent process: basic variables such as `PATH`, overridden by `env`. The model
 * can read the environment through its tools, so the host's token and API keys are never inherited.
 */
export function createChildEnvironment(env: Readonly<Record<string, string>> = {}): Record<string, string> {
  const inheritedVariables = Object.entries(process.env).filter(([name]) =>
    inheritedVariableNames.includes(name.toUpperCase()),
  );
  return { ...(Object.fromEntries(inheritedVariables) as Record<string, string>), ...env };
}

/** The working directory and the environment of a third-party harness in a certification or a test. */
export interface Isolation {
  /** An empty working directory. */
  readonly cwd: string;
  /** The complete environment. It overrides every variable that the process would inherit. */
  readonly env: Record<string, string>;
}

/**
 * Creates a new home directory in `directory` for a third-party harness, with dummy API keys and a scripted model,
 * so that it reads no user's settings or credentials. `modelUrl` ends in `/v1`. A second call keeps existing files.
 */
export function isolate(directory: string, modelUrl: string): Isolation {
  const createDirectory = (...path: string[]) => {
    mkdirSync(join(directory, ...path), { recursive: true });
    return join(directory, ...path);
  };
  const env = {
    HOME: createDirectory("home"),
    TMPDIR: createDirectory("tmp"),
    PATH: [dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    LANG: "C.UTF-8",
    LOGNAME: "midturn",
    USER: "midturn",
    SHELL: "/bin/bash",
    TERM: "dumb",

    ANTHROPIC_API_KEY: "dummy-key",
    ANTHROPIC_BASE_URL: modelUrl.replace(/\/v1$/, ""),
    CLAUDE_CONFIG_DIR: createDirectory("home", ".claude"),
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_TELEMETRY: "1",

    OPENAI_API_KEY: "dummy-key",
    OPENAI_BASE_URL: modelUrl,
    CODEX_HOME: createDirectory("home", ".codex"),
  };
  return { cwd: createDirectory("work"), env };
}
