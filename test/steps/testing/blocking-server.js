// A stdio MCP server that ignores SIGTERM and the end of its input. Its tool blocks until the file `release` exists.
import { existsSync, renameSync, writeFileSync, writeSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

process.on("SIGTERM", () => {});
// Bounds the lifetime of this process if a test fails.
setTimeout(90_000).then(() => process.exit(1));

const server = new McpServer({ name: "blocking", version: "1" });
server.registerTool("block", { description: "Writes `started.json`, and waits for `release`." }, async () => {
  writeFileSync("started.tmp", JSON.stringify({ pid: process.pid, env: process.env }));
  renameSync("started.tmp", "started.json");
  while (!existsSync("release")) await setTimeout(20);
  writeSync(2, "The tool was released.\n");
  return { content: [{ type: "text", text: "released" }] };
});
await server.connect(new StdioServerTransport());
