// A stdio MCP server whose tools describe or terminate its process.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const server = new McpServer({ name: "test", version: "1" });
server.registerTool(
  "process.info",
  { description: "Returns the pid, environment and `_meta`." },
  ({ mcpReq }) => ({
    content: [
      { type: "text", text: JSON.stringify({ pid: process.pid, env: process.env, meta: mcpReq._meta }) },
    ],
  }),
);
server.registerTool("exit", { description: "Exits this process." }, () => process.exit(1));
await server.connect(new StdioServerTransport());
