import { join } from "node:path";
import { isolatePreset, type PresetName, presets } from "@midturn/harnesses/presets";
import type { HarnessSetup, ProviderFormat } from "./harness-setup.js";

interface PresetSettings {
  /** @defaultValue `"chat"` */
  readonly format?: ProviderFormat;
  /** The names under which the suite's MCP server is registered. @defaultValue `["work"]` */
  readonly serverNames?: readonly string[];
  /** @defaultValue the preset's default */
  readonly sessionsPerProcess?: number;
  readonly options?: HarnessSetup["options"];
}

/** Runs the pinned agent in a new home directory. The cases share its processes, because a start takes seconds of CPU. */
function createPresetSetup(name: PresetName, settings: PresetSettings = {}): HarnessSetup {
  const { format = "chat", serverNames = ["work"], sessionsPerProcess, options } = settings;
  return {
    formats: [format],
    createAgentConfig: ({ MIDTURN_MODEL_URL: modelUrl, MIDTURN_MCP_URL: url, MIDTURN_DATA: data }) => ({
      harness: name,
      ...isolatePreset(name, join(data, name), modelUrl),
      mcpServers: Object.fromEntries(serverNames.map((serverName) => [serverName, { url }])),
      sessionsPerProcess,
      idleMs: 20_000,
      trafficLog: join(data, "traffic.jsonl"),
    }),
    getLargePackage: () => presets[name].packageName,
    options: { timeoutMs: 30_000, twoInstances: true, ...options },
  };
}

/** The setups of the presets. */
export const presetSetups: Readonly<Record<PresetName, HarnessSetup>> = {
  // An OpenCode process uses one core. `sessionsPerProcess` isolates the longest cases, which start first.
  opencode: createPresetSetup("opencode", { sessionsPerProcess: 90, options: { concurrency: 8 } }),
  // Qwen's retry backoff is not configurable: about 75 s after an HTTP error, and 225 s after a dropped connection.
  qwen: createPresetSetup("qwen", { options: { timeoutMs: 15_000, retryTimeoutMs: 100_000 } }),
  copilot: createPresetSetup("copilot"),
  // Gemini's approval requests omit tool arguments. The server `free` needs no approval, so only approval cases fail.
  gemini: createPresetSetup("gemini", { format: "gemini", serverNames: ["free", "asking"] }),
};
