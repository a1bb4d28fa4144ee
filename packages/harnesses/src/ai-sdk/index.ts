export { type AiSdkOptions, createAiSdk } from "./ai-sdk.js";
export type { Steerable } from "./steerable.js";
