// Optional peer dependencies. A static import of a missing package would fail without an install command.
import { importPeer } from "../../peer.js";

/** Imports the AI SDK. */
export const importAi = (): Promise<typeof import("ai")> =>
  importPeer(["ai@7.1.30", "@ai-sdk/provider@4.0.45"], () => import("ai"));

/** Imports the module that depends on the MCP client. */
export const importMcpServer = (): Promise<typeof import("./mcp-server.js")> =>
  importPeer(["@modelcontextprotocol/client@2.6.0"], () => import("./mcp-server.js"));
