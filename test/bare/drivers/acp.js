import { AcpClient } from "../../../packages/harnesses/dist/acp/client.js";
import { getGeminiOptions } from "../../../packages/harnesses/dist/presets/gemini.js";
import { getOpencodeOptions } from "../../../packages/harnesses/dist/presets/opencode.js";
import { getQwenOptions } from "../../../packages/harnesses/dist/presets/qwen.js";
import { StdioProcess } from "../../../packages/harnesses/dist/stdio/stdio-process.js";
import { createRejectionHandler } from "./rpc-errors.js";

const optionGetters = {
  acp: (agent) => agent,
  opencode: getOpencodeOptions,
  qwen: getQwenOptions,
  gemini: getGeminiOptions,
};

const toBlock = (text) => ({ type: "text", text });

/** Drives an ACP agent. Every tool call is allowed. */
export async function startDriver({ agent, subject }) {
  const options = optionGetters[agent.harness](agent);
  const agentProcess = new StdioProcess(options);
  const client = await new AcpClient(agentProcess, options, () => undefined).initialize();
  const { connection } = client;

  async function open(journal) {
    let openPromptCount = 0;
    const queuedSteers = [];
    const sessionId = await client.startThread();
    client.getListenerSlot(sessionId).attach({
      handleUpdate(update) {
        if (update.sessionUpdate === "agent_message_chunk") journal.appendText(update.content.text);
      },
      async handlePermissionRequest({ options }) {
        const { optionId } = options.find(({ kind }) => kind === "allow_once");
        return { outcome: "selected", optionId };
      },
      async drainSteers() {
        for (const text of queuedSteers) journal.steerStatuses.delete(text);
        return queuedSteers.splice(0).map(toBlock);
      },
      handleError: (error) => journal.fail(error),
    });
    const createParams = (text) => ({ sessionId, prompt: [toBlock(text)] });
    const waitUntilIdle = () => journal.waitUntil(() => openPromptCount === 0);

    function prompt(text) {
      openPromptCount++;
      connection.sendRequest("session/prompt", createParams(text)).then(
        () => {
          openPromptCount--;
          journal.endTurn();
        },
        (error) => journal.fail(error),
      );
    }

    const steerMethods = {
      extension(text) {
        const _meta = { steering: { idleBehavior: "promptRequired" } };
        return connection
          .sendExtensionRequest("_session/steering", { ...createParams(text), _meta })
          .then(
            ({ outcome }) =>
              outcome === "injected" || journal.steerStatuses.set(text, `rejected with \`${outcome}\``),
            createRejectionHandler(journal, text),
          );
      },
      drain(text) {
        queuedSteers.push(text);
        journal.steerStatuses.set(text, "never requested from the client");
      },
      prompt(text) {
        prompt(text);
        return subject.waitUntilStored ? subject.waitUntilStored(agent, text) : waitUntilIdle();
      },
    };
    return {
      prompt,
      steer: steerMethods[subject.acpSteering],
      abort: () => connection.cancelPrompt(sessionId),
      waitUntilIdle,
      close: () => client.unloadThread(sessionId),
    };
  }
  return { open, stop: () => agentProcess.terminate() };
}
