import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Isolation, isolate } from "../environment.js";
import type { PresetName } from "./presets.js";

interface ScriptedSettings {
  readonly env: Record<string, string>;
  /** JSON files, by their path in the home directory. */
  readonly files?: Record<string, object>;
}

const model = "scripted";
const apiKey = "dummy-key";

/** Each agent's settings for the scripted model, with no telemetry, updates, downloads or side requests. */
const settingsFactories: Record<PresetName, (modelUrl: string, home: string) => ScriptedSettings> = {
  opencode: (baseURL, home) => ({
    env: {
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_CLAUDE_CODE: "1",
      OPENCODE_DISABLE_FFF: "1",
      OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER: "1",
      OPENCODE_LOG_LEVEL: "ERROR",
      OPENCODE_MODELS_PATH: join(home, "models.json"),
      OPENCODE_PURE: "1",
      npm_config_offline: "true",
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        model: `scripted/${model}`,
        enabled_providers: ["scripted"],
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL, apiKey },
            models: { [model]: { modalities: { input: ["text", "image"], output: ["text"] } } },
          },
        },
        agent: { title: { disable: true } },
        share: "disabled",
        snapshot: false,
      }),
    },
    // An empty model catalog, and a plugin package that appears to be installed, halve the CPU time of a start.
    files: {
      "models.json": {},
      ".config/opencode/node_modules/.package-lock.json": {},
      ".config/opencode/package-lock.json": {
        packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
      },
    },
  }),
  qwen: () => ({
    env: { OPENAI_MODEL: model, QWEN_USAGE_STATISTICS_ENABLED: "0" },
    files: {
      ".qwen/settings.json": {
        security: { auth: { selectedType: "openai" } },
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        memory: { enableManagedAutoMemory: false },
        ui: { enableFollowupSuggestions: false },
        tools: { toolSearch: { enabled: false } },
        model: {
          generationConfig: { maxRetries: 1, retryInitialDelayMs: 100, modalities: { image: true } },
        },
      },
    },
  }),
  copilot: (modelUrl) => ({
    env: {
      COPILOT_OFFLINE: "true",
      COPILOT_PROVIDER_BASE_URL: modelUrl,
      COPILOT_PROVIDER_API_KEY: apiKey,
      COPILOT_MODEL: model,
    },
  }),
  gemini: (modelUrl) => ({
    env: { GEMINI_API_KEY: apiKey, GOOGLE_GEMINI_BASE_URL: new URL(modelUrl).origin, GEMINI_MODEL: model },
    files: {
      ".gemini/settings.json": {
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
        // Its loop detection mistakes scripted responses for a loop.
        model: { disableLoopDetection: true },
        tools: { allowed: ["mcp_free_scripted_tool"] },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 2 },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
      },
    },
  }),
};

/** Returns the `cwd` and `env` of a preset, isolated as by `isolate`, for a certification or a test. */
export function isolatePreset(name: PresetName, directory: string, modelUrl: string): Isolation {
  const { cwd, env } = isolate(directory, modelUrl);
  const home = env.HOME as string;
  const settings = settingsFactories[name](modelUrl, home);
  for (const [relativePath, content] of Object.entries(settings.files ?? {})) {
    const path = join(home, relativePath);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, JSON.stringify(content));
  }
  return { cwd, env: { ...env, ...settings.env } };
}
