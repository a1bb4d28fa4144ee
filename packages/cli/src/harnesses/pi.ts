import { importPeer } from "@midturn/harnesses";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { modelAgentFields, resolveModelAgent } from "./model-agent.js";

const packages = ["@earendil-works/pi-agent-core@1.12.0", "@earendil-works/pi-ai@1.12.0"];

/** pi's agent, with pi's model clients. */
export const pi: HarnessEntry = defineHarness({
  name: "pi",
  fields: modelAgentFields,
  async create(agent, context) {
    const { harnessOptions, selectForTurn } = await resolveModelAgent(agent, context, (options) => options);
    const { createPi, createPlainPiAgent } = await importPeer(
      packages,
      () => import("@midturn/harnesses/pi"),
    );
    return createPi({ ...harnessOptions, agent: (turn) => createPlainPiAgent(selectForTurn(turn)) });
  },
});
