import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { pathToFileURL } from "node:url";
import { findLargePackage } from "@midturn/harnesses";

/** Drives the Claude Agent SDK's `query` with streaming input. Each conversation has its own process. */
export async function startDriver({ agent: { cwd, env, tools }, provider }) {
  const sdkDirectory = findLargePackage("@anthropic-ai/claude-agent-sdk");
  const { query } = await import(pathToFileURL(join(sdkDirectory, "sdk.mjs")).href);
  const options = {
    cwd,
    env,
    tools,
    settingSources: [],
    permissionMode: "default",
    systemPrompt: { type: "preset", preset: "claude_code" },
    mcpServers: { free: { type: "http", url: provider.mcpUrl, alwaysLoad: true } },
    allowedTools: ["mcp__free"],
    includePartialMessages: true,
  };
  return { open: (journal) => createConversation(query, options, journal) };
}

function createConversation(query, options, journal) {
  const input = new PassThrough({ objectMode: true });
  const frames = query({ prompt: input, options });
  const messages = new Map();
  let isInTurn = false;

  async function readFrames() {
    for await (const frame of frames) {
      if (frame.event?.delta?.text) journal.appendText(frame.event.delta.text);
      if (frame.type === "result") {
        isInTurn = false;
        journal.endTurn();
      }
      const message = frame.type === "command_lifecycle" && messages.get(frame.command_uuid);
      if (!message) continue;
      message.state = frame.state;
      if (frame.state === "started") isInTurn = true;
      if (frame.state === "cancelled") journal.steerStatuses.set(message.text, "reported as cancelled");
      journal.notifyChange();
    }
  }
  const readFramesPromise = readFrames().catch((error) => journal.fail(error));

  function send(text) {
    const [uuid, sentMessage] = [randomUUID(), { text, state: "sent" }];
    messages.set(uuid, sentMessage);
    const message = { role: "user", content: [{ type: "text", text }] };
    const origin = { kind: "human" };
    input.write({ type: "user", uuid, message, origin, priority: "next", parent_tool_use_id: null });
    return journal.waitUntil(() => sentMessage.state !== "sent");
  }
  const isOpen = ({ state }) => ["sent", "queued", "started"].includes(state);
  return {
    prompt: send,
    steer: send,
    abort: () => frames.interrupt(),
    waitUntilIdle: () => journal.waitUntil(() => !isInTurn && ![...messages.values()].some(isOpen)),
    close() {
      input.end();
      return readFramesPromise;
    },
  };
}
