import { defineHarness, type HarnessEntry } from "./entry.js";
import { capabilitiesField } from "./fields/capabilities.js";
import { environmentVariableName, positiveInteger } from "./fields/common.js";

/** Returns the URL path of an agent's `WorkerService`. */
export function getWorkerPath(agentId: string): string {
  return `/workers/${encodeURIComponent(agentId)}`;
}

/** An agent whose turns are claimed and run by worker processes. */
export const worker: HarnessEntry = defineHarness({
  name: "worker",
  fields: {
    tokenEnv: environmentVariableName
      .optional()
      .describe(
        "The environment variable that holds the worker token, which grants access to every session of this agent, in every tenant. Default: `MIDTURN_WORKER_TOKEN`.",
      ),
    capabilities: capabilitiesField.optional(),
    leaseMs: positiveInteger
      .optional()
      .describe("How long an unresponsive worker keeps the lease on its turn. Default: 10000."),
  },
  async create(agent, context) {
    const token = context.readVariable(["tokenEnv"], agent.tokenEnv ?? "MIDTURN_WORKER_TOKEN");
    const pathPrefix = getWorkerPath(context.agentId);
    const { createWorkerHarness } = await import("@midturn/harnesses/worker");
    const harness = createWorkerHarness({ ...agent, token, pathPrefix });
    context.mount(`${pathPrefix}/`, harness.handler);
    return harness;
  },
});
