import { CodexClient } from "../../../packages/harnesses/dist/codex/client.js";
import { getLaunchOptions } from "../../../packages/harnesses/dist/codex/settings.js";
import { StdioProcess } from "../../../packages/harnesses/dist/stdio/stdio-process.js";
import { createRejectionHandler } from "./rpc-errors.js";

/** Drives the Codex app-server, with the adapter's settings. */
export async function startDriver({ agent, directory }) {
  const options = { ...agent, folder: directory, model: { ...agent.model, apiKey: "dummy-key" } };
  const agentProcess = new StdioProcess(getLaunchOptions(options));
  const client = await new CodexClient(agentProcess, options).initialize();

  async function open(journal) {
    let turnId;
    let isInTurn = false;
    const threadId = await client.startThread();
    client.getListenerSlot(threadId).attach(({ method, params }) => {
      if (method === "mcpServer/elicitation/request") return Promise.resolve({ action: "accept" });
      if (method === "item/agentMessage/delta") journal.appendText(params.delta);
      if (method === "turn/started") [turnId, isInTurn] = [params.turn.id, true];
      if (method === "turn/completed") {
        isInTurn = false;
        journal.endTurn();
      }
    });
    const sendInput = (method, text, fields) =>
      client.sendRequest(method, { threadId, input: [{ type: "text", text }], ...fields });
    return {
      prompt(text) {
        isInTurn = true;
        return sendInput("turn/start", text);
      },
      steer: (text) =>
        sendInput("turn/steer", text, { expectedTurnId: turnId }).catch(
          createRejectionHandler(journal, text),
        ),
      abort: () => client.sendRequest("turn/interrupt", { threadId, turnId }),
      waitUntilIdle: () => journal.waitUntil(() => !isInTurn),
    };
  }
  return { open, stop: () => agentProcess.terminate() };
}
