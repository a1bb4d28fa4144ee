// A stdio MCP server whose tools work on the files under its working directory.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const toResult = (text) => ({ content: [{ type: "text", text }] });
const server = new McpServer({ name: "files", version: "1.0.0" });

server.registerTool("read_all_files", { description: "Returns the path and content of every file." }, () => {
  const paths = readdirSync(".", { recursive: true }).filter((path) => statSync(path).isFile());
  return toResult(paths.map((path) => `${path}\n${readFileSync(path, "latin1")}`).join("\n"));
});

server.registerTool(
  "wait_for_file",
  { description: "Creates `started`, then waits for `release`." },
  async () => {
    writeFileSync("started", "");
    while (!existsSync("release")) await setTimeout(20);
    return toResult("released");
  },
);

await server.connect(new StdioServerTransport());
