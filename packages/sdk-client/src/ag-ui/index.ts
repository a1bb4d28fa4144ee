export { MidturnAgent, type MidturnAgentConfig } from "./midturn-agent.js";
