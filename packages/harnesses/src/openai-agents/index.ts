export { createOpenAiAgents, type OpenAiAgentsOptions } from "./openai-agents.js";
export { createPlainOpenAiAgent } from "./plain-agent.js";
