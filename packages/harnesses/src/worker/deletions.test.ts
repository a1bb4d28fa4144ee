import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { startHarnessHost } from "../stdio/testing/harness-host.js";
import { startWorkerService } from "./testing/worker-service.js";

const session = { tenant: "tenant", sessionId: "s" };
const waitOptions = { timeout: 20_000 };

test("a deletion waits for a worker, reaches one that connects later, and is retried until it succeeds", async () => {
  const { harness, startWorker } = await startWorkerService();
  await expect(harness.forget(session)).rejects.toThrow("No worker is connected");

  const forgetMocks = [
    vi.fn(async () => {}),
    vi.fn(async () => {}).mockRejectedValueOnce(new Error("EBUSY")),
  ];
  for (const forget of forgetMocks) {
    startWorker({ forget });
    await vi.waitUntil(() => forget.mock.calls.length > 0, waitOptions);
  }
  await harness.forget(session);
  expect(forgetMocks.map(({ mock }) => mock.calls)).toEqual([[[session]], [[session], [session]]]);
});

test("DeleteSession erases the session on its worker, after the worker's run has ended", async () => {
  const { harness, startWorker } = await startWorkerService();
  const host = await startHarnessHost(harness);
  const calls = [];
  startWorker({
    async run(turn) {
      await turn.emit({ type: "text", text: "Working." });
      await once(turn.signal, "abort");
      calls.push("run ended");
    },
    forget: async ({ sessionId }) => void calls.push(`forget ${sessionId}`),
  });
  await host.send("first");
  await host.waitForEvent("textDelta");
  await host.rpc.deleteSession({ sessionId: "s" });
  await vi.waitUntil(() => calls.length === 2, waitOptions);
  expect(calls).toEqual(["run ended", "forget s"]);
});

test("a deletion succeeds if the connected worker has no forget", async () => {
  const { harness, startWorker } = await startWorkerService();
  startWorker({});
  await vi.waitFor(() => harness.forget(session), waitOptions);
});

test("PollDeletions requires the worker token", async () => {
  const { url } = await startWorkerService();
  const response = await fetch(`${url}/midturn.worker.v1.WorkerService/PollDeletions`, {
    method: "POST",
    headers: { authorization: "Bearer other", "content-type": "application/json" },
    body: JSON.stringify({ workerId: "worker" }),
  });
  expect(response.status).toBe(401);
});
