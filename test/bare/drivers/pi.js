import { createPlainPiAgent } from "@midturn/harnesses/pi";
import { callScriptedTool, scriptedTool } from "./scripted-tool.js";

/** Drives pi's `Agent`, with its default steering mode. */
export function startDriver({ agent: { model }, provider }) {
  const tool = {
    ...scriptedTool,
    execute: async (_id, input, signal) => ({
      content: [{ type: "text", text: await callScriptedTool(provider, input, signal) }],
    }),
  };
  return {
    open(journal) {
      const agent = createPlainPiAgent({ model: { ...model, apiKey: "dummy-key" } });
      agent.state.tools = [tool];
      agent.subscribe(({ type, assistantMessageEvent: event }) => {
        if (event?.type === "text_delta") journal.appendText(event.delta);
        if (type === "agent_end") journal.endTurn();
      });
      return {
        prompt: (text) => void agent.prompt(text).catch((error) => journal.fail(error)),
        steer: (text) =>
          agent.steer({ role: "user", content: [{ type: "text", text }], timestamp: Date.now() }),
        abort: () => agent.abort(),
        waitUntilIdle: () => agent.waitForIdle(),
      };
    },
  };
}
