// A minimal ACP agent with stdio MCP tools. Its model URL is BASE_URL, or else the content of ~/.agent/url.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

if (process.env.USER_SECRET) throw new Error("The agent inherited the user's environment.");
const baseUrl = process.env.BASE_URL ?? readFileSync(`${process.env.HOME}/.agent/url`, "utf8");
const sessions = new Map();
const writeMessage = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

async function createSession({ mcpServers: [server] }) {
  const sessionId = randomUUID();
  sessions.set(sessionId, { server, messages: [] });
  return { sessionId };
}

async function runPrompt({ sessionId, prompt }) {
  const { server, messages } = sessions.get(sessionId);
  const sendUpdate = (update) => writeMessage({ method: "session/update", params: { sessionId, update } });
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(new StdioClientTransport({ command: server.command, args: server.args }));
  const tools = (await client.listTools()).tools.map(({ name, inputSchema }) => ({
    type: "function",
    function: { name, parameters: inputSchema },
  }));
  messages.push({ role: "user", content: prompt.map(({ text }) => text).join("\n") });
  try {
    for (;;) {
      const body = JSON.stringify({ model: "any", messages, tools });
      const response = await fetch(`${baseUrl}/chat/completions`, { method: "POST", body });
      const { message } = (await response.json()).choices[0];
      messages.push(message);
      const text = message.content && `${process.env.TEXT_PREFIX ?? ""}${message.content}`;
      if (text) sendUpdate({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
      if (!message.tool_calls) return { stopReason: "end_turn" };
      for (const { id: toolCallId, function: call } of message.tool_calls) {
        const rawInput = JSON.parse(call.arguments);
        sendUpdate({
          sessionUpdate: "tool_call",
          toolCallId,
          title: call.name,
          status: "in_progress",
          rawInput,
        });
        const rawOutput = (await client.callTool({ name: call.name, arguments: rawInput })).content[0].text;
        sendUpdate({ sessionUpdate: "tool_call_update", toolCallId, status: "completed", rawOutput });
        messages.push({ role: "tool", tool_call_id: toolCallId, content: rawOutput });
      }
    }
  } finally {
    await client.close();
  }
}

const handlers = {
  initialize: async () => ({ protocolVersion: 1 }),
  "session/new": createSession,
  "session/prompt": runPrompt,
};
for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  handlers[method]?.(params).then(
    (result) => writeMessage({ id, result }),
    ({ message }) => writeMessage({ id, error: { code: -32603, message } }),
  );
}
