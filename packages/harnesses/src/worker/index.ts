export { runWorker, type WorkerOptions } from "./worker.js";
export { createWorkerHarness, type WorkerHarness, type WorkerHarnessOptions } from "./worker-harness.js";
