export { type AgentCoreOptions, createAgentCore } from "./agentcore.js";
