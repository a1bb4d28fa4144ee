export { getToolContext, type McpServerOptions, type PerTurn, type ToolContext } from "../steps/index.js";
export { createLoop, type LoopOptions, type LoopSettings } from "./loop.js";
