import type { Harness } from "@midturn/sdk-server";
import type { LargePackage } from "../find-package.js";
import { createCopilot } from "./copilot.js";
import { createGemini } from "./gemini.js";
import { createOpencode } from "./opencode.js";
import type { PresetOptions } from "./options.js";
import { createQwen } from "./qwen.js";

/** The name of a preset, in a config file and for `midturn certify --harness`. */
export type PresetName = "opencode" | "qwen" | "copilot" | "gemini";

/** A third-party coding agent that Midturn can run by name. */
export interface Preset {
  /** The npm package that contains the agent. */
  readonly packageName: LargePackage;
  createHarness(options: PresetOptions): Promise<Harness>;
}

/**
 * The presets, by name.
 *
 * @example
 * ```ts
 * const harness = await presets.opencode.createHarness({ folder: "data/opencode", cwd: "../project" });
 * ```
 */
export const presets: Readonly<Record<PresetName, Preset>> = {
  opencode: { packageName: "opencode-ai", createHarness: createOpencode },
  qwen: { packageName: "@qwen-code/qwen-code", createHarness: createQwen },
  copilot: { packageName: "@github/copilot", createHarness: createCopilot },
  gemini: { packageName: "@google/gemini-cli", createHarness: createGemini },
};
