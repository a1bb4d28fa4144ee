// A stdio MCP server. Its argument selects how it handles protocol revisions.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

function createServer() {
  const server = new McpServer({ name: "test", version: "1" });
  server.registerTool("work", {}, () => ({ content: [{ type: "text", text: "done" }] }));
  return server;
}

if (process.argv[2] === "modern") serveStdio(createServer, { legacy: "reject" });
else {
  // Some older servers exit on any request that precedes `initialize`.
  process.stdin.on("data", (chunk) => chunk.includes("server/discover") && process.exit(1));
  await createServer().connect(new StdioServerTransport());
}
