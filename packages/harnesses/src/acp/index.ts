export { createAcp } from "./acp.js";
export { isolateAcpAgent, type PinnedAcpAgent } from "./isolated.js";
export type { AcpMcpServer, AcpOptions } from "./options.js";
