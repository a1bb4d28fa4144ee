export { createPi, type PiOptions } from "./pi.js";
export { createPlainPiAgent } from "./plain-agent.js";
