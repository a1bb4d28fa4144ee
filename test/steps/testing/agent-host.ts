import { ChatOpenAICompletions } from "@langchain/openai";
import { createScriptedProvider, findPairingFaults } from "@midturn/conformance/provider";
import { expect, onTestFinished } from "vitest";
import { formatRequest } from "../../../packages/sdk-server/src/loop/testing/loop-host.js";
import { startHost } from "../../../packages/sdk-server/src/testing/test-host.js";

export { callTools, models } from "../../../packages/sdk-server/src/loop/testing/loop-host.js";
export { createTemporaryDirectory } from "../../../packages/sdk-server/src/testing/temporary-directory.js";
export { createFilePart, createTextPart } from "../../../packages/sdk-server/src/testing/test-host.js";

/** Grants every sender the `read`, `send` and `steer` permissions. */
const authorize = () => ["read", "send", "steer"];

/** Starts a host on a scripted provider. `start` starts another. The test fails if any request is malformed. */
export async function startAgent(createHarness, getHostOptions = () => ({}), { allowedFault } = {}) {
  const provider = await createScriptedProvider();
  const model = provider.route(() => true);
  onTestFinished(async () => {
    await provider.close();
    const faults = model.requests.flatMap(({ items }) => findPairingFaults(items));
    expect([...model.refusals, ...faults.filter((fault) => fault !== allowedFault)]).toEqual([]);
  });
  const start = async () =>
    startHost({ harness: await createHarness(provider), authorize, ...(await getHostOptions()) });
  return { host: await start(), model, start };
}

/** Creates the options of an OpenAI-compatible model on the scripted provider. */
export const createModelOptions = ({ modelUrl: baseUrl }) => ({
  provider: "openai-compatible",
  id: "scripted",
  baseUrl,
});

/** Waits for the approval request with this 1-based `ordinal`, and answers it. */
export async function answerApproval(host, answer, ordinal = 1) {
  const { id: approvalId } = await host.waitForEvent("approvalRequested", ordinal);
  await host.rpc.answerApproval({ sessionId: "s", approvalId, ...answer });
}

/** Stops the running turn immediately, and waits for `turnEnded`. */
export async function stopTurn(host) {
  await host.rpc.stopTurn({ sessionId: "s", turnId: (await host.getSnapshot()).turn.id });
  return host.waitForEvent("turnEnded");
}

/** Creates a LangChain chat model on the scripted provider. */
export const createChatModel = ({ modelUrl: baseURL }) =>
  new ChatOpenAICompletions({
    model: "scripted",
    apiKey: "dummy",
    maxRetries: 0,
    configuration: { baseURL },
  });

/** Formats a request as "type: text" lines, without its system prompt. */
export const formatConversation = (request) =>
  formatRequest(request).filter((line) => !line.startsWith("system"));
