export { createCodex } from "./codex.js";
export type { CodexOptions } from "./settings.js";
