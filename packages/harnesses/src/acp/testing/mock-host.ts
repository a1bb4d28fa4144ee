import { fileURLToPath } from "node:url";
import { textOf } from "@midturn/protocol";
import { createTemporaryDirectory, startHarnessHost } from "../../stdio/testing/harness-host.js";
import { createAcp } from "../index.js";

export const mockAgentPath = fileURLToPath(new URL("mock-agent.js", import.meta.url));

/** Creates an ACP harness on the mock agent. `agent` is the mock's configuration. */
export function createMockAcp({ agent = {}, ...options } = {}) {
  const args = [mockAgentPath, JSON.stringify(agent)];
  return createAcp({ command: process.execPath, args, folder: createTemporaryDirectory(), ...options });
}

/** Starts a real host on the mock agent. */
export async function startMockHost(options) {
  const host = await startHarnessHost(await createMockAcp(options));
  async function getSteps() {
    const { transcript } = await host.getSnapshot();
    return transcript.filter(({ entry }) => entry.case === "step").map(({ entry }) => entry.value);
  }
  return {
    ...host,
    getModelText: async () => (await getSteps()).map(textOf).join(""),
    /** Sends a message with the id "script", which makes the mock agent run `actions`. */
    runScript: (...actions) => host.sendText("script", JSON.stringify(actions)),
    waitForEcho: async (nth = 1) => JSON.parse((await host.waitForEvent("textDelta", nth)).text),
    /** Returns the transcript's tool calls as "name arguments -> output". */
    async getToolCalls() {
      return (await getSteps()).flatMap(({ parts, results }) =>
        parts
          .filter(({ part }) => part.case === "toolCall")
          .map(({ part: { value: call } }) => {
            const { output } = results.find(({ callId }) => callId === call.id);
            return `${call.name} ${call.arguments} -> ${output}`;
          }),
      );
    },
  };
}
