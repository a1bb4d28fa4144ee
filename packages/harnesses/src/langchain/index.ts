export { createLangChain, type LangChainOptions } from "./langchain.js";
export { steeringMiddleware } from "./middleware.js";
export { createPlainLangChainAgent } from "./plain-agent.js";
