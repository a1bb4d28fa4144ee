export { isolatePreset } from "./isolated.js";
export type { PresetOptions } from "./options.js";
export { type Preset, type PresetName, presets } from "./presets.js";
