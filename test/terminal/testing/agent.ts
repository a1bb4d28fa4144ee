import { createClient } from "@midturn/sdk-client";
import { bearerToken, createHost, createMemoryStore, listen } from "@midturn/sdk-server";
import { expect, onTestFinished } from "vitest";
import {
  createLoopConfig,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "../../testing/serve.js";

/** Starts `midturn serve` with a `loop` agent, whose model and tool are the scripted provider. */
export async function startAgent({ limits, ...agent } = {}) {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const host = await startMidturnHost({
    config: { ...createLoopConfig(provider, { maxRetries: 0, ...agent }), limits },
  });
  return { model, host, ...createHostAccess(host.url) };
}

/** Creates an SDK client and a command runner, both authenticated for the host at `url`. */
function createHostAccess(url) {
  const env = { MIDTURN_URL: url, MIDTURN_TOKEN: token };
  /** Runs the command, writes `input` to its stdin and closes it. An `input` of null keeps stdin open. */
  function run(args, input = "") {
    const command = runMidturn(args, { env });
    command.child.stdin.on("error", () => {});
    if (input !== null) command.child.stdin.end(input);
    return command;
  }
  return { env, run, client: createClient({ url, token }) };
}

/** Polls `read` for an assertion, with a timeout that allows for a loaded machine. */
export function expectWithPolling(read) {
  return expect.poll(read, { timeout: 20_000, interval: 25 });
}

/** Returns the user texts of a model request, in order. */
export function getUserTexts(request) {
  return request.items.filter(({ type }) => type === "user_text").map(({ text }) => text);
}

/** Responds to `request` with a tool call, and returns the call. */
export function callTool(request) {
  const call = request.toolCall();
  request.finish();
  return call;
}

/**
 * Starts an in-process host with a harness that the test controls. By default it has no steering and inferred
 * receipts. `waitForTurn(turnNumber)` resolves with that turn, which runs until `finish` is called or it is stopped.
 */
export async function startMockAgent(capabilities = {}) {
  const turns = [];
  const run = (context) =>
    new Promise((finish) => {
      context.signal.addEventListener("abort", () => finish());
      turns.push({ context, finish, emitText: (text) => context.emit({ type: "text", text }) });
    });
  async function waitForTurn(turnNumber) {
    await expectWithPolling(() => turns.length).toBeGreaterThanOrEqual(turnNumber);
    return turns[turnNumber - 1];
  }
  return { waitForTurn, ...(await startHarnessAgent({ capabilities, run })) };
}

/** Starts an in-process host whose only agent uses `harness`. */
export async function startHarnessAgent(harness) {
  const host = await createHost({
    agents: { bare: { harness } },
    store: createMemoryStore(),
    authenticate: bearerToken(token),
    drainDeadlineMs: 0,
  });
  const server = await listen(host, { port: 0 });
  onTestFinished(() => server.close());
  return createHostAccess(server.url);
}
