import { join } from "node:path";
import { MessageState } from "@midturn/protocol";
import { createAcp, isolateAcpAgent } from "../../acp/index.js";
import { createClaude } from "../../claude/index.js";
import { createClaudeHook } from "../../claude-hook/index.js";
import { createCodex } from "../../codex/index.js";
import { findLargePackage, isolate } from "../../index.js";
import { createTemporaryDirectory, startHarnessHost, startModel } from "./harness-host.js";

async function createHarness(name, folder, { modelUrl, mcpUrl: url }, otherServers, agentOptions) {
  const mcpServers = { work: { url }, ...otherServers };
  if (name.endsWith("acp"))
    return createAcp({ ...isolateAcpAgent(name, folder, modelUrl), folder, mcpServers });
  const isolation = isolate(folder, modelUrl);
  if (name === "codex") {
    const model = { id: "scripted", baseUrl: modelUrl, apiKey: "dummy-key" };
    return createCodex({
      ...isolation,
      folder,
      model,
      mcpServers,
      maxRetries: 0,
      ...agentOptions,
    });
  }
  const { idleMs, ...sdkOptions } = agentOptions;
  const { query } = await import(join(findLargePackage("@anthropic-ai/claude-agent-sdk"), "sdk.mjs"));
  const sdkServers = Object.entries(mcpServers).map(([name, server]) => [
    name,
    { ...server, type: server.url ? "http" : "stdio", alwaysLoad: true },
  ]);
  const env = { ...isolation.env, CLAUDE_CODE_MAX_RETRIES: "0" };
  const options = { ...isolation, env, mcpServers: Object.fromEntries(sdkServers), ...sdkOptions };
  return (name === "claude" ? createClaude : createClaudeHook)({ query, folder, idleMs, options });
}

/** Starts a host on the real agent `name`. `summaries` receives the agent's compaction requests. */
export async function startSession(name, { mcpServers, providerOptions, ...options } = {}) {
  const { provider, model } = await startModel(providerOptions);
  const summaries = provider.route(({ userTexts }) =>
    /CONTEXT CHECKPOINT COMPACTION|Respond with TEXT ONLY/.test(userTexts.at(-1)),
  );
  const directory = createTemporaryDirectory();
  const host = await startHarnessHost(await createHarness(name, directory, provider, mcpServers, options));
  let turnCount = 0;
  const getEntries = async (kind) =>
    (await host.getSnapshot()).transcript.flatMap(({ entry }) => (entry.case === kind ? [entry.value] : []));

  /** Runs a turn in which `respond` answers every request, and returns how it ended. */
  async function runTurn(id, respond) {
    model.respondWith(respond);
    await host.send(id);
    const reason = await host.waitForTurnEnd(++turnCount);
    const { failure } = await host.waitForEvent("turnEnded", turnCount);
    const { finishReason, usage } = (await getEntries("step")).at(-1) ?? {};
    const state = MessageState[(await host.getMessage(id)).state];
    return { reason, failure, finishReason, usage, state };
  }

  /** Responds to the next request with a tool call, approves it, and returns its run. */
  async function startTool(finishOptions) {
    const request = await model.nextRequest();
    const call = request.toolCall();
    request.finish(finishOptions);
    await host.answerApproval(1, true);
    return call.started();
  }
  return { directory, host, model, summaries, getEntries, runTurn, startTool };
}
