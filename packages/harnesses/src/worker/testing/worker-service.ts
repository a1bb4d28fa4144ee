import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { createWorkerHarness, runWorker } from "../index.js";

const token = "worker-token";

/** Serves `listener` on a loopback port, and returns its URL. */
export async function serveOnLoopback(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Serves the `WorkerService` of an agent that declares `capabilities`. */
export async function startWorkerService(capabilities) {
  const harness = createWorkerHarness({ token, capabilities, leaseMs: 60_000 });
  const url = await serveOnLoopback(harness.handler);

  /** Starts a worker whose harness has `harnessOverrides`. `stop` abandons its turns. */
  function startWorker(harnessOverrides) {
    const shutdownController = new AbortController();
    const run = (turn) => turn.emit({ type: "text", text: "Done." });
    const stopped = runWorker({
      url,
      token,
      harness: { run, ...harnessOverrides },
      signal: shutdownController.signal,
    });
    const stop = () => {
      shutdownController.abort();
      return stopped.catch(() => {});
    };
    onTestFinished(stop);
    return { stop, stopped };
  }
  return { harness, url, startWorker };
}
