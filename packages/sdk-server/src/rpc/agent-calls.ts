import { type AgentService, MidStreamBehavior } from "@midturn/protocol";
import { createRefusal } from "../refusal.js";
import type { Behavior } from "../rules/mid-stream-behavior.js";
import type { Backend } from "./backend.js";
import type { ServiceHandlers } from "./call.js";

const behaviorsByEnumValue: Partial<Record<MidStreamBehavior, Behavior>> = {
  [MidStreamBehavior.QUEUE]: "queue",
  [MidStreamBehavior.STEER]: "steer",
};

/** Creates the handlers of `AgentService`. */
export function createAgentHandlers({ sessions: { agents } }: Backend): ServiceHandlers<typeof AgentService> {
  return {
    async getCapabilities({ agentId }, { principal, tenant }) {
      await agents.refreshPeersIfUnknown(agentId);
      return { capabilities: agents.get(agentId).capabilities, caller: { sender: principal.sender, tenant } };
    },

    async listAgents() {
      await agents.refreshSettings();
      return { agents: agents.localAgents.map((agent) => agent.toWireAgent()) };
    },

    async updateAgent({ agentId, midStreamBehavior }, { principal }) {
      if (!principal.mayUpdateAgents)
        throw createRefusal("permission_denied", "UpdateAgent requires a principal with mayUpdateAgents.");
      await agents.refreshPeersIfUnknown(agentId);
      const agent = agents.get(agentId);
      if (midStreamBehavior) await agents.setBehavior(agent, behaviorsByEnumValue[midStreamBehavior]);
      else await agents.refreshSettings();
      return { agent: agent.toWireAgent() };
    },
  };
}
