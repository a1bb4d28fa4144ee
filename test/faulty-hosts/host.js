// The reference host with the loop harness, and one injected fault.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createHost, createMemoryStore, listen, openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { wrapLanguageModel } from "ai";
import { startProxy } from "./proxy.js";

/** The tokens of the additional senders, and the text that input screening rejects. */
export const accessOptions = {
  strangerToken: "stranger",
  guestToken: "guest",
  rejectedText: "forbidden-word",
};

const silentLogger = { info() {}, warn() {}, error() {} };

/** Makes `turn` request a turn for each tool output that contains the text of the `agent-turn/*` cases. */
function addTurnRequests(turn) {
  const emitReports = turn.emit.bind(turn);
  const emit = (...reports) =>
    reports.some(({ output }) => output?.includes("midturn:request-turn"))
      ? turn.requestTurn().then(() => emitReports(...reports))
      : emitReports(...reports);
  Object.defineProperty(turn, "emit", { value: emit, enumerable: true });
}

/**
 * Starts a host with `fault`, which can have the hooks of `startProxy` and these:
 * - `prompt(prompt)` transforms the model's prompt, and `model(options, send)` wraps the model call.
 * - `turn(turn)` returns overrides for members of the harness's `turn` argument.
 * - `capabilities(declared)` returns overrides for the harness's capabilities.
 * - `run(turn, loop)` replaces the harness's `run`, and `store(store)` wraps the store.
 * - `loop(environment)` returns overrides for the loop's options.
 * - `agent` and `options` override the agent's and the host's options.
 */
export async function startFaultyHost(fault, environment) {
  const {
    MIDTURN_MODEL_URL: baseURL,
    MIDTURN_MCP_URL: url,
    MIDTURN_TOKEN: token,
    MIDTURN_DATA: dataDirectory,
  } = environment;
  const model = wrapLanguageModel({
    model: createOpenAICompatible({ name: "scripted", baseURL, includeUsage: true })("scripted"),
    middleware: {
      specificationVersion: "v4",
      async wrapStream({ params, model: realModel }) {
        const options = { ...params, prompt: fault.prompt?.(params.prompt) ?? params.prompt };
        const send = (callOptions) => realModel.doStream(callOptions);
        // Omits `request`, from which the loop would detect a changed prompt and withhold its receipts.
        const { stream } = await (fault.model ? fault.model(options, send) : send(options));
        return { stream };
      },
    },
  });
  const loop = createLoop({
    model,
    mcpServers: { free: { url, approval: "never" }, asking: { url } },
    maxRetries: 1,
    ...fault.loop?.(environment),
  });
  const capabilities = {
    ...loop.capabilities,
    features: [...new Set([...loop.capabilities.features, "agent_turns"])],
    options: { tone: { choices: ["formal", "casual"] } },
  };
  const harness = {
    ...loop,
    capabilities: { ...capabilities, ...fault.capabilities?.(capabilities) },
    run(originalTurn) {
      const turn = Object.create(
        originalTurn,
        Object.getOwnPropertyDescriptors(fault.turn?.(originalTurn) ?? {}),
      );
      addTurnRequests(turn);
      return fault.run ? fault.run(turn, loop) : loop.run(turn);
    },
  };

  if (dataDirectory) mkdirSync(dataDirectory, { recursive: true });
  const store = dataDirectory ? openSqliteStore(join(dataDirectory, "midturn.db")) : createMemoryStore();
  const senders = {
    [token]: "owner",
    [accessOptions.strangerToken]: "stranger",
    [accessOptions.guestToken]: "guest",
  };
  const host = await createHost({
    agents: { main: { harness, maxSteps: 4, collectDebounceMs: 200, ...fault.agent } },
    store: (await fault.store?.(store)) ?? store,
    authenticate(headers) {
      const sender = senders[headers.get("authorization")?.slice("Bearer ".length)];
      return sender && { sender, mayUpdateAgents: sender === "owner" };
    },
    authorize: ({ sender }) => (sender === "guest" ? ["read", "send", "approve"] : []),
    onInput: ({ content }) =>
      JSON.stringify(content).includes(accessOptions.rejectedText) ? { reject: "No." } : undefined,
    limits: {
      maxTextBytes: 65_536,
      maxFileBytes: 65_536,
      maxQueueDepth: 40,
      maxImportEntries: 50,
      maxImportBytes: 65_536,
    },
    heartbeatMs: 1000,
    stopDeadlineMs: 500,
    drainDeadlineMs: 0,
    logger: silentLogger,
    ...fault.options,
  });
  const upstreamServer = await listen(host, { port: 0 });
  const proxy = await startProxy(fault, upstreamServer.url, Number(environment.MIDTURN_PORT ?? 0));
  return { url: proxy.url, close: () => Promise.all([proxy.close(), upstreamServer.close()]) };
}
