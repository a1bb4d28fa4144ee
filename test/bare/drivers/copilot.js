import { CopilotClient } from "../../../packages/harnesses/dist/copilot/client.js";
import { getSessionParams } from "../../../packages/harnesses/dist/copilot/session-params.js";
import { getCopilotCommandLine } from "../../../packages/harnesses/dist/presets/copilot.js";
import { StdioProcess } from "../../../packages/harnesses/dist/stdio/stdio-process.js";
import { TrafficLog } from "../../../packages/harnesses/dist/stdio/traffic-log.js";

/** Drives Copilot CLI through the protocol of its SDK. Every tool call is allowed. */
export async function startDriver({ agent }) {
  const agentProcess = new StdioProcess({ ...agent, ...getCopilotCommandLine(agent) });
  const client = await new CopilotClient(
    agentProcess,
    getSessionParams(agent.cwd, agent),
    new TrafficLog(),
  ).initialize();

  async function open(journal) {
    let isInTurn = false;
    const sessionId = await client.startThread();
    const sendRequest = (method, params) => client.sendRequest(method, { sessionId, ...params });
    client.getListenerSlot(sessionId).attach(({ type, data }) => {
      if (type === "assistant.message_delta") journal.appendText(data.deltaContent);
      if (type === "permission.requested") {
        const params = { requestId: data.requestId, result: { kind: "approve-once" } };
        sendRequest("session.permissions.handlePendingPermissionRequest", params).catch((error) =>
          journal.fail(error),
        );
      }
      if (type === "session.idle") {
        isInTurn = false;
        journal.endTurn();
      }
    });
    function sendMessage(prompt, mode) {
      isInTurn = true;
      return sendRequest("session.send", { prompt, mode });
    }
    return {
      prompt: (text) => sendMessage(text, "enqueue"),
      steer: (text) => sendMessage(text, "immediate"),
      abort: () => sendRequest("session.abort"),
      waitUntilIdle: () => journal.waitUntil(() => !isInTurn),
      close: () => client.unloadThread(sessionId),
    };
  }
  return { open, stop: () => agentProcess.terminate() };
}
