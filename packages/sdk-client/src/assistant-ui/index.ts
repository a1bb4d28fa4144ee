export { type MidturnRuntimeOptions, useMidturnRuntime } from "./use-midturn-runtime.js";
