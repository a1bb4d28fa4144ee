import { importPeer } from "@midturn/harnesses";
import { z } from "zod";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { modelAgentFields, resolveModelAgent } from "./model-agent.js";

/** LangChain's `createAgent`, or a deep agent if `deep` is set, with LangChain's chat models. */
export const langchain: HarnessEntry = defineHarness({
  name: "langchain",
  fields: {
    ...modelAgentFields,
    deep: z.boolean().optional().describe("Creates a deep agent. Default: false."),
  },
  async create(agent, context) {
    const providers = [agent.model, ...Object.values(agent.models ?? {})].map(({ provider }) => provider);
    const packages = [
      "langchain@1.6.16",
      "@langchain/core@1.5.7",
      ...new Set(
        providers.map((name) =>
          name === "anthropic" ? "@langchain/anthropic@1.6.12" : "@langchain/openai@1.9.1",
        ),
      ),
      ...(agent.deep ? ["deepagents@1.18.0"] : []),
    ];
    return importPeer(packages, async () => {
      const { createLangChain, createPlainLangChainAgent } = await import("@midturn/harnesses/langchain");
      const { harnessOptions, defaultValue, selectForTurn } = await resolveModelAgent(
        agent,
        context,
        (options) => createPlainLangChainAgent({ ...options, deep: agent.deep }),
      );
      // A deep agent's built-in tools change only its own state. MCP tools follow their server's `approval`.
      return createLangChain({
        ...harnessOptions,
        agent: defaultValue,
        selectAgent: selectForTurn,
        needsApproval: () => false,
      });
    });
  },
});
