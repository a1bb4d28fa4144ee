// A stdio MCP server whose tool asks a multiple-choice question, and appends the answer to the file in argv[2].
import { appendFileSync } from "node:fs";
import { inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const decisionsPath = process.argv[2];
const createTextResult = (text) => ({ content: [{ type: "text", text }] });

// The client repeats the call with the answer. The server keeps no state, so it can restart between the two.
function recordDecision({ question, choices }, { mcpReq }) {
  const answer = mcpReq.inputResponses?.decision;
  if (!answer) {
    const properties = { choice: { type: "string", enum: choices } };
    const requestedSchema = { type: "object", properties, required: ["choice"] };
    const decision = inputRequired.elicit({ message: question, requestedSchema });
    return inputRequired({ inputRequests: { decision } });
  }
  if (answer.action !== "accept") return createTextResult("The team declined to decide.");
  const { choice } = answer.content;
  appendFileSync(decisionsPath, `${JSON.stringify({ question, choice })}\n`, { flush: true });
  return createTextResult(`Recorded the decision: ${choice}`);
}

serveStdio(() => {
  const server = new McpServer({ name: "decisions", version: "1.0.0" });
  const description = "Asks the thread a multiple-choice question, and records the answer.";
  const inputSchema = z.object({ question: z.string(), choices: z.array(z.string()).min(2) });
  server.registerTool("record_decision", { description, inputSchema }, recordDecision);
  return server;
});
