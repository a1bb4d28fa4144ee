import { Receipt, Steering } from "@midturn/protocol";
import { bearerToken, createHost, createMemoryStore, listen } from "@midturn/sdk-server";
import { onTestFinished, vi } from "vitest";
import { createDeferred } from "../async.js";
import { createClient } from "../index.js";
import { createNetwork } from "./network.js";

const nativeCapabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.MODEL_REQUEST,
  features: ["reports_steps", "approvals", "resumes_turns"],
  mediaTypes: ["*/*"],
};

/** Retries `check` until it no longer throws. */
export const waitUntil = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

/** Starts a real host with a mock harness that the test drives, and a client with fault injection. */
export async function createFixture({
  capabilities = nativeCapabilities,
  client: clientOptions,
  port = 0,
  ...hostOptions
} = {}) {
  const runs = [];
  const harness = {
    capabilities,
    run(turn) {
      const { promise, resolve, reject } = createDeferred();
      turn.signal.addEventListener("abort", () => resolve());
      const reportDelivered = (messages) =>
        turn.emit({ type: "delivered", messageIds: messages.map(({ id }) => id) });
      const emitText = (text) => turn.emit({ type: "text", text });
      /** Starts a step whose model request contains `messages`. */
      async function startStep(messages = turn.input) {
        await turn.emit({ type: "stepStarted" });
        await reportDelivered(messages);
      }
      async function completeTurn(text) {
        await startStep();
        await emitText(text);
        resolve();
      }
      runs.push({
        turn,
        startStep,
        emitText,
        completeTurn,
        finish: resolve,
        fail: reject,
      });
      return promise;
    },
  };
  const host = await createHost({
    agents: { main: { harness } },
    store: createMemoryStore(),
    authenticate: bearerToken("secret"),
    drainDeadlineMs: 0,
    logger: { warn() {}, error: console.error },
    ...hostOptions,
  });
  const server = await listen(host, { port });
  onTestFinished(() => server.close());

  const network = createNetwork();
  const options = { url: server.url, token: "secret" };
  const client = createClient({
    ...options,
    fetch: network.fetch,
    ...clientOptions,
    retry: { maxDelayMs: 10, ...clientOptions?.retry },
  });
  const session = await client.createSession({ id: "s" });
  const otherClient = createClient(options);

  async function waitForRun() {
    return waitUntil(() => runs.shift() ?? Promise.reject(new Error("No turn has started.")));
  }

  /** Starts a turn that stays in its first step until the test ends it. */
  async function startHeldTurn() {
    await otherClient.session("s").send("work", { id: "work" }).acknowledged();
    const run = await waitForRun();
    await run.startStep();
    return run;
  }

  return {
    server,
    network,
    client,
    session,
    otherClient,
    other: otherClient.session("s"),
    waitForRun,
    startHeldTurn,
  };
}

/** Subscribes until the test ends, and records every snapshot. */
export function recordSnapshots(live) {
  const history = [];
  const stop = live.subscribe((snapshot) => history.push(snapshot));
  onTestFinished(stop);
  async function waitForSnapshot(predicate) {
    await waitUntil(() => {
      if (!predicate(live.getSnapshot())) throw new Error(`No snapshot satisfied ${predicate}`);
    });
    return live.getSnapshot();
  }
  return {
    history,
    stop,
    waitForSnapshot,
    waitUntilLive: () => waitForSnapshot(({ connection }) => connection === "live"),
  };
}

/** Reads an async iterable in the background. `done` resolves to its error, if any. */
export function collectItems(iterable) {
  const items = [];
  async function readItems() {
    for await (const item of iterable) items.push(item);
  }
  return { items, done: readItems().catch((error) => error) };
}

/** Returns the ids of messages, outbox entries or sessions. */
export const getIds = (items) => items.map(({ id }) => id);
