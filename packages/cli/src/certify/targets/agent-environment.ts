import { isUtf8 } from "node:buffer";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { HostEnvironment } from "@midturn/conformance";
import { type Isolation, isolate } from "@midturn/harnesses";
import { isolatePreset, type PresetName, presets } from "@midturn/harnesses/presets";
import {
  expandPlaceholders,
  expandVariables,
  getAddressPlaceholders,
  type PlaceholderValues,
} from "./placeholders.js";

/** The user's additions to an agent's empty environment and home directory. */
export interface AgentEnvironmentOptions {
  /** The values of `--env`, with placeholders. */
  readonly variables: Readonly<Record<string, string>>;
  /** A directory whose files are copied to the home directory, with placeholders expanded. */
  readonly homeTemplate: string | undefined;
}

/**
 * Creates an agent's home directory and environment. The only inherited variable is `PATH`. A preset also gets the
 * settings that select the scripted model.
 */
export function createAgentEnvironment(
  harness: string,
  environment: HostEnvironment,
  { variables, homeTemplate }: AgentEnvironmentOptions,
): Isolation & { readonly placeholders: PlaceholderValues } {
  const { MIDTURN_DATA, MIDTURN_MODEL_URL, MIDTURN_MCP_URL, MIDTURN_TOOL_URL } = environment;
  const directory = join(MIDTURN_DATA, "agent");
  const { cwd, env } = Object.hasOwn(presets, harness)
    ? isolatePreset(harness as PresetName, directory, MIDTURN_MODEL_URL)
    : isolate(directory, MIDTURN_MODEL_URL);
  const home = env.HOME as string;
  const placeholders = { ...getAddressPlaceholders(environment), home };
  if (homeTemplate !== undefined) copyTemplate(homeTemplate, home, placeholders);
  return {
    cwd,
    placeholders,
    env: {
      ...env,
      PATH: process.env.PATH ?? "",
      DO_NOT_TRACK: "1",
      MIDTURN_MODEL_URL,
      MIDTURN_MCP_URL,
      MIDTURN_TOOL_URL,
      ...expandVariables(variables, placeholders),
    },
  };
}

function copyTemplate(template: string, home: string, placeholders: PlaceholderValues): void {
  for (const path of readdirSync(template, { recursive: true, encoding: "utf8" })) {
    const [source, destination] = [join(template, path), join(home, path)];
    const stats = statSync(source);
    // Do not overwrite an existing file, so that the agent's changes persist across a restart.
    if (!stats.isFile() || existsSync(destination)) continue;
    const bytes = readFileSync(source);
    mkdirSync(dirname(destination), { recursive: true });
    writeFileSync(destination, isUtf8(bytes) ? expandPlaceholders(bytes.toString(), placeholders) : bytes, {
      mode: stats.mode | 0o200,
    });
  }
}
