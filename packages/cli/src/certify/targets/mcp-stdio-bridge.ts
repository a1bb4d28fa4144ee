// A stdio MCP server that forwards every message to the HTTP MCP server whose URL is its argument.
import { createInterface } from "node:readline";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const transport = new StreamableHTTPClientTransport(new URL(process.argv[2] as string));
transport.onmessage = (message) => console.log(JSON.stringify(message));
await transport.start();
// A tool call stays open until it is released, so a later message must not wait for it.
for await (const line of createInterface(process.stdin))
  transport.send(JSON.parse(line)).catch(console.error);
process.exit();
